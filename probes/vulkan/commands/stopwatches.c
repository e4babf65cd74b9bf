#include "vulkan/commands/stopwatches.h"

#define BLOCK_QUERIES 256

typedef struct QueryBlock {
    struct QueryBlock *next;
    VkQueryPool pool;
    uint32_t used;
} QueryBlock;

uint32_t stopwatch_bits(const Device *device, uint32_t family) {
    if (!settings.timing || !device->work.can_time || !device_runs_shaders_on(device, family))
        return 0;
    return device->family_properties[family].timestampValidBits;
}

static QueryBlock *take_block(Device *device) {
    pthread_mutex_lock(&device->work.lock);
    QueryBlock *block = device->work.spare_blocks;
    if (block)
        device->work.spare_blocks = block->next;
    pthread_mutex_unlock(&device->work.lock);
    if (block)
        return block;
    VkQueryPoolCreateInfo info = {VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                  .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                  .queryCount = BLOCK_QUERIES};
    block = calloc(1, sizeof *block);
    if (block &&
        !device->dispatch.driver.CreateQueryPool(device->handle, &info, NULL, &block->pool))
        return block;
    free(block);
    return NULL;
}

/* Once all earlier work is done, before a launch as after it. So launches that overlap are not
 * counted twice, and no barrier is needed. */
static void write_timestamp(const Recording *recording, VkQueryPool pool, uint32_t query) {
    recording->device->dispatch.driver.CmdWriteTimestamp(
        (VkCommandBuffer)(uintptr_t)recording->handle, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool,
        query);
}

bool stopwatch_start(Recording *recording) {
    if (recording->now.is_untimed || !stopwatch_bits(recording->device, recording->family))
        return false;
    uint32_t views = recording->now.views ? recording->now.views : 1;
    QueryBlock *block = recording->blocks;
    if (!block || block->used + 2 * views > BLOCK_QUERIES) {
        if (!(block = take_block(recording->device)))
            return false;
        block->next = recording->blocks;
        recording->blocks = block;
    }
    if (!LIST_ADD(recording->stopwatches,
                  (Stopwatch){recording->now.count, block->pool, block->used, views}))
        return false;
    write_timestamp(recording, block->pool, block->used);
    block->used += 2 * views;
    return true;
}

void stopwatch_stop(const Recording *recording) {
    const Stopwatch *last = &recording->stopwatches.items[recording->stopwatches.count - 1];
    write_timestamp(recording, last->pool, last->query + last->views);
}

void stopwatches_absorb(Recording *outer, const Recording *inner) {
    for (uint32_t index = 0; index < inner->stopwatches.count; index++) {
        Stopwatch stopwatch = inner->stopwatches.items[index];
        stopwatch.ordinal += outer->now.count;
        if (!LIST_ADD(outer->stopwatches, stopwatch))
            return;
    }
}

void stopwatches_release(Recording *recording) {
    Work *work = &recording->device->work;
    recording->stopwatches.count = 0;
    while (recording->blocks) {
        QueryBlock *block = recording->blocks;
        recording->blocks = block->next;
        pthread_mutex_lock(&work->lock);
        *block = (QueryBlock){work->spare_blocks, block->pool, 0};
        work->spare_blocks = block;
        pthread_mutex_unlock(&work->lock);
    }
}

void stopwatches_deinit(Device *device) {
    while (device->work.spare_blocks) {
        QueryBlock *block = device->work.spare_blocks;
        device->work.spare_blocks = block->next;
        device->dispatch.driver.DestroyQueryPool(device->handle, block->pool, NULL);
        free(block);
    }
}

/* Returns how many queries lie in a row from the stopwatch at `index`, and moves past them. One
 * with several views is a run of its own. */
static uint32_t next_run(const Recording *recording, uint32_t *index) {
    const Stopwatch *all = recording->stopwatches.items, *first = &all[*index];
    uint32_t count = 0;
    for (; *index < recording->stopwatches.count; ++*index) {
        if (all[*index].pool != first->pool || all[*index].query != first->query + count)
            break;
        if (count && (first->views > 1 || all[*index].views > 1))
            break;
        count += 2 * all[*index].views;
    }
    return count;
}

void stopwatches_reset(const Recording *recording, VkCommandBuffer commands) {
    for (uint32_t index = 0; index < recording->stopwatches.count;) {
        Stopwatch first = recording->stopwatches.items[index];
        recording->device->dispatch.driver.CmdResetQueryPool(commands, first.pool, first.query,
                                                             next_run(recording, &index));
    }
}

/* Returns where the copy ends. */
static VkDeviceSize copy_queries(const Device *device, VkCommandBuffer commands, VkQueryPool pool,
                                 uint32_t query, uint32_t count, VkBuffer target,
                                 VkDeviceSize offset, VkQueryResultFlags flag) {
    VkDeviceSize stride = sizeof(uint64_t) * (flag == VK_QUERY_RESULT_WAIT_BIT ? 1 : 2);
    device->dispatch.driver.CmdCopyQueryPoolResults(commands, pool, query, count, target, offset,
                                                    stride, VK_QUERY_RESULT_64_BIT | flag);
    return offset + count * stride;
}

VkDeviceSize stopwatches_copy(const Recording *recording, VkCommandBuffer commands, VkBuffer target,
                              VkDeviceSize offset) {
    const Device *device = recording->device;
    for (uint32_t index = 0; index < recording->stopwatches.count;) {
        Stopwatch first = recording->stopwatches.items[index];
        uint32_t count = next_run(recording, &index);
        if (first.views == 1) {
            offset = copy_queries(device, commands, first.pool, first.query, count, target, offset,
                                  VK_QUERY_RESULT_WAIT_BIT);
            continue;
        }
        /* The validation layer takes only the first view's query for written, and reports a wait
         * for any other. One command writes them all, so the wait for the first serves. */
        for (uint32_t query = first.query; query < first.query + count; query += first.views)
            offset = copy_queries(device, commands, first.pool, query, 1, target, offset,
                                  VK_QUERY_RESULT_WAIT_BIT);
        for (uint32_t query = first.query; query < first.query + count; query += first.views)
            offset = copy_queries(device, commands, first.pool, query + 1, first.views - 1, target,
                                  offset, VK_QUERY_RESULT_WITH_AVAILABILITY_BIT);
    }
    return offset;
}

uint32_t stopwatch_values(uint32_t views) {
    return 2 + 4 * (views - 1);
}

uint64_t stopwatch_ticks(const uint64_t *values, uint32_t views, uint64_t mask) {
    /* With multiview, either each view has its own pair or all but the first are zero. */
    uint64_t ticks = (values[1] - values[0]) & mask;
    const uint64_t *start = values + 2, *end = start + 2 * (views - 1);
    for (uint32_t view = 1; view < views; view++, start += 2, end += 2)
        if (start[1] && end[1])
            ticks += (end[0] - start[0]) & mask;
    return ticks;
}

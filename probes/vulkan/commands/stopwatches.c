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

/* Returns how many queries lie in a row from the stopwatch at `index`, and moves past them. */
static uint32_t next_run(const Recording *recording, uint32_t *index) {
    const Stopwatch *all = recording->stopwatches.items, *first = &all[*index];
    uint32_t count = 0;
    for (; *index < recording->stopwatches.count; ++*index) {
        if (all[*index].pool != first->pool || all[*index].query != first->query + count)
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

VkDeviceSize stopwatches_copy(const Recording *recording, VkCommandBuffer commands, VkBuffer target,
                              VkDeviceSize offset) {
    for (uint32_t index = 0; index < recording->stopwatches.count;) {
        Stopwatch first = recording->stopwatches.items[index];
        uint32_t count = next_run(recording, &index);
        recording->device->dispatch.driver.CmdCopyQueryPoolResults(
            commands, first.pool, first.query, count, target, offset, sizeof(uint64_t),
            VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
        offset += count * sizeof(uint64_t);
    }
    return offset;
}

#include "vulkan/commands/brackets.h"

#include "vulkan/commands/closings.h"
#include "vulkan/commands/descriptor_table.h"
#include "vulkan/commands/digest_sheet.h"
#include "vulkan/commands/marks.h"
#include "vulkan/commands/scratch.h"
#include "vulkan/commands/stopwatches.h"
#include "vulkan/commands/time_sheet.h"
#include "vulkan/core/own_commands.h"

#define PATIENCE_NANOSECONDS 2000000000

struct Brackets {
    struct Brackets *next;
    uint32_t family;
    VkCommandPool pool;
    LIST(VkCommandBuffer) commands;
    uint32_t used;
    VkFence fence;
    TimeSheet sheet;
    DigestSheet digests;
    ScratchUse scratch;
};

/* A queue finishes its batches in order, so no walk need go past the first that is unfinished. */
typedef struct QueueBrackets {
    struct QueueBrackets *next;
    VkQueue queue;
    /* Those that were submitted, the oldest first. */
    Brackets *first, *last, *first_unreported;
    /* Those that have no fence to say when they may be used again, and so never are. */
    Brackets *abandoned;
} QueueBrackets;

static void destroy(const Device *device, Brackets *brackets) {
    device->dispatch.driver.DestroyCommandPool(device->handle, brackets->pool, NULL);
    device->dispatch.driver.DestroyFence(device->handle, brackets->fence, NULL);
    time_sheet_deinit(&brackets->sheet, device);
    digest_sheet_deinit(&brackets->digests, device);
    scratch_use_deinit(&brackets->scratch, device);
    free(brackets->commands.items);
    free(brackets);
}

static Brackets *create(Device *device, uint32_t family) {
    const Commands *driver = &device->dispatch.driver;
    VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    Brackets *brackets = calloc(1, sizeof *brackets);
    if (!brackets)
        return NULL;
    brackets->pool = own_commands_create_pool(device, family, VK_COMMAND_POOL_CREATE_TRANSIENT_BIT);
    if (!brackets->pool || driver->CreateFence(device->handle, &fence, NULL, &brackets->fence)) {
        destroy(device, brackets);
        return NULL;
    }
    brackets->family = family;
    return brackets;
}

/* NULL if memory runs out, which it can only at a queue's first call. */
static QueueBrackets *brackets_of(Device *device, VkQueue queue) {
    QueueBrackets *own = device->work.brackets;
    while (own && own->queue != queue)
        own = own->next;
    if (!own && (own = malloc(sizeof *own))) {
        *own = (QueueBrackets){device->work.brackets, .queue = queue};
        device->work.brackets = own;
    }
    return own;
}

/* Returns whether nothing is left to report. */
static bool report(Device *device, Brackets *brackets) {
    time_sheet_report(&brackets->sheet, device);
    digest_sheet_report(&brackets->digests, device);
    scratch_report(&brackets->scratch, device);
    return !brackets->sheet.is_awaited && !brackets->digests.is_awaited &&
           !brackets->scratch.is_awaited;
}

static Brackets *take_finished(Device *device, QueueBrackets *own) {
    const Commands *driver = &device->dispatch.driver;
    Brackets *first = own->first;
    if (!first || driver->GetFenceStatus(device->handle, first->fence) != VK_SUCCESS)
        return NULL;
    report(device, first);
    if (first->sheet.is_awaited || driver->ResetFences(device->handle, 1, &first->fence))
        return NULL;
    scratch_release(&first->scratch, device);
    own->first = first->next;
    if (own->first_unreported == first)
        own->first_unreported = first->next;
    first->next = NULL;
    first->used = 0;
    return first;
}

static Brackets *take(Device *device, VkQueue queue, uint32_t family) {
    pthread_mutex_lock(&device->work.lock);
    QueueBrackets *own = brackets_of(device, queue);
    Brackets *brackets = own ? take_finished(device, own) : NULL;
    pthread_mutex_unlock(&device->work.lock);
    return own && !brackets ? create(device, family) : brackets;
}

static VkCommandBuffer begin(const Device *device, Brackets *brackets) {
    VkCommandBuffer commands;
    if (brackets->used == brackets->commands.count) {
        commands = own_commands_allocate(device, brackets->pool);
        if (!commands || !LIST_ADD(brackets->commands, commands))
            return NULL;
    }
    commands = brackets->commands.items[brackets->used++];
    VkCommandBufferUsageFlags usage = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT;
    return own_commands_begin(device, commands, usage) ? commands : NULL;
}

static void open_group(Device *device, const Brackets *brackets, const Batch *batch, Group group,
                       VkCommandBuffer commands) {
    for (uint32_t index = group.start; index < group.end; index++)
        if (batch->recordings[index])
            stopwatches_reset(batch->recordings[index], commands);
    uint32_t slots = digest_sheet_slots(&brackets->digests, group.launches);
    digest_sheet_clear(&brackets->digests, device, slots, commands);
    if (!marks_are_on(device, brackets->family))
        return;
    LaunchWords words = {.sheet_start = brackets->digests.offset / WORD_BYTES,
                         .sheet_slots = slots,
                         .table_start = descriptor_table_start(device, batch),
                         .directory_base =
                             TABLE_DIRECTORY + group.first_launch - batch->first_launch};
    mark_base(device, commands, batch->banks, group_numbered_recording(batch, group),
              group.first_launch, group.launches, batch->frame, words);
    /* After the mark, since lavapipe 22.3 skips a barrier that begins a command buffer. */
    if (group.first_launch == batch->first_launch) {
        scratch_clear(&brackets->scratch, device, commands);
        descriptor_table_write(device, batch, commands);
    }
}

static void close_group(const Device *device, Brackets *brackets, const Batch *batch, Group group,
                        VkCommandBuffer commands) {
    /* lavapipe 22.3 skips a barrier that begins a command buffer, though draws may still run. */
    if (group.launches && device->type == VK_PHYSICAL_DEVICE_TYPE_CPU &&
        marks_are_on(device, brackets->family))
        mark_nothing(device, commands, batch->banks);
    uint32_t slots = digest_sheet_slots(&brackets->digests, group.launches);
    digest_sheet_copy(&brackets->digests, device, slots, commands);
    uint64_t first = group.first_launch;
    for (uint32_t index = group.start; index < group.end; index++) {
        const Recording *recording = batch->recordings[index];
        if (recording) {
            time_sheet_add(&brackets->sheet, recording, first, commands);
            first += recording->now.count;
        }
    }
}

static void begin_digests(Device *device, DigestSheet *sheet, uint32_t family, const Batch *batch) {
    uint64_t slots = 0;
    digest_sheet_begin(sheet, device, family);
    for (Group group = group_first(batch); group.start < batch->count;
         group = group_next(batch, group))
        slots += digest_sheet_slots(sheet, group.launches);
    digest_sheet_reserve(sheet, device, slots);
}

static bool record(Device *device, Brackets *brackets, const Batch *batch, VkCommandBuffer *added) {
    const Commands *driver = &device->dispatch.driver;
    if (driver->ResetCommandPool(device->handle, brackets->pool, 0))
        return false;
    time_sheet_begin(&brackets->sheet, device, brackets->family, batch->recordings, batch->count);
    begin_digests(device, &brackets->digests, brackets->family, batch);
    scratch_take(&brackets->scratch, device, batch);
    for (Group before = {.first_launch = batch->first_launch}, group;; before = group) {
        group = group_next(batch, before);
        bool is_last = group.start == batch->count;
        if (before.launches || group.launches || is_last) {
            VkCommandBuffer commands = added[group.start] = begin(device, brackets);
            if (!commands)
                return false;
            close_group(device, brackets, batch, before, commands);
            if (group.launches)
                open_group(device, brackets, batch, group, commands);
            if (is_last && marks_are_on(device, brackets->family))
                mark_end(device, commands, batch->banks);
            if (is_last) {
                time_sheet_end(&brackets->sheet, device, batch->first_launch, commands);
                digest_sheet_end(&brackets->digests, device, batch->first_launch, commands);
                scratch_end(&brackets->scratch, device, batch->first_launch, commands);
            }
            if (driver->EndCommandBuffer(commands))
                return false;
        }
        if (is_last)
            return true;
    }
}

Brackets *brackets_make(Device *device, const Batch *batch, VkCommandBuffer *added) {
    const Recording *any = recordings_find_launches(batch->recordings, batch->count);
    if (!any || !(marks_are_on(device, any->family) || stopwatch_bits(device, any->family)))
        return NULL;
    Brackets *brackets = take(device, batch->queue, any->family);
    if (brackets && record(device, brackets, batch, added))
        return brackets;
    if (brackets)
        destroy(device, brackets);
    connection_report(PROBLEM_OUT_OF_MEMORY, device->dispatch.device_id, 0);
    return NULL;
}

bool brackets_are_timed(const Brackets *brackets) {
    return brackets && brackets->sheet.is_awaited;
}

void brackets_submitted(Device *device, VkQueue queue, Brackets *brackets, VkResult result) {
    /* Only a fence of the layer's own tells when its command buffers may be used again. */
    if (result == VK_SUCCESS)
        result = device->dispatch.driver.QueueSubmit(queue, 0, NULL, brackets->fence);
    pthread_mutex_lock(&device->work.lock);
    QueueBrackets *own = brackets_of(device, queue);
    if (result == VK_SUCCESS) {
        time_sheet_submitted(&brackets->sheet, device, queue);
        *(own->first ? &own->last->next : &own->first) = brackets;
        own->last = brackets;
        if (!own->first_unreported)
            own->first_unreported = brackets;
    } else {
        brackets->next = own->abandoned;
        own->abandoned = brackets;
    }
    pthread_mutex_unlock(&device->work.lock);
}

void brackets_collect(Device *device) {
    closings_collect(device);
    if (!settings.timing && !settings.digests && !settings.hazards)
        return;
    pthread_mutex_lock(&device->work.lock);
    for (QueueBrackets *own = device->work.brackets; own; own = own->next)
        while (own->first_unreported && report(device, own->first_unreported))
            own->first_unreported = own->first_unreported->next;
    pthread_mutex_unlock(&device->work.lock);
}

static void destroy_all(const Device *device, Brackets *brackets) {
    while (brackets) {
        Brackets *next = brackets->next;
        destroy(device, brackets);
        brackets = next;
    }
}

void brackets_deinit(Device *device) {
    if (device->work.brackets)
        device->dispatch.driver.DeviceWaitIdle(device->handle);
    brackets_collect(device);
    while (device->work.brackets) {
        QueueBrackets *own = device->work.brackets;
        device->work.brackets = own->next;
        destroy_all(device, own->first);
        destroy_all(device, own->abandoned);
        free(own);
    }
    scratch_deinit(device);
    closings_deinit(device);
    queue_clocks_deinit(device);
}

/* Returns whether there was any. A batch that does not end soon keeps its blocks. */
static bool give_up_scratch(Device *device) {
    const Commands *driver = &device->dispatch.driver;
    pthread_mutex_lock(&device->work.lock);
    bool had_any = scratch_give_up(device), is_moving = true;
    for (QueueBrackets *own = device->work.brackets; had_any && own; own = own->next)
        for (Brackets *each = own->first; each && is_moving; each = each->next)
            if ((is_moving = !driver->WaitForFences(device->handle, 1, &each->fence, VK_TRUE,
                                                    PATIENCE_NANOSECONDS)))
                scratch_release(&each->scratch, device);
    pthread_mutex_unlock(&device->work.lock);
    return had_any;
}

/* The program's own memory comes before the checks'. */
static VkResult allocate(VkDevice handle, const VkMemoryAllocateInfo *info,
                         const VkAllocationCallbacks *allocator, VkDeviceMemory *made) {
    Device *device = device_of(handle);
    PFN_vkAllocateMemory next = device->dispatch.below_launches.AllocateMemory;
    VkResult result = next(handle, info, allocator, made);
    if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY && give_up_scratch(device))
        result = next(handle, info, allocator, made);
    return result;
}

const Hook bracket_hooks[] = {
    HOOK(AllocateMemory, allocate, &settings.watches_memory),
    {0},
};

#include "vulkan/commands/brackets.h"

#include "vulkan/commands/digest_sheet.h"
#include "vulkan/commands/marks.h"
#include "vulkan/commands/stopwatches.h"
#include "vulkan/commands/time_sheet.h"
#include "vulkan/core/loader.h"

typedef enum { IDLE, RECORDING, SUBMITTED } State;

struct Brackets {
    struct Brackets *next;
    State state;
    uint32_t family;
    VkCommandPool pool;
    LIST(VkCommandBuffer) commands;
    uint32_t used;
    VkFence fence;
    TimeSheet sheet;
    DigestSheet digests;
};

static void destroy(const Device *device, Brackets *brackets) {
    device->dispatch.driver.DestroyCommandPool(device->handle, brackets->pool, NULL);
    device->dispatch.driver.DestroyFence(device->handle, brackets->fence, NULL);
    time_sheet_deinit(&brackets->sheet, device);
    digest_sheet_deinit(&brackets->digests, device);
    free(brackets->commands.items);
    free(brackets);
}

static Brackets *create(Device *device, uint32_t family) {
    const Commands *driver = &device->dispatch.driver;
    VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, NULL,
                                    VK_COMMAND_POOL_CREATE_TRANSIENT_BIT, family};
    VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    Brackets *brackets = calloc(1, sizeof *brackets);
    if (!brackets)
        return NULL;
    if (driver->CreateCommandPool(device->handle, &pool, NULL, &brackets->pool) ||
        driver->CreateFence(device->handle, &fence, NULL, &brackets->fence)) {
        destroy(device, brackets);
        return NULL;
    }
    brackets->family = family;
    brackets->next = device->work.brackets;
    return device->work.brackets = brackets;
}

/* The list is in the order of submission, so that one pass over it reports all that is due. */
static void move_to_end(Device *device, Brackets *brackets) {
    Brackets **link = &device->work.brackets;
    while (*link != brackets)
        link = &(*link)->next;
    *link = brackets->next;
    while (*link)
        link = &(*link)->next;
    *link = brackets;
    brackets->next = NULL;
}

static void report(Device *device, Brackets *brackets) {
    time_sheet_report(&brackets->sheet, device);
    digest_sheet_report(&brackets->digests, device);
}

static bool is_free(Device *device, Brackets *brackets) {
    const Commands *driver = &device->dispatch.driver;
    if (brackets->state == SUBMITTED && !driver->GetFenceStatus(device->handle, brackets->fence)) {
        report(device, brackets);
        if (!brackets->sheet.is_awaited &&
            !driver->ResetFences(device->handle, 1, &brackets->fence))
            brackets->state = IDLE;
    }
    return brackets->state == IDLE;
}

static Brackets *take(Device *device, uint32_t family) {
    pthread_mutex_lock(&device->work.lock);
    Brackets *brackets = device->work.brackets;
    while (brackets && !(brackets->family == family && is_free(device, brackets)))
        brackets = brackets->next;
    brackets = brackets ? brackets : create(device, family);
    if (brackets) {
        brackets->state = RECORDING;
        brackets->used = 0;
    }
    pthread_mutex_unlock(&device->work.lock);
    return brackets;
}

static VkCommandBuffer begin(const Device *device, Brackets *brackets) {
    const Commands *driver = &device->dispatch.driver;
    VkCommandBuffer commands;
    if (brackets->used == brackets->commands.count) {
        VkCommandBufferAllocateInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL,
                                            brackets->pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
        if (driver->AllocateCommandBuffers(device->handle, &info, &commands) ||
            !LIST_ADD(brackets->commands, commands))
            return NULL;
        loader_adopt(commands, device->handle);
    }
    commands = brackets->commands.items[brackets->used++];
    VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                     .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    return driver->BeginCommandBuffer(commands, &info) ? NULL : commands;
}

/* Command buffers that nothing may come between: a render pass is suspended at each join. */
typedef struct {
    uint32_t start, end;
    uint64_t first_launch;
    uint32_t launches;
} Group;

static Group next_group(const Batch *batch, Group before) {
    Group group = {before.end, before.end, before.first_launch + before.launches, 0};
    bool is_suspended = false;
    for (; group.end < batch->count; group.end++) {
        const Recording *recording = batch->recordings[group.end];
        if (group.end > group.start && !is_suspended && !(recording && recording->now.resumes))
            break;
        if (!recording)
            continue;
        group.launches += recording->now.count;
        /* One that has no render pass leaves a suspended one as it is. */
        is_suspended = recording->now.is_suspended || (is_suspended && !recording->now.resumes);
    }
    return group;
}

static void open_group(const Device *device, const Brackets *brackets, const Batch *batch,
                       Group group, VkCommandBuffer commands) {
    for (uint32_t index = group.start; index < group.end; index++)
        if (batch->recordings[index])
            stopwatches_reset(batch->recordings[index], commands);
    uint32_t slots = digest_sheet_slots(&brackets->digests, group.launches);
    digest_sheet_clear(&brackets->digests, device, slots, commands);
    if (marks_are_on(device, brackets->family))
        mark_base(device, commands,
                  group.end - group.start == 1 ? batch->recordings[group.start] : NULL,
                  group.first_launch, group.launches, batch->frame, slots);
}

static void close_group(const Device *device, Brackets *brackets, const Batch *batch, Group group,
                        VkCommandBuffer commands) {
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

static void begin_digests(Device *device, DigestSheet *sheet, const Batch *batch) {
    uint64_t slots = 0;
    digest_sheet_begin(sheet, device);
    for (Group group = next_group(batch, (Group){0}); group.start < batch->count;
         group = next_group(batch, group))
        slots += digest_sheet_slots(sheet, group.launches);
    digest_sheet_reserve(sheet, device, slots);
}

static bool record(Device *device, Brackets *brackets, const Batch *batch, VkCommandBuffer *added) {
    const Commands *driver = &device->dispatch.driver;
    if (driver->ResetCommandPool(device->handle, brackets->pool, 0))
        return false;
    time_sheet_begin(&brackets->sheet, device, brackets->family, batch->recordings, batch->count);
    begin_digests(device, &brackets->digests, batch);
    for (Group before = {.first_launch = batch->first_launch}, group;; before = group) {
        group = next_group(batch, before);
        bool is_last = group.start == batch->count;
        if (before.launches || group.launches || is_last) {
            VkCommandBuffer commands = added[group.start] = begin(device, brackets);
            if (!commands)
                return false;
            close_group(device, brackets, batch, before, commands);
            if (group.launches)
                open_group(device, brackets, batch, group, commands);
            if (is_last && marks_are_on(device, brackets->family))
                mark_end(device, commands);
            if (is_last) {
                time_sheet_end(&brackets->sheet, device, batch->first_launch, commands);
                digest_sheet_end(&brackets->digests, device, batch->first_launch, commands);
            }
            if (driver->EndCommandBuffer(commands))
                return false;
        }
        if (is_last)
            return true;
    }
}

Brackets *brackets_make(Device *device, const Batch *batch, VkCommandBuffer *added) {
    const Recording *any = NULL;
    for (uint32_t index = 0; index < batch->count; index++)
        if (batch->recordings[index] && batch->recordings[index]->now.count)
            any = batch->recordings[index];
    if (!any || !(marks_are_on(device, any->family) || stopwatch_bits(device, any->family)))
        return NULL;
    Brackets *brackets = take(device, any->family);
    if (brackets && record(device, brackets, batch, added))
        return brackets;
    if (brackets) {
        pthread_mutex_lock(&device->work.lock);
        brackets->state = IDLE;
        pthread_mutex_unlock(&device->work.lock);
    }
    connection_report(PROBLEM_OUT_OF_MEMORY, device->dispatch.device_id, 0);
    return NULL;
}

bool brackets_are_timed(const Brackets *brackets) {
    return brackets && brackets->sheet.is_awaited;
}

void brackets_submitted(Device *device, VkQueue queue, Brackets *brackets, VkResult result) {
    /* Only a fence of the layer's own tells when its command buffers may be used again. If there
     * can be none, they never are. */
    if (result != VK_SUCCESS ||
        device->dispatch.driver.QueueSubmit(queue, 0, NULL, brackets->fence) != VK_SUCCESS)
        return;
    pthread_mutex_lock(&device->work.lock);
    brackets->state = SUBMITTED;
    time_sheet_submitted(&brackets->sheet, device, queue);
    move_to_end(device, brackets);
    pthread_mutex_unlock(&device->work.lock);
}

void brackets_collect(Device *device) {
    if (!settings.timing && !settings.digests)
        return;
    pthread_mutex_lock(&device->work.lock);
    for (Brackets *brackets = device->work.brackets; brackets; brackets = brackets->next)
        if (brackets->state == SUBMITTED)
            report(device, brackets);
    pthread_mutex_unlock(&device->work.lock);
}

void brackets_deinit(Device *device) {
    if (device->work.brackets)
        device->dispatch.driver.DeviceWaitIdle(device->handle);
    brackets_collect(device);
    while (device->work.brackets) {
        Brackets *brackets = device->work.brackets;
        device->work.brackets = brackets->next;
        destroy(device, brackets);
    }
    queue_clocks_deinit(device);
}

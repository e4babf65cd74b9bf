#include "vulkan/fills/fills.h"

#include <stdatomic.h>
#include <unistd.h>

#include "vulkan/fills/budget.h"

Fills *fills_create(const Device *device) {
    /* A shader that is not instrumented would take the pattern for data. */
    if (!settings.fills_memory || device->printing.obstacle.problem)
        return NULL;
    Fills *fills = calloc(1, sizeof *fills);
    if (!fills) {
        connection_report(PROBLEM_OUT_OF_MEMORY, device->dispatch.device_id, 0);
        return NULL;
    }
    table_init(&fills->buffers);
    table_init(&fills->queues);
    table_init(&fills->allocations);
    fills->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return fills;
}

static void release_allocation(void *entry) {
    FilledMemory *allocation = entry;
    fill_budget_return(allocation->host_bytes);
    free(allocation->buffers.items);
    free(allocation->used.items);
    free(allocation);
}

void fills_forget(const Device *device, VkDeviceMemory memory) {
    Fills *fills = device->fills;
    FilledMemory *allocation = table_remove(&fills->allocations, HANDLE(memory));
    if (!allocation)
        return;
    for (uint32_t index = fills->due.count; index--;)
        if (fills->due.items[index].allocation == allocation)
            fills->due.items[index] = fills->due.items[--fills->due.count];
    release_allocation(allocation);
}

void fills_destroy(Device *device) {
    Fills *fills = device->fills;
    if (!fills)
        return;
    if (fills->late_fence && device->process == getpid()) {
        /* The program knows nothing of that submit, and so may not have waited for it. */
        device->dispatch.driver.WaitForFences(device->handle, 1, &fills->late_fence, VK_TRUE,
                                              UINT64_MAX);
        device->dispatch.driver.DestroyFence(device->handle, fills->late_fence, NULL);
    }
    table_deinit(&fills->buffers, free);
    table_deinit(&fills->queues, free);
    table_deinit(&fills->allocations, release_allocation);
    free(fills->due.items);
    free(fills);
}

void fills_report_missed(const Device *device, VkDeviceSize size) {
    if (!atomic_exchange(&device->fills->has_missed, true))
        connection_report(PROBLEM_NOT_FILLED, device->dispatch.device_id, size);
}

/* Holds the program back: at a submit until the ring has room and the collector has kept up with
 * what launches bind, and with --sync after a wait. */
#include <stdio.h>

#include "vulkan/commands/brackets.h"
#include "vulkan/commands/snapshot_mirror.h"
#include "vulkan/ring/message_ring.h"
#include "vulkan/ring/mirror.h"

static void catch_up(const MessageRing *ring) {
    if (ring->mirror)
        mirror_update(ring->mirror);
}

/* A burst is all that is asked of the ring between one emptying and the next. */
static void start_burst(Counters *counters) {
    uint32_t demand = SHARED_LOAD(counters->head) + SHARED_LOAD(counters->refused);
    /* No exchange: on a device's own memory, a processor's atomics lock the bus or fault. */
    uint32_t burst = demand - SHARED_LOAD(counters->burst_start);
    SHARED_STORE(counters->burst_start, demand);
    if ((int32_t)burst > 0 && burst > SHARED_LOAD(counters->largest_burst))
        SHARED_STORE(counters->largest_burst, burst);
}

static void wait_for_room(const Device *device, MessageRing *ring) {
    catch_up(ring);
    Ring *shared = &ring->shared;
    uint32_t target = SHARED_LOAD(shared->counters->head) - shared->capacity / NEARLY_EMPTY_DIVISOR;
    if (ring_is_behind(shared, target)) {
        uint64_t start = event_clock();
        if (!ring_wait(shared, target))
            return;
        catch_up(ring);
        emit_ring_wait(device->dispatch.device_id, event_clock() - start);
    }
    start_burst(shared->counters);
}

static Device *before_submit(VkQueue queue) {
    Device *device = device_of(queue);
    MessageRing *ring = message_ring_of(device);
    if (ring && settings.sync)
        fflush(stdout);
    for (; ring; ring = ring->older)
        wait_for_room(device, ring);
    return device;
}

static void flush(MessageRing *ring) {
    uint32_t head = SHARED_LOAD(ring->shared.counters->head);
    if (head != ring->flushed) {
        size_t size;
        fflush(stdout);
        connection_ask(MESSAGE_FLUSH, NULL, 0, &size);
        ring->flushed = head;
    }
}

static VkResult after_wait(Device *device, VkResult result) {
    if (result == VK_TIMEOUT || result == VK_NOT_READY)
        return result;
    brackets_collect(device);
    snapshot_mirror_update(device);
    for (MessageRing *ring = message_ring_of(device); ring; ring = ring->older) {
        catch_up(ring);
        if (settings.sync)
            flush(ring);
    }
    return result;
}

static void pace_bindings(Device *device, VkCommandBuffer submitted) {
    const Recording *recording = table_find(&device->work.recordings, HANDLE(submitted));
    if (recording)
        calls_pace(&device->calls, recording->now.count);
}

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo *submits, VkFence fence) {
    Device *device = before_submit(queue);
    for (uint32_t batch = 0; settings.bindings && batch < count; batch++)
        for (uint32_t index = 0; index < submits[batch].commandBufferCount; index++)
            pace_bindings(device, submits[batch].pCommandBuffers[index]);
    return device->dispatch.driver.QueueSubmit(queue, count, submits, fence);
}

static VkResult submit2(VkQueue queue, uint32_t count, const VkSubmitInfo2 *submits,
                        VkFence fence) {
    Device *device = before_submit(queue);
    for (uint32_t batch = 0; settings.bindings && batch < count; batch++)
        for (uint32_t index = 0; index < submits[batch].commandBufferInfoCount; index++)
            pace_bindings(device, submits[batch].pCommandBufferInfos[index].commandBuffer);
    return device->dispatch.driver.QueueSubmit2(queue, count, submits, fence);
}

#define WAIT(name, command, parameters, handle, ...)                                               \
    static VkResult name parameters {                                                              \
        Device *device = device_of(handle);                                                        \
        return after_wait(device, device->dispatch.driver.command(handle, ##__VA_ARGS__));         \
    }

WAIT(wait_for_device, DeviceWaitIdle, (VkDevice handle), handle)
WAIT(wait_for_queue, QueueWaitIdle, (VkQueue queue), queue)
WAIT(wait_for_fences, WaitForFences,
     (VkDevice handle, uint32_t count, const VkFence *fences, VkBool32 all, uint64_t timeout),
     handle, count, fences, all, timeout)
WAIT(wait_for_semaphores, WaitSemaphores,
     (VkDevice handle, const VkSemaphoreWaitInfo *info, uint64_t timeout), handle, info, timeout)
WAIT(poll_fence, GetFenceStatus, (VkDevice handle, VkFence fence), handle, fence)
WAIT(poll_semaphore, GetSemaphoreCounterValue,
     (VkDevice handle, VkSemaphore semaphore, uint64_t *value), handle, semaphore, value)

const Hook pacing_hooks[] = {
    HOOK(QueueSubmit, submit, &settings.messages),
    HOOK(QueueSubmit2, submit2, &settings.messages),
    HOOK(DeviceWaitIdle, wait_for_device, &settings.shares_memory),
    HOOK(QueueWaitIdle, wait_for_queue, &settings.shares_memory),
    HOOK(WaitForFences, wait_for_fences, &settings.shares_memory),
    HOOK(WaitSemaphores, wait_for_semaphores, &settings.shares_memory),
    HOOK(GetFenceStatus, poll_fence, &settings.shares_memory),
    HOOK(GetSemaphoreCounterValue, poll_semaphore, &settings.shares_memory),
    {0},
};

/* Logs waits, and what each shows to have finished. */
#include "vulkan/core/chain.h"
#include "vulkan/events/logged.h"

#define POLL_NANOSECONDS 100000000

/* That the program still waits is what tells a hang from work that nobody has asked about. A thread
 * that spins need only say so now and then. */
static bool is_worth_saying(uint64_t timeout) {
    static _Thread_local uint64_t said_at;
    uint64_t now = timeout < POLL_NANOSECONDS ? event_clock() : 0;
    if (now && now - said_at < POLL_NANOSECONDS)
        return false;
    said_at = now;
    return true;
}

/* For as long as a wait for any one of several lasts, none of them has been reached. */
static void await_fences(uint32_t id, uint32_t count, const VkFence *fences, uint64_t timeout) {
    if (is_worth_saying(timeout))
        for (uint32_t index = 0; index < count; index++)
            emit_awaiting_fence(id, HANDLE(fences[index]), timeout);
}

static bool needs_all(const VkSemaphoreWaitInfo *info) {
    return !(info->flags & VK_SEMAPHORE_WAIT_ANY_BIT) || info->semaphoreCount == 1;
}

static void await_semaphores(uint32_t id, const VkSemaphoreWaitInfo *info, uint64_t timeout) {
    if (is_worth_saying(timeout))
        for (uint32_t index = 0; index < info->semaphoreCount; index++)
            emit_awaiting_semaphore(id, HANDLE(info->pSemaphores[index]), info->pValues[index],
                                    timeout);
}

/* After a wait for any one of several, only a query tells which. */
static void log_fences(VkDevice handle, uint32_t count, const VkFence *fences, bool all) {
    const Dispatch *dispatch = dispatch_of(handle);
    for (uint32_t index = 0; *ON(FENCE_REACHED) && index < count; index++)
        if (all || count == 1 || !dispatch->driver.GetFenceStatus(handle, fences[index]))
            emit_fence_reached(dispatch->device_id, HANDLE(fences[index]));
        else
            emit_fence_given_up(dispatch->device_id, HANDLE(fences[index]));
}

static void log_semaphores(VkDevice handle, const VkSemaphoreWaitInfo *info) {
    const Dispatch *dispatch = dispatch_of(handle);
    bool all = needs_all(info);
    for (uint32_t index = 0; *ON(SEMAPHORE_REACHED) && index < info->semaphoreCount; index++) {
        VkSemaphore semaphore = info->pSemaphores[index];
        uint64_t value = info->pValues[index];
        if (all || !dispatch->driver.GetSemaphoreCounterValue(handle, semaphore, &value))
            emit_semaphore_reached(dispatch->device_id, HANDLE(semaphore), value);
    }
}

#define WAIT(name, command, parameters, arguments, what, before, on_success)                       \
    static VkResult name parameters {                                                              \
        ENTER(handle);                                                                             \
        uint64_t start = event_clock();                                                            \
        before;                                                                                    \
        VkResult result = next->command arguments;                                                 \
        emit_wait(id, result, event_clock() - start, what);                                        \
        if (result == VK_SUCCESS)                                                                  \
            on_success;                                                                            \
        return result;                                                                             \
    }

WAIT(wait_for_device, DeviceWaitIdle, (VkDevice handle), (handle), "the device",
     emit_awaiting_idle(id, 0), emit_idle(id, 0))
WAIT(wait_for_queue, QueueWaitIdle, (VkQueue handle), (handle), "a queue",
     emit_awaiting_idle(id, HANDLE(handle)), emit_idle(id, HANDLE(handle)))
WAIT(wait_for_fences, WaitForFences,
     (VkDevice handle, uint32_t count, const VkFence *fences, VkBool32 all, uint64_t timeout),
     (handle, count, fences, all, timeout), count == 1 ? "a fence" : "fences",
     await_fences(id, count, fences, timeout), log_fences(handle, count, fences, all))
WAIT(wait_for_semaphores, WaitSemaphores,
     (VkDevice handle, const VkSemaphoreWaitInfo *info, uint64_t timeout), (handle, info, timeout),
     info->semaphoreCount == 1 ? "a semaphore" : "semaphores", await_semaphores(id, info, timeout),
     log_semaphores(handle, info))
WAIT(wait_for_image, AcquireNextImageKHR,
     (VkDevice handle, VkSwapchainKHR swapchain, uint64_t timeout, VkSemaphore semaphore,
      VkFence fence, uint32_t *index),
     (handle, swapchain, timeout, semaphore, fence, index), "a swapchain image", (void)0, (void)0)

static VkResult poll_fence(VkDevice handle, VkFence fence) {
    ENTER(handle);
    VkResult result = next->GetFenceStatus(handle, fence);
    if (result == VK_SUCCESS)
        emit_fence_reached(id, HANDLE(fence));
    else if (result == VK_NOT_READY)
        await_fences(id, 1, &fence, 0);
    return result;
}

/* Changes whenever a handle may have come to stand for another semaphore. */
static _Atomic uint32_t semaphores_made;

static VkResult poll_semaphore(VkDevice handle, VkSemaphore semaphore, uint64_t *value) {
    /* A program may spin here, so a value is logged once. */
    static _Thread_local uint64_t last[3];
    ENTER(handle);
    VkResult result = next->GetSemaphoreCounterValue(handle, semaphore, value);
    if (result != VK_SUCCESS)
        return result;
    uint64_t seen[3] = {HANDLE(semaphore), *value, semaphores_made};
    if (memcmp(seen, last, sizeof seen))
        emit_semaphore_reached(id, HANDLE(semaphore), *value);
    else if (is_worth_saying(0))
        emit_awaiting_semaphore(id, HANDLE(semaphore), *value + 1, 0);
    memcpy(last, seen, sizeof seen);
    return result;
}

static VkResult create_semaphore(VkDevice handle, const VkSemaphoreCreateInfo *info,
                                 const VkAllocationCallbacks *allocator, VkSemaphore *made) {
    ENTER(handle);
    const VkSemaphoreTypeCreateInfo *type =
        chain_find(info->pNext, VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO);
    VkResult result = next->CreateSemaphore(handle, info, allocator, made);
    semaphores_made++;
    if (result == VK_SUCCESS)
        emit_semaphore(id, HANDLE(*made),
                       type && type->semaphoreType == VK_SEMAPHORE_TYPE_TIMELINE);
    return result;
}

const Hook wait_hooks[] = {
    HOOK(DeviceWaitIdle, wait_for_device, ON(WAIT)),
    HOOK(DeviceWaitIdle, wait_for_device, ON(IDLE)),
    HOOK(QueueWaitIdle, wait_for_queue, ON(WAIT)),
    HOOK(QueueWaitIdle, wait_for_queue, ON(IDLE)),
    HOOK(WaitForFences, wait_for_fences, ON(WAIT)),
    HOOK(WaitForFences, wait_for_fences, ON(FENCE_REACHED)),
    HOOK(WaitSemaphores, wait_for_semaphores, ON(WAIT)),
    HOOK(WaitSemaphores, wait_for_semaphores, ON(SEMAPHORE_REACHED)),
    HOOK(AcquireNextImageKHR, wait_for_image, ON(WAIT)),
    HOOK(GetFenceStatus, poll_fence, ON(FENCE_REACHED)),
    HOOK(GetSemaphoreCounterValue, poll_semaphore, ON(SEMAPHORE_REACHED)),
    HOOK(CreateSemaphore, create_semaphore, ON(SEMAPHORE)),
    {0},
};

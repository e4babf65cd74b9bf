/* Forwards what the host has waited for or signalled, for the check of hazards. */
#include "vulkan/commands/order.h"
#include "vulkan/core/chain.h"
#include "vulkan/state/commands.h"

#define ON_RESULT(name, command, wanted, parameters, arguments, forward)                           \
    static VkResult name parameters {                                                              \
        ENTER(handle);                                                                             \
        VkResult result = next->command arguments;                                                 \
        if (wanted)                                                                                \
            forward;                                                                               \
        return result;                                                                             \
    }
#define ON_SUCCESS(name, command, ...) ON_RESULT(name, command, result == VK_SUCCESS, __VA_ARGS__)
/* Another thread may see its effect before the call returns. */
#define BEFORE(name, command, parameters, arguments, forward)                                      \
    static VkResult name parameters {                                                              \
        ENTER(handle);                                                                             \
        forward;                                                                                   \
        return next->command arguments;                                                            \
    }

/* After a wait for any one of several, only a query tells which. */
static void forward_fences(Device *device, uint32_t count, const VkFence *fences, bool all) {
    for (uint32_t index = 0; index < count; index++)
        if (all || !device->dispatch.driver.GetFenceStatus(device->handle, fences[index]))
            call_fence_reached(&device->calls, HANDLE(fences[index]));
}

static void forward_semaphores(Device *device, const VkSemaphoreWaitInfo *info) {
    for (uint32_t index = 0; index < info->semaphoreCount; index++) {
        VkSemaphore semaphore = info->pSemaphores[index];
        uint64_t wanted = info->pValues[index], value = wanted;
        if (info->flags & VK_SEMAPHORE_WAIT_ANY_BIT)
            device->dispatch.driver.GetSemaphoreCounterValue(device->handle, semaphore, &value);
        if (value >= wanted)
            call_semaphore_reached(&device->calls, HANDLE(semaphore), wanted);
    }
}

static void forward_timeline(CallLog *log, const VkSemaphoreCreateInfo *info, VkSemaphore made) {
    const VkSemaphoreTypeCreateInfo *type =
        chain_find(info->pNext, VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO);
    if (type && type->semaphoreType == VK_SEMAPHORE_TYPE_TIMELINE)
        call_timeline(log, HANDLE(made), type->initialValue);
}

static void forward_present(CallLog *log, const VkPresentInfoKHR *info) {
    const VkSwapchainPresentFenceInfoEXT *fences =
        chain_find(info->pNext, VK_STRUCTURE_TYPE_SWAPCHAIN_PRESENT_FENCE_INFO_EXT);
    for (uint32_t chain = 0; chain < info->swapchainCount; chain++)
        EACH(info->waitSemaphoreCount,
             call_present(log, HANDLE(info->pSwapchains[chain]), info->pImageIndices[chain],
                          HANDLE(info->pWaitSemaphores[index]),
                          fences ? HANDLE(fences->pFences[chain]) : 0));
}

static void forward_sparse(Device *device, VkQueue queue, uint32_t count,
                           const VkBindSparseInfo *batches, VkFence fence) {
    EACH(count, order_forward_empty_batch(device, queue, &batches[index], VK_NULL_HANDLE));
    order_forward_empty_batch(device, queue, NULL, fence);
}

ON_SUCCESS(wait_for_device, DeviceWaitIdle, (VkDevice handle), (handle), call_queue_idle(log, 0))
ON_SUCCESS(wait_for_queue, QueueWaitIdle, (VkQueue handle), (handle),
           call_queue_idle(log, HANDLE(handle)))
ON_SUCCESS(wait_for_fences, WaitForFences,
           (VkDevice handle, uint32_t count, const VkFence *fences, VkBool32 all, uint64_t timeout),
           (handle, count, fences, all, timeout), forward_fences(device, count, fences, all))
ON_SUCCESS(poll_fence, GetFenceStatus, (VkDevice handle, VkFence fence), (handle, fence),
           call_fence_reached(log, HANDLE(fence)))
ON_SUCCESS(wait_for_semaphores, WaitSemaphores,
           (VkDevice handle, const VkSemaphoreWaitInfo *info, uint64_t timeout),
           (handle, info, timeout), forward_semaphores(device, info))
ON_SUCCESS(poll_semaphore, GetSemaphoreCounterValue,
           (VkDevice handle, VkSemaphore semaphore, uint64_t *value), (handle, semaphore, value),
           call_semaphore_reached(log, HANDLE(semaphore), *value))
ON_SUCCESS(reset_event, ResetEvent, (VkDevice handle, VkEvent event), (handle, event),
           call_reset_event(log, 0, HANDLE(event)))
ON_RESULT(poll_event, GetEventStatus, result == VK_EVENT_SET, (VkDevice handle, VkEvent event),
          (handle, event), call_event_reached(log, HANDLE(event)))
ON_RESULT(acquire, AcquireNextImageKHR, result == VK_SUCCESS || result == VK_SUBOPTIMAL_KHR,
          (VkDevice handle, VkSwapchainKHR swapchain, uint64_t timeout, VkSemaphore semaphore,
           VkFence fence, uint32_t *image),
          (handle, swapchain, timeout, semaphore, fence, image),
          call_acquire(log, HANDLE(swapchain), *image, HANDLE(semaphore), HANDLE(fence)))
ON_RESULT(acquire2, AcquireNextImage2KHR, result == VK_SUCCESS || result == VK_SUBOPTIMAL_KHR,
          (VkDevice handle, const VkAcquireNextImageInfoKHR *info, uint32_t *image),
          (handle, info, image),
          call_acquire(log, HANDLE(info->swapchain), *image, HANDLE(info->semaphore),
                       HANDLE(info->fence)))

BEFORE(signal_semaphore, SignalSemaphore, (VkDevice handle, const VkSemaphoreSignalInfo *info),
       (handle, info), call_host_signals(log, HANDLE(info->semaphore), info->value);
       calls_send(log))
BEFORE(present, QueuePresentKHR, (VkQueue handle, const VkPresentInfoKHR *info), (handle, info),
       forward_present(log, info))
BEFORE(bind_sparse, QueueBindSparse,
       (VkQueue handle, uint32_t count, const VkBindSparseInfo *batches, VkFence fence),
       (handle, count, batches, fence), forward_sparse(device, handle, count, batches, fence))
BEFORE(export_semaphore, GetSemaphoreFdKHR,
       (VkDevice handle, const VkSemaphoreGetFdInfoKHR *info, int *file), (handle, info, file),
       call_shared_outside(log, HANDLE(info->semaphore)))
BEFORE(import_semaphore, ImportSemaphoreFdKHR,
       (VkDevice handle, const VkImportSemaphoreFdInfoKHR *info), (handle, info),
       call_shared_outside(log, HANDLE(info->semaphore)))
BEFORE(export_fence, GetFenceFdKHR, (VkDevice handle, const VkFenceGetFdInfoKHR *info, int *file),
       (handle, info, file), call_shared_outside(log, HANDLE(info->fence)))
BEFORE(import_fence, ImportFenceFdKHR, (VkDevice handle, const VkImportFenceFdInfoKHR *info),
       (handle, info), call_shared_outside(log, HANDLE(info->fence)))

CREATE(create_semaphore, CreateSemaphore, VkSemaphoreCreateInfo, VkSemaphore,
       forward_timeline(log, info, *made))
DESTROY(destroy_semaphore, DestroySemaphore, VkSemaphore, VK_OBJECT_TYPE_SEMAPHORE)
DESTROY(destroy_fence, DestroyFence, VkFence, VK_OBJECT_TYPE_FENCE)
DESTROY(destroy_event, DestroyEvent, VkEvent, VK_OBJECT_TYPE_EVENT)

const Hook host_order_hooks[] = {
    HOOK(DeviceWaitIdle, wait_for_device, FOR_HAZARDS),
    HOOK(QueueWaitIdle, wait_for_queue, FOR_HAZARDS),
    HOOK(WaitForFences, wait_for_fences, FOR_HAZARDS),
    HOOK(GetFenceStatus, poll_fence, FOR_HAZARDS),
    HOOK(WaitSemaphores, wait_for_semaphores, FOR_HAZARDS),
    HOOK(GetSemaphoreCounterValue, poll_semaphore, FOR_HAZARDS),
    HOOK(ResetEvent, reset_event, FOR_HAZARDS),
    HOOK(GetEventStatus, poll_event, FOR_HAZARDS),
    HOOK(AcquireNextImageKHR, acquire, FOR_HAZARDS),
    HOOK(AcquireNextImage2KHR, acquire2, FOR_HAZARDS),
    HOOK(SignalSemaphore, signal_semaphore, FOR_HAZARDS),
    HOOK(QueuePresentKHR, present, FOR_HAZARDS),
    HOOK(QueueBindSparse, bind_sparse, FOR_HAZARDS),
    HOOK(GetSemaphoreFdKHR, export_semaphore, FOR_HAZARDS),
    HOOK(ImportSemaphoreFdKHR, import_semaphore, FOR_HAZARDS),
    HOOK(GetFenceFdKHR, export_fence, FOR_HAZARDS),
    HOOK(ImportFenceFdKHR, import_fence, FOR_HAZARDS),
    HOOK(CreateSemaphore, create_semaphore, FOR_HAZARDS),
    HOOK(DestroySemaphore, destroy_semaphore, FOR_HAZARDS),
    HOOK(DestroyFence, destroy_fence, FOR_HAZARDS),
    HOOK(DestroyEvent, destroy_event, FOR_HAZARDS),
    {0},
};

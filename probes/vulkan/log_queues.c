/* Logs submits, waits and presents. */
#include "vulkan/logged.h"

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo *submits, VkFence fence) {
    ENTER(queue);
    uint64_t total = 0, start = event_clock();
    for (uint32_t batch = 0; batch < count; batch++)
        for (uint32_t index = 0; index < submits[batch].commandBufferCount; index++, total++)
            emit_submit_commands(id, HANDLE(queue), HANDLE(submits[batch].pCommandBuffers[index]));
    VkResult result = next->QueueSubmit(queue, count, submits, fence);
    emit_submit(id, HANDLE(queue), total, event_clock() - start);
    return result;
}

static VkResult submit2(VkQueue queue, uint32_t count, const VkSubmitInfo2 *submits,
                        VkFence fence) {
    ENTER(queue);
    uint64_t total = 0, start = event_clock();
    for (uint32_t batch = 0; batch < count; batch++)
        for (uint32_t index = 0; index < submits[batch].commandBufferInfoCount; index++, total++)
            emit_submit_commands(id, HANDLE(queue),
                                 HANDLE(submits[batch].pCommandBufferInfos[index].commandBuffer));
    VkResult result = next->QueueSubmit2(queue, count, submits, fence);
    emit_submit(id, HANDLE(queue), total, event_clock() - start);
    return result;
}

static VkResult present(VkQueue queue, const VkPresentInfoKHR *info) {
    ENTER(queue);
    uint64_t start = event_clock();
    VkResult result = next->QueuePresentKHR(queue, info);
    emit_present(id, HANDLE(queue), event_clock() - start);
    return result;
}

#define WAIT(name, command, parameters, arguments, what)                                           \
    static VkResult name parameters {                                                              \
        ENTER(handle);                                                                             \
        uint64_t start = event_clock();                                                            \
        VkResult result = next->command arguments;                                                 \
        emit_wait(id, result, event_clock() - start, what);                                        \
        return result;                                                                             \
    }

WAIT(wait_for_device, DeviceWaitIdle, (VkDevice handle), (handle), "the device")
WAIT(wait_for_queue, QueueWaitIdle, (VkQueue handle), (handle), "a queue")
WAIT(wait_for_fences, WaitForFences,
     (VkDevice handle, uint32_t count, const VkFence *fences, VkBool32 all, uint64_t timeout),
     (handle, count, fences, all, timeout), count == 1 ? "a fence" : "fences")
WAIT(wait_for_semaphores, WaitSemaphores,
     (VkDevice handle, const VkSemaphoreWaitInfo *info, uint64_t timeout), (handle, info, timeout),
     info->semaphoreCount == 1 ? "a semaphore" : "semaphores")
WAIT(wait_for_image, AcquireNextImageKHR,
     (VkDevice handle, VkSwapchainKHR swapchain, uint64_t timeout, VkSemaphore semaphore,
      VkFence fence, uint32_t *index),
     (handle, swapchain, timeout, semaphore, fence, index), "a swapchain image")

LOGGED(begin_label, QueueBeginDebugUtilsLabelEXT,
       (VkQueue handle, const VkDebugUtilsLabelEXT *label), (handle, label),
       emit_queue_label_begin(id, HANDLE(handle), label->pLabelName))
LOGGED(end_label, QueueEndDebugUtilsLabelEXT, (VkQueue handle), (handle),
       emit_queue_label_end(id, HANDLE(handle)))
LOGGED(insert_label, QueueInsertDebugUtilsLabelEXT,
       (VkQueue handle, const VkDebugUtilsLabelEXT *label), (handle, label),
       emit_queue_label(id, HANDLE(handle), label->pLabelName))

const Hook queue_hooks[] = {
    HOOK(QueueSubmit, submit, ON(SUBMIT)),
    HOOK(QueueSubmit2, submit2, ON(SUBMIT)),
    HOOK(QueuePresentKHR, present, ON(PRESENT)),
    HOOK(DeviceWaitIdle, wait_for_device, ON(WAIT)),
    HOOK(QueueWaitIdle, wait_for_queue, ON(WAIT)),
    HOOK(WaitForFences, wait_for_fences, ON(WAIT)),
    HOOK(WaitSemaphores, wait_for_semaphores, ON(WAIT)),
    HOOK(AcquireNextImageKHR, wait_for_image, ON(WAIT)),
    HOOK(QueueBeginDebugUtilsLabelEXT, begin_label, ON(QUEUE_LABEL_BEGIN)),
    HOOK(QueueEndDebugUtilsLabelEXT, end_label, ON(QUEUE_LABEL_END)),
    HOOK(QueueInsertDebugUtilsLabelEXT, insert_label, ON(QUEUE_LABEL)),
    {0},
};

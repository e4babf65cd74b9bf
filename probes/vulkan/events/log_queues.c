/* Logs submits and presents. */
#include "vulkan/events/logged.h"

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
    HOOK(QueueBeginDebugUtilsLabelEXT, begin_label, ON(QUEUE_LABEL_BEGIN)),
    HOOK(QueueEndDebugUtilsLabelEXT, end_label, ON(QUEUE_LABEL_END)),
    HOOK(QueueInsertDebugUtilsLabelEXT, insert_label, ON(QUEUE_LABEL)),
    {0},
};

#include "vulkan/commands/order.h"

#include "vulkan/commands/descriptor_table.h"
#include "vulkan/core/chain.h"

#define ALL_STAGES VK_PIPELINE_STAGE_ALL_COMMANDS_BIT

static uint64_t value_at(const uint64_t *values, uint32_t count, uint32_t index) {
    return values && index < count ? values[index] : 0;
}

static void forward_semaphores(CallLog *log, const VkSubmitInfo *batch) {
    const VkTimelineSemaphoreSubmitInfo none = {0};
    const VkTimelineSemaphoreSubmitInfo *values =
        chain_find(batch->pNext, VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO);
    values = values ? values : &none;
    for (uint32_t index = 0; index < batch->waitSemaphoreCount; index++)
        call_batch_waits(
            log, HANDLE(batch->pWaitSemaphores[index]),
            value_at(values->pWaitSemaphoreValues, values->waitSemaphoreValueCount, index),
            batch->pWaitDstStageMask ? batch->pWaitDstStageMask[index] : ALL_STAGES);
    for (uint32_t index = 0; index < batch->signalSemaphoreCount; index++)
        call_batch_signals(
            log, HANDLE(batch->pSignalSemaphores[index]),
            value_at(values->pSignalSemaphoreValues, values->signalSemaphoreValueCount, index),
            ALL_STAGES);
}

static void forward_semaphores2(CallLog *log, const VkSubmitInfo2 *batch) {
    for (uint32_t index = 0; index < batch->waitSemaphoreInfoCount; index++) {
        const VkSemaphoreSubmitInfo *wait = &batch->pWaitSemaphoreInfos[index];
        call_batch_waits(log, HANDLE(wait->semaphore), wait->value, wait->stageMask);
    }
    for (uint32_t index = 0; index < batch->signalSemaphoreInfoCount; index++) {
        const VkSemaphoreSubmitInfo *signal = &batch->pSignalSemaphoreInfos[index];
        call_batch_signals(log, HANDLE(signal->semaphore), signal->value, signal->stageMask);
    }
}

static void forward_sparse_semaphores(CallLog *log, const VkBindSparseInfo *batch) {
    forward_semaphores(log, &(VkSubmitInfo){.pNext = batch->pNext,
                                            .waitSemaphoreCount = batch->waitSemaphoreCount,
                                            .pWaitSemaphores = batch->pWaitSemaphores,
                                            .signalSemaphoreCount = batch->signalSemaphoreCount,
                                            .pSignalSemaphores = batch->pSignalSemaphores});
}

void order_begin_batch(CallLog *log, VkQueue queue, const void *batch, VkFence fence) {
    VkStructureType type = batch ? ((const VkBaseInStructure *)batch)->sType : 0;
    call_begin_batch(log, HANDLE(queue));
    if (type == VK_STRUCTURE_TYPE_SUBMIT_INFO_2)
        forward_semaphores2(log, batch);
    else if (type == VK_STRUCTURE_TYPE_BIND_SPARSE_INFO)
        forward_sparse_semaphores(log, batch);
    else if (batch)
        forward_semaphores(log, batch);
    if (fence)
        call_batch_fence(log, HANDLE(fence));
}

void order_forward_empty_batch(Device *device, VkQueue queue, const void *batch, VkFence fence) {
    Batch empty = {.queue = queue};
    calls_lock(&device->calls);
    order_begin_batch(&device->calls, queue, batch, fence);
    calls_send(&device->calls);
    descriptor_table_ask(device, &empty, false);
    calls_unlock(&device->calls);
    free(empty.table);
}

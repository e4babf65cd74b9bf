/* Forwards how a command buffer binds descriptor buffers and heaps, and its push data. */
#include "vulkan/state/forwarded.h"
#include "vulkan/state/points.h"

static void note_memory(VkCommandBuffer commands) {
    Recording *recording = recording_of(commands);
    if (recording)
        recording->now.binds_descriptor_memory = true;
}

static void bind_buffers(VkCommandBuffer handle, uint32_t count,
                         const VkDescriptorBufferBindingInfoEXT *infos) {
    ENTER(handle);
    VkDeviceAddress addresses[count + 1];
    for (uint32_t index = 0; index < count; index++)
        addresses[index] = infos[index].address;
    note_memory(handle);
    call_bind_descriptor_buffers(log, HANDLE(handle), addresses, count * sizeof *addresses);
    next->CmdBindDescriptorBuffersEXT(handle, count, infos);
}

static void forward_offsets(CallLog *log, VkCommandBuffer commands, uint32_t points,
                            const VkSetDescriptorBufferOffsetsInfoEXT *info) {
    for (; points; points &= points - 1)
        for (uint32_t index = 0; index < info->setCount; index++)
            call_set_offset(log, HANDLE(commands), __builtin_ctz(points), HANDLE(info->layout),
                            info->firstSet + index, info->pBufferIndices[index],
                            info->pOffsets[index]);
}

static void set_offsets(VkCommandBuffer handle, VkPipelineBindPoint point, VkPipelineLayout layout,
                        uint32_t first, uint32_t count, const uint32_t *indices,
                        const VkDeviceSize *offsets) {
    ENTER(handle);
    VkSetDescriptorBufferOffsetsInfoEXT info = {.layout = layout, first, count, indices, offsets};
    forward_offsets(log, handle, points_of_bind_point(point), &info);
    next->CmdSetDescriptorBufferOffsetsEXT(handle, point, layout, first, count, indices, offsets);
}

FORWARDED(set_offsets2, CmdSetDescriptorBufferOffsets2EXT,
          (VkCommandBuffer handle, const VkSetDescriptorBufferOffsetsInfoEXT *info), (handle, info),
          forward_offsets(log, handle, points_of_stages(info->stageFlags), info))

static void forward_samplers(CallLog *log, VkCommandBuffer commands, uint32_t points,
                             VkPipelineLayout layout, uint32_t set) {
    for (; points; points &= points - 1)
        call_bind_samplers(log, HANDLE(commands), __builtin_ctz(points), HANDLE(layout), set);
}

FORWARDED(bind_samplers, CmdBindDescriptorBufferEmbeddedSamplersEXT,
          (VkCommandBuffer handle, VkPipelineBindPoint point, VkPipelineLayout layout,
           uint32_t set),
          (handle, point, layout, set),
          forward_samplers(log, handle, points_of_bind_point(point), layout, set))
FORWARDED(bind_samplers2, CmdBindDescriptorBufferEmbeddedSamplers2EXT,
          (VkCommandBuffer handle, const VkBindDescriptorBufferEmbeddedSamplersInfoEXT *info),
          (handle, info),
          forward_samplers(log, handle, points_of_stages(info->stageFlags), info->layout,
                           info->set))

static void forward_heap(CallLog *log, VkCommandBuffer commands, bool is_for_samplers,
                         const VkBindHeapInfoEXT *info) {
    note_memory(commands);
    call_bind_heap(log, HANDLE(commands), is_for_samplers, info->heapRange.address,
                   info->heapRange.size);
}

FORWARDED(bind_resource_heap, CmdBindResourceHeapEXT,
          (VkCommandBuffer handle, const VkBindHeapInfoEXT *info), (handle, info),
          forward_heap(log, handle, false, info))
FORWARDED(bind_sampler_heap, CmdBindSamplerHeapEXT,
          (VkCommandBuffer handle, const VkBindHeapInfoEXT *info), (handle, info),
          forward_heap(log, handle, true, info))

static void push_data(VkCommandBuffer handle, const VkPushDataInfoEXT *info) {
    ENTER(handle);
    /* All that can be chained here is a bank of VK_NV_push_constant_bank. */
    if (info->pNext)
        call_unfollowed_commands(log, HANDLE(handle));
    call_push_constants(log, HANDLE(handle), points_of_stages(VK_SHADER_STAGE_ALL), info->offset,
                        info->data.address, info->data.size);
    next->CmdPushDataEXT(handle, info);
}

const Hook memory_bind_hooks[] = {
    HOOK(CmdBindDescriptorBuffersEXT, bind_buffers, WANTED),
    HOOK(CmdSetDescriptorBufferOffsetsEXT, set_offsets, WANTED),
    HOOK(CmdSetDescriptorBufferOffsets2EXT, set_offsets2, WANTED),
    HOOK(CmdBindDescriptorBufferEmbeddedSamplersEXT, bind_samplers, WANTED),
    HOOK(CmdBindDescriptorBufferEmbeddedSamplers2EXT, bind_samplers2, WANTED),
    HOOK(CmdBindResourceHeapEXT, bind_resource_heap, WANTED),
    HOOK(CmdBindSamplerHeapEXT, bind_sampler_heap, WANTED),
    HOOK(CmdPushDataEXT, push_data, WANTED),
    {0},
};

/* Logs what is recorded around launches: binds, barriers and labels. */
#include "vulkan/events/logged.h"

static VkResult begin(VkCommandBuffer handle, const VkCommandBufferBeginInfo *info) {
    ENTER(handle);
    emit_begin(COMMANDS);
    return next->BeginCommandBuffer(handle, info);
}

LOGGED(bind_pipeline, CmdBindPipeline,
       (VkCommandBuffer handle, VkPipelineBindPoint point, VkPipeline pipeline),
       (handle, point, pipeline), emit_bind_pipeline(COMMANDS, point, HANDLE(pipeline)))

static void bind_shaders(VkCommandBuffer handle, uint32_t count,
                         const VkShaderStageFlagBits *stages, const VkShaderEXT *shaders) {
    ENTER(handle);
    for (uint32_t index = 0; shaders && index < count; index++) {
        bool is_compute = stages[index] == VK_SHADER_STAGE_COMPUTE_BIT;
        if (shaders[index])
            emit_bind_shader(COMMANDS,
                             is_compute ? VK_PIPELINE_BIND_POINT_COMPUTE
                                        : VK_PIPELINE_BIND_POINT_GRAPHICS,
                             HANDLE(shaders[index]));
    }
    next->CmdBindShadersEXT(handle, count, stages, shaders);
}

LOGGED(barrier, CmdPipelineBarrier,
       (VkCommandBuffer handle, VkPipelineStageFlags earlier, VkPipelineStageFlags later,
        VkDependencyFlags flags, uint32_t count, const VkMemoryBarrier *barriers,
        uint32_t buffer_count, const VkBufferMemoryBarrier *buffers, uint32_t image_count,
        const VkImageMemoryBarrier *images),
       (handle, earlier, later, flags, count, barriers, buffer_count, buffers, image_count, images),
       emit_barrier(COMMANDS))
LOGGED(barrier2, CmdPipelineBarrier2, (VkCommandBuffer handle, const VkDependencyInfo *info),
       (handle, info), emit_barrier(COMMANDS))

LOGGED(begin_label, CmdBeginDebugUtilsLabelEXT,
       (VkCommandBuffer handle, const VkDebugUtilsLabelEXT *label), (handle, label),
       emit_label_begin(COMMANDS, label->pLabelName))
LOGGED(end_label, CmdEndDebugUtilsLabelEXT, (VkCommandBuffer handle), (handle),
       emit_label_end(COMMANDS))
LOGGED(insert_label, CmdInsertDebugUtilsLabelEXT,
       (VkCommandBuffer handle, const VkDebugUtilsLabelEXT *label), (handle, label),
       emit_label(COMMANDS, label->pLabelName))

const Hook work_hooks[] = {
    HOOK(BeginCommandBuffer, begin, ON(BEGIN)),
    HOOK(CmdBindPipeline, bind_pipeline, ON(BIND_PIPELINE)),
    HOOK(CmdBindShadersEXT, bind_shaders, ON(BIND_SHADER)),
    HOOK(CmdPipelineBarrier, barrier, ON(BARRIER)),
    HOOK(CmdPipelineBarrier2, barrier2, ON(BARRIER)),
    HOOK(CmdBeginDebugUtilsLabelEXT, begin_label, ON(LABEL_BEGIN)),
    HOOK(CmdEndDebugUtilsLabelEXT, end_label, ON(LABEL_END)),
    HOOK(CmdInsertDebugUtilsLabelEXT, insert_label, ON(LABEL)),
    {0},
};

/* Logs dispatches, draws and traces as they are recorded, with their pipelines and labels. */
#include "vulkan/dispatch_ids.h"
#include "vulkan/logged.h"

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

LOGGED(dispatch_groups, CmdDispatch, (VkCommandBuffer handle, uint32_t x, uint32_t y, uint32_t z),
       (handle, x, y, z), emit_dispatch(CALLED, x, y, z, dispatch_ids_record(handle)))
LOGGED(dispatch_base, CmdDispatchBase,
       (VkCommandBuffer handle, uint32_t base_x, uint32_t base_y, uint32_t base_z, uint32_t x,
        uint32_t y, uint32_t z),
       (handle, base_x, base_y, base_z, x, y, z),
       emit_dispatch(CALLED, x, y, z, dispatch_ids_record(handle)))
LOGGED(dispatch_indirect, CmdDispatchIndirect,
       (VkCommandBuffer handle, VkBuffer buffer, VkDeviceSize offset), (handle, buffer, offset),
       emit_dispatch_indirect(CALLED, HANDLE(buffer), dispatch_ids_record(handle)))

LOGGED(draw, CmdDraw,
       (VkCommandBuffer handle, uint32_t vertices, uint32_t instances, uint32_t first_vertex,
        uint32_t first_instance),
       (handle, vertices, instances, first_vertex, first_instance),
       emit_draw(CALLED, vertices, instances))
LOGGED(draw_indexed, CmdDrawIndexed,
       (VkCommandBuffer handle, uint32_t indices, uint32_t instances, uint32_t first_index,
        int32_t vertex_offset, uint32_t first_instance),
       (handle, indices, instances, first_index, vertex_offset, first_instance),
       emit_draw_indexed(CALLED, indices, instances))
LOGGED(draw_mesh, CmdDrawMeshTasksEXT, (VkCommandBuffer handle, uint32_t x, uint32_t y, uint32_t z),
       (handle, x, y, z), emit_draw_mesh(CALLED, x, y, z))

#define INDIRECT(name, command)                                                                    \
    LOGGED(name, command,                                                                          \
           (VkCommandBuffer handle, VkBuffer buffer, VkDeviceSize offset, uint32_t count,          \
            uint32_t stride),                                                                      \
           (handle, buffer, offset, count, stride),                                                \
           emit_draw_indirect(CALLED, HANDLE(buffer), count))
#define INDIRECT_COUNT(name, command)                                                              \
    LOGGED(name, command,                                                                          \
           (VkCommandBuffer handle, VkBuffer buffer, VkDeviceSize offset, VkBuffer counts,         \
            VkDeviceSize count_offset, uint32_t most, uint32_t stride),                            \
           (handle, buffer, offset, counts, count_offset, most, stride),                           \
           emit_draw_indirect(CALLED, HANDLE(buffer), most))

INDIRECT(draw_indirect, CmdDrawIndirect)
INDIRECT(draw_indexed_indirect, CmdDrawIndexedIndirect)
INDIRECT(draw_mesh_indirect, CmdDrawMeshTasksIndirectEXT)
INDIRECT_COUNT(draw_counted, CmdDrawIndirectCount)
INDIRECT_COUNT(draw_indexed_counted, CmdDrawIndexedIndirectCount)
INDIRECT_COUNT(draw_mesh_counted, CmdDrawMeshTasksIndirectCountEXT)

typedef const VkStridedDeviceAddressRegionKHR *Table;

LOGGED(trace_rays, CmdTraceRaysKHR,
       (VkCommandBuffer handle, Table generation, Table miss, Table hit, Table callable, uint32_t x,
        uint32_t y, uint32_t z),
       (handle, generation, miss, hit, callable, x, y, z), emit_trace_rays(CALLED, x, y, z))
LOGGED(trace_rays_indirect, CmdTraceRaysIndirectKHR,
       (VkCommandBuffer handle, Table generation, Table miss, Table hit, Table callable,
        VkDeviceAddress address),
       (handle, generation, miss, hit, callable, address), emit_trace_rays_indirect(CALLED))
LOGGED(trace_rays_indirect2, CmdTraceRaysIndirect2KHR,
       (VkCommandBuffer handle, VkDeviceAddress address), (handle, address),
       emit_trace_rays_indirect(CALLED))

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
    HOOK(CmdDispatch, dispatch_groups, ON(DISPATCH)),
    HOOK(CmdDispatch, dispatch_groups, &settings.dispatch_ids),
    HOOK(CmdDispatchBase, dispatch_base, ON(DISPATCH)),
    HOOK(CmdDispatchBase, dispatch_base, &settings.dispatch_ids),
    HOOK(CmdDispatchIndirect, dispatch_indirect, ON(DISPATCH_INDIRECT)),
    HOOK(CmdDispatchIndirect, dispatch_indirect, &settings.dispatch_ids),
    HOOK(CmdDraw, draw, ON(DRAW)),
    HOOK(CmdDrawIndexed, draw_indexed, ON(DRAW_INDEXED)),
    HOOK(CmdDrawMeshTasksEXT, draw_mesh, ON(DRAW_MESH)),
    HOOK(CmdDrawIndirect, draw_indirect, ON(DRAW_INDIRECT)),
    HOOK(CmdDrawIndexedIndirect, draw_indexed_indirect, ON(DRAW_INDIRECT)),
    HOOK(CmdDrawMeshTasksIndirectEXT, draw_mesh_indirect, ON(DRAW_INDIRECT)),
    HOOK(CmdDrawIndirectCount, draw_counted, ON(DRAW_INDIRECT)),
    HOOK(CmdDrawIndexedIndirectCount, draw_indexed_counted, ON(DRAW_INDIRECT)),
    HOOK(CmdDrawMeshTasksIndirectCountEXT, draw_mesh_counted, ON(DRAW_INDIRECT)),
    HOOK(CmdTraceRaysKHR, trace_rays, ON(TRACE_RAYS)),
    HOOK(CmdTraceRaysIndirectKHR, trace_rays_indirect, ON(TRACE_RAYS_INDIRECT)),
    HOOK(CmdTraceRaysIndirect2KHR, trace_rays_indirect2, ON(TRACE_RAYS_INDIRECT)),
    HOOK(CmdPipelineBarrier, barrier, ON(BARRIER)),
    HOOK(CmdPipelineBarrier2, barrier2, ON(BARRIER)),
    HOOK(CmdBeginDebugUtilsLabelEXT, begin_label, ON(LABEL_BEGIN)),
    HOOK(CmdEndDebugUtilsLabelEXT, end_label, ON(LABEL_END)),
    HOOK(CmdInsertDebugUtilsLabelEXT, insert_label, ON(LABEL)),
    {0},
};

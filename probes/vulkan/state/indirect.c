/* Forwards the arguments that indirect launches read, for the check of hazards. */
#include "vulkan/state/commands.h"

#define ARGUMENTS(buffer, offset, Arguments, stride, count, is_sure)                               \
    call_indirect_arguments(log, HANDLE(handle), HANDLE(buffer), offset, sizeof(Arguments),        \
                            stride, count, is_sure)

#define DRAWS(name, command, Arguments)                                                            \
    FORWARDED(name, command,                                                                       \
              (VkCommandBuffer handle, VkBuffer buffer, VkDeviceSize offset, uint32_t count,       \
               uint32_t stride),                                                                   \
              (handle, buffer, offset, count, stride),                                             \
              ARGUMENTS(buffer, offset, Arguments, stride, count, true))
#define COUNTED_DRAWS(name, command, Arguments)                                                    \
    FORWARDED(name, command,                                                                       \
              (VkCommandBuffer handle, VkBuffer buffer, VkDeviceSize offset, VkBuffer counts,      \
               VkDeviceSize count_offset, uint32_t most, uint32_t stride),                         \
              (handle, buffer, offset, counts, count_offset, most, stride),                        \
              ARGUMENTS(counts, count_offset, uint32_t, 0, 1, true);                               \
              ARGUMENTS(buffer, offset, Arguments, stride, most, false))

FORWARDED(dispatch, CmdDispatchIndirect,
          (VkCommandBuffer handle, VkBuffer buffer, VkDeviceSize offset), (handle, buffer, offset),
          ARGUMENTS(buffer, offset, VkDispatchIndirectCommand, 0, 1, true))
DRAWS(draw, CmdDrawIndirect, VkDrawIndirectCommand)
DRAWS(draw_indexed, CmdDrawIndexedIndirect, VkDrawIndexedIndirectCommand)
DRAWS(draw_mesh, CmdDrawMeshTasksIndirectEXT, VkDrawMeshTasksIndirectCommandEXT)
COUNTED_DRAWS(draw_counted, CmdDrawIndirectCount, VkDrawIndirectCommand)
COUNTED_DRAWS(draw_indexed_counted, CmdDrawIndexedIndirectCount, VkDrawIndexedIndirectCommand)
COUNTED_DRAWS(draw_mesh_counted, CmdDrawMeshTasksIndirectCountEXT,
              VkDrawMeshTasksIndirectCommandEXT)
/* With no buffer, the offset is a device address. */
FORWARDED(trace_rays, CmdTraceRaysIndirectKHR,
          (VkCommandBuffer handle, const VkStridedDeviceAddressRegionKHR *generation,
           const VkStridedDeviceAddressRegionKHR *miss, const VkStridedDeviceAddressRegionKHR *hit,
           const VkStridedDeviceAddressRegionKHR *callable, VkDeviceAddress address),
          (handle, generation, miss, hit, callable, address),
          ARGUMENTS(VK_NULL_HANDLE, address, VkTraceRaysIndirectCommandKHR, 0, 1, true))
FORWARDED(trace_rays2, CmdTraceRaysIndirect2KHR, (VkCommandBuffer handle, VkDeviceAddress address),
          (handle, address),
          ARGUMENTS(VK_NULL_HANDLE, address, VkTraceRaysIndirectCommand2KHR, 0, 1, true))

const Hook indirect_hooks[] = {
    HOOK(CmdDispatchIndirect, dispatch, FOR_HAZARDS),
    HOOK(CmdDrawIndirect, draw, FOR_HAZARDS),
    HOOK(CmdDrawIndexedIndirect, draw_indexed, FOR_HAZARDS),
    HOOK(CmdDrawMeshTasksIndirectEXT, draw_mesh, FOR_HAZARDS),
    HOOK(CmdDrawIndirectCount, draw_counted, FOR_HAZARDS),
    HOOK(CmdDrawIndexedIndirectCount, draw_indexed_counted, FOR_HAZARDS),
    HOOK(CmdDrawMeshTasksIndirectCountEXT, draw_mesh_counted, FOR_HAZARDS),
    HOOK(CmdTraceRaysIndirectKHR, trace_rays, FOR_HAZARDS),
    HOOK(CmdTraceRaysIndirect2KHR, trace_rays2, FOR_HAZARDS),
    {0},
};

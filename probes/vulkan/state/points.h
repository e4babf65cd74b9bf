/* A command names either a bind point or stages. Both become a bit for each Point. */
#pragma once

#include "vulkan/commands/recordings.h"

static inline uint32_t points_of_bind_point(VkPipelineBindPoint bind_point) {
    Point point = point_of(bind_point);
    return point == POINT_NONE ? 0 : 1u << point;
}

static inline uint32_t points_of_stages(VkShaderStageFlags stages) {
    const VkShaderStageFlags graphics =
        VK_SHADER_STAGE_ALL_GRAPHICS | VK_SHADER_STAGE_TASK_BIT_EXT | VK_SHADER_STAGE_MESH_BIT_EXT;
    const VkShaderStageFlags rays =
        VK_SHADER_STAGE_RAYGEN_BIT_KHR | VK_SHADER_STAGE_ANY_HIT_BIT_KHR |
        VK_SHADER_STAGE_CLOSEST_HIT_BIT_KHR | VK_SHADER_STAGE_MISS_BIT_KHR |
        VK_SHADER_STAGE_INTERSECTION_BIT_KHR | VK_SHADER_STAGE_CALLABLE_BIT_KHR;
    return (stages & graphics ? 1u << POINT_GRAPHICS : 0) |
           (stages & VK_SHADER_STAGE_COMPUTE_BIT ? 1u << POINT_COMPUTE : 0) |
           (stages & rays ? 1u << POINT_RAYS : 0);
}

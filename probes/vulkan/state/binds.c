/* Forwards what a command buffer binds: kernels, descriptor sets and push constants. */
#include "vulkan/shaders/kernels.h"
#include "vulkan/state/forwarded.h"
#include "vulkan/state/points.h"

static uint32_t kernel_id(Table *kernels, uint64_t handle) {
    const Kernel *kernel = table_find(kernels, handle);
    return kernel ? kernel->id : 0;
}

static void bind_pipeline(VkCommandBuffer handle, VkPipelineBindPoint bind_point,
                          VkPipeline pipeline) {
    ENTER(handle);
    if (point_of(bind_point) != POINT_NONE)
        call_bind_pipeline(log, HANDLE(handle), point_of(bind_point),
                           kernel_id(&device->work.pipelines, HANDLE(pipeline)));
    next->CmdBindPipeline(handle, bind_point, pipeline);
}

static void bind_shaders(VkCommandBuffer handle, uint32_t count,
                         const VkShaderStageFlagBits *stages, const VkShaderEXT *shaders) {
    ENTER(handle);
    for (uint32_t index = 0; index < count; index++) {
        Point point = stages[index] == VK_SHADER_STAGE_COMPUTE_BIT ? POINT_COMPUTE : POINT_GRAPHICS;
        uint64_t shader = shaders ? HANDLE(shaders[index]) : 0;
        call_bind_shader(log, HANDLE(handle), point, stages[index],
                         kernel_id(&device->work.shader_objects, shader));
    }
    next->CmdBindShadersEXT(handle, count, stages, shaders);
}

static void forward_sets(CallLog *log, VkCommandBuffer commands, uint32_t points,
                         const VkBindDescriptorSetsInfo *info) {
    size_t sets_size = info->descriptorSetCount * sizeof *info->pDescriptorSets;
    size_t offsets_size = info->dynamicOffsetCount * sizeof *info->pDynamicOffsets;
    char data[sets_size + offsets_size + 1];
    if (sets_size)
        memcpy(data, info->pDescriptorSets, sets_size);
    if (offsets_size)
        memcpy(data + sets_size, info->pDynamicOffsets, offsets_size);
    for (; points; points &= points - 1)
        call_bind_sets(log, HANDLE(commands), __builtin_ctz(points), HANDLE(info->layout),
                       info->firstSet, info->descriptorSetCount, data, sets_size + offsets_size);
}

static void bind_sets(VkCommandBuffer handle, VkPipelineBindPoint point, VkPipelineLayout layout,
                      uint32_t first, uint32_t count, const VkDescriptorSet *sets,
                      uint32_t offset_count, const uint32_t *offsets) {
    ENTER(handle);
    VkBindDescriptorSetsInfo info = {.layout = layout, first, count, sets, offset_count, offsets};
    forward_sets(log, handle, points_of_bind_point(point), &info);
    next->CmdBindDescriptorSets(handle, point, layout, first, count, sets, offset_count, offsets);
}

FORWARDED(bind_sets2, CmdBindDescriptorSets2,
          (VkCommandBuffer handle, const VkBindDescriptorSetsInfo *info), (handle, info),
          forward_sets(log, handle, points_of_stages(info->stageFlags), info))
FORWARDED(push_constants, CmdPushConstants,
          (VkCommandBuffer handle, VkPipelineLayout layout, VkShaderStageFlags stages,
           uint32_t offset, uint32_t size, const void *values),
          (handle, layout, stages, offset, size, values),
          call_push_constants(log, HANDLE(handle), points_of_stages(stages), offset, values, size))
FORWARDED(push_constants2, CmdPushConstants2,
          (VkCommandBuffer handle, const VkPushConstantsInfo *info), (handle, info),
          call_push_constants(log, HANDLE(handle), points_of_stages(info->stageFlags), info->offset,
                              info->pValues, info->size))

static void execute(VkCommandBuffer handle, uint32_t count, const VkCommandBuffer *secondaries) {
    ENTER(handle);
    Recording *primary = recording_of(handle);
    for (uint32_t index = 0; index < count; index++) {
        const Recording *secondary = recording_of(secondaries[index]);
        if (primary && secondary)
            primary->now.binds_descriptor_memory |= secondary->now.binds_descriptor_memory;
        call_execute(log, HANDLE(handle), HANDLE(secondaries[index]));
    }
    next->CmdExecuteCommands(handle, count, secondaries);
}

/* A group has shaders of its own, of which the collector knows nothing. */
static void bind_group(VkCommandBuffer handle, VkPipelineBindPoint point, VkPipeline pipeline,
                       uint32_t group) {
    ENTER(handle);
    call_bind_pipeline(log, HANDLE(handle), point_of(point), 0);
    next->CmdBindPipelineShaderGroupNV(handle, point, pipeline, group);
}

/* The program then writes the set's memory itself. */
static void map_set(VkDevice handle, VkDescriptorSet set, void **data) {
    ENTER(handle);
    calls_lock(log);
    call_target_set(log, HANDLE(set));
    call_lose_writes(log);
    calls_unlock(log);
    next->GetDescriptorSetHostMappingVALVE(handle, set, data);
}

const Hook bind_hooks[] = {
    HOOK(CmdBindPipelineShaderGroupNV, bind_group, WANTED),
    HOOK(GetDescriptorSetHostMappingVALVE, map_set, WANTED),
    HOOK(CmdBindPipeline, bind_pipeline, WANTED),
    HOOK(CmdBindShadersEXT, bind_shaders, WANTED),
    HOOK(CmdBindDescriptorSets, bind_sets, WANTED),
    HOOK(CmdBindDescriptorSets2, bind_sets2, WANTED),
    HOOK(CmdPushConstants, push_constants, WANTED),
    HOOK(CmdPushConstants2, push_constants2, WANTED),
    HOOK(CmdExecuteCommands, execute, WANTED),
    {0},
};

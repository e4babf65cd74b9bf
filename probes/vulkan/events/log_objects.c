/* Logs the making, naming and end of objects. */
#include "vulkan/events/logged.h"

static VkResult create_module(VkDevice handle, const VkShaderModuleCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkShaderModule *made) {
    ENTER(handle);
    uint64_t start = event_clock();
    VkResult result = next->CreateShaderModule(handle, info, allocator, made);
    if (result == VK_SUCCESS)
        emit_module(id, HANDLE(*made), info->codeSize, event_clock() - start);
    return result;
}

DESTROY(destroy_module, DestroyShaderModule, VkShaderModule, emit_module_destroyed)
DESTROY(destroy_pipeline, DestroyPipeline, VkPipeline, emit_pipeline_destroyed)
DESTROY(destroy_shader, DestroyShaderEXT, VkShaderEXT, emit_shader_destroyed)

static VkResult log_pipelines(uint32_t id, const char *kind, uint64_t start, uint32_t count,
                              const VkPipeline *made, VkResult result) {
    uint64_t duration = event_clock() - start;
    /* A deferred operation writes its pipelines later, on another thread. */
    for (uint32_t index = 0; index < count; index++)
        if (result >= 0 && result != VK_OPERATION_DEFERRED_KHR && made[index])
            emit_pipeline(id, HANDLE(made[index]), count, duration, kind);
    return result;
}

#define CREATE_PIPELINES(name, command, Info, kind)                                                \
    static VkResult name(VkDevice handle, VkPipelineCache cache, uint32_t count,                   \
                         const Info *infos, const VkAllocationCallbacks *allocator,                \
                         VkPipeline *made) {                                                       \
        ENTER(handle);                                                                             \
        uint64_t start = event_clock();                                                            \
        VkResult result = next->command(handle, cache, count, infos, allocator, made);             \
        return log_pipelines(id, kind, start, count, made, result);                                \
    }

CREATE_PIPELINES(create_compute, CreateComputePipelines, VkComputePipelineCreateInfo, "compute")
CREATE_PIPELINES(create_graphics, CreateGraphicsPipelines, VkGraphicsPipelineCreateInfo, "graphics")

static VkResult create_ray_tracing(VkDevice handle, VkDeferredOperationKHR deferred,
                                   VkPipelineCache cache, uint32_t count,
                                   const VkRayTracingPipelineCreateInfoKHR *infos,
                                   const VkAllocationCallbacks *allocator, VkPipeline *made) {
    ENTER(handle);
    uint64_t start = event_clock();
    VkResult result =
        next->CreateRayTracingPipelinesKHR(handle, deferred, cache, count, infos, allocator, made);
    return log_pipelines(id, "ray tracing", start, count, made, result);
}

static VkResult create_shaders(VkDevice handle, uint32_t count, const VkShaderCreateInfoEXT *infos,
                               const VkAllocationCallbacks *allocator, VkShaderEXT *made) {
    ENTER(handle);
    uint64_t start = event_clock();
    VkResult result = next->CreateShadersEXT(handle, count, infos, allocator, made);
    uint64_t duration = event_clock() - start;
    for (uint32_t index = 0; result == VK_SUCCESS && index < count; index++)
        emit_shader(id, HANDLE(made[index]), count, duration);
    return result;
}

static VkResult allocate_commands(VkDevice handle, const VkCommandBufferAllocateInfo *info,
                                  VkCommandBuffer *made) {
    ENTER(handle);
    VkResult result = next->AllocateCommandBuffers(handle, info, made);
    for (uint32_t index = 0; result == VK_SUCCESS && index < info->commandBufferCount; index++)
        emit_commands(id, HANDLE(made[index]));
    return result;
}

static void free_commands(VkDevice handle, VkCommandPool pool, uint32_t count,
                          const VkCommandBuffer *commands) {
    ENTER(handle);
    for (uint32_t index = 0; index < count; index++)
        if (commands[index])
            emit_commands_destroyed(id, HANDLE(commands[index]));
    next->FreeCommandBuffers(handle, pool, count, commands);
}

static VkResult set_name(VkDevice handle, const VkDebugUtilsObjectNameInfoEXT *info) {
    ENTER(handle);
    emit_name(id, info->objectType, info->objectHandle, info->pObjectName);
    return next->SetDebugUtilsObjectNameEXT(handle, info);
}

const Hook object_hooks[] = {
    HOOK(CreateShaderModule, create_module, ON(MODULE)),
    HOOK(CreateComputePipelines, create_compute, ON(PIPELINE)),
    HOOK(CreateGraphicsPipelines, create_graphics, ON(PIPELINE)),
    HOOK(CreateRayTracingPipelinesKHR, create_ray_tracing, ON(PIPELINE)),
    HOOK(CreateShadersEXT, create_shaders, ON(SHADER)),
    HOOK(AllocateCommandBuffers, allocate_commands, ON(COMMANDS)),
    HOOK(DestroyShaderModule, destroy_module, ON(MODULE_DESTROYED)),
    HOOK(DestroyPipeline, destroy_pipeline, ON(PIPELINE_DESTROYED)),
    HOOK(DestroyShaderEXT, destroy_shader, ON(SHADER_DESTROYED)),
    HOOK(FreeCommandBuffers, free_commands, ON(COMMANDS_DESTROYED)),
    HOOK(SetDebugUtilsObjectNameEXT, set_name, ON(NAME)),
    {0},
};

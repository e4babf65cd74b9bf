#include "vulkan/shaders/subgroup_sizes.h"

#include "vulkan/core/chain.h"

#define REQUIRED VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO

static void query(const Instance *instance, VkPhysicalDevice physical, void *properties) {
    const Commands *driver = &instance->dispatch.driver;
    VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                       .pNext = properties};
    driver->GetPhysicalDeviceProperties(physical, &all.properties);
    if (instance->api_version >= VK_API_VERSION_1_1 &&
        all.properties.apiVersion >= VK_API_VERSION_1_1)
        driver->GetPhysicalDeviceProperties2(physical, &all);
}

uint32_t subgroup_size_usual(const Instance *instance, VkPhysicalDevice physical) {
    VkPhysicalDeviceSubgroupProperties subgroups = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
    query(instance, physical, &subgroups);
    return subgroups.subgroupSize;
}

bool subgroup_size_can_change(const Instance *instance, VkPhysicalDevice physical) {
    uint32_t size = settings.subgroup_size;
    if (!size || instance->api_version < VK_API_VERSION_1_1 ||
        size == subgroup_size_usual(instance, physical))
        return false;
    /* A driver that does not know the structure skips it. */
    VkPhysicalDeviceSubgroupSizeControlProperties control = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
    query(instance, physical, &control);
    return control.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT &&
           control.minSubgroupSize <= size && size <= control.maxSubgroupSize;
}

static void get_properties(VkPhysicalDevice physical, VkPhysicalDeviceProperties2 *all) {
    const Instance *instance = instance_of(physical);
    instance->dispatch.below_launches.GetPhysicalDeviceProperties2(physical, all);
    if (!subgroup_size_can_change(instance, physical))
        return;
    for (VkBaseOutStructure *each = all->pNext; each; each = each->pNext)
        if (each->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES)
            ((VkPhysicalDeviceSubgroupProperties *)each)->subgroupSize = settings.subgroup_size;
        else if (each->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES)
            ((VkPhysicalDeviceVulkan11Properties *)each)->subgroupSize = settings.subgroup_size;
}

/* A program that requires a size assumes nothing, and keeps it. Returns whether it added one. */
static bool require_size(Arena *arena, const void **chain) {
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo required = {REQUIRED, (void *)*chain,
                                                                    settings.subgroup_size};
    const void *added =
        chain_find(*chain, REQUIRED) ? NULL : arena_copy(arena, &required, sizeof required);
    if (added)
        *chain = added;
    return added;
}

static VkResult finish(const Device *device, Arena *arena, VkResult result) {
    if (arena->has_failed)
        connection_report(PROBLEM_OUT_OF_MEMORY, device->dispatch.device_id, 0);
    arena_deinit(arena);
    return result;
}

static VkResult create_pipelines(VkDevice handle, VkPipelineCache cache, uint32_t count,
                                 const VkComputePipelineCreateInfo *infos,
                                 const VkAllocationCallbacks *allocator, VkPipeline *made) {
    const Device *device = device_of(handle);
    Arena arena = {0};
    VkComputePipelineCreateInfo *own =
        device->changes_subgroup_size ? arena_copy(&arena, infos, count * sizeof *infos) : NULL;
    for (uint32_t index = 0; own && index < count; index++)
        if (require_size(&arena, &own[index].stage.pNext))
            own[index].stage.flags &=
                ~VK_PIPELINE_SHADER_STAGE_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT;
    PFN_vkCreateComputePipelines next = device->dispatch.below_launches.CreateComputePipelines;
    return finish(device, &arena, next(handle, cache, count, own ? own : infos, allocator, made));
}

static VkResult create_shaders(VkDevice handle, uint32_t count, const VkShaderCreateInfoEXT *infos,
                               const VkAllocationCallbacks *allocator, VkShaderEXT *made) {
    const Device *device = device_of(handle);
    Arena arena = {0};
    VkShaderCreateInfoEXT *own =
        device->changes_subgroup_size ? arena_copy(&arena, infos, count * sizeof *infos) : NULL;
    for (uint32_t index = 0; own && index < count; index++)
        if (own[index].stage == VK_SHADER_STAGE_COMPUTE_BIT &&
            require_size(&arena, &own[index].pNext))
            own[index].flags &= ~VK_SHADER_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT_EXT;
    PFN_vkCreateShadersEXT next = device->dispatch.below_launches.CreateShadersEXT;
    return finish(device, &arena, next(handle, count, own ? own : infos, allocator, made));
}

const Hook subgroup_size_hooks[] = {
    HOOK(GetPhysicalDeviceProperties2, get_properties, &settings.subgroup_size),
    HOOK(CreateComputePipelines, create_pipelines, &settings.subgroup_size),
    HOOK(CreateShadersEXT, create_shaders, &settings.subgroup_size),
    {0},
};

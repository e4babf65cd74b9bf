#include "vulkan/layer/features.h"

#include "vulkan/core/chain.h"
#include "vulkan/layer/known_drivers.h"
#include "vulkan/shaders/subgroup_sizes.h"

#define VERTEX_PIPELINE_STAGES                                                                     \
    (VK_SHADER_STAGE_VERTEX_BIT | VK_SHADER_STAGE_TESSELLATION_CONTROL_BIT |                       \
     VK_SHADER_STAGE_TESSELLATION_EVALUATION_BIT | VK_SHADER_STAGE_GEOMETRY_BIT)

#define VENDOR_INTEL 0x8086

typedef struct {
    Device *device;
    Arena *arena;
    VkDeviceCreateInfo *info;
    Extensions extensions;
} Request;

bool extensions_add(Arena *arena, Extensions *extensions, const char *name) {
    if (extensions_contain(*extensions, name))
        return true;
    const char **names = arena_allocate(arena, (extensions->count + 1) * sizeof *names);
    if (!names)
        return false;
    for (uint32_t index = 0; index < extensions->count; index++)
        names[index] = extensions->names[index];
    names[extensions->count++] = name;
    extensions->names = names;
    return true;
}

static bool refuse(Request *request, Problem problem, int64_t detail) {
    request->device->printing.obstacle = (Notice){problem, .detail = detail};
    return false;
}

static void *copy(Request *request, const void *source, size_t size) {
    void *result = arena_copy(request->arena, source, size);
    if (!result)
        refuse(request, PROBLEM_FEATURES_REFUSED, VK_ERROR_OUT_OF_HOST_MEMORY);
    return result;
}

static const void *find(const Request *request, VkStructureType type) {
    return chain_find(request->info->pNext, type);
}

static void *edit(Request *request, VkStructureType type) {
    VkStructureType unknown;
    void *result = chain_edit(request->arena, &request->info->pNext, type, &unknown);
    if (!result)
        refuse(request, PROBLEM_UNKNOWN_STRUCTURE, unknown);
    return result;
}

/* Sets a member of a structure that is in the chain, copying only if that changes something. */
static bool switch_on(Request *request, VkStructureType type, size_t offset) {
    if (*(const VkBool32 *)((const char *)find(request, type) + offset))
        return true;
    char *structure = edit(request, type);
    if (structure)
        *(VkBool32 *)(structure + offset) = VK_TRUE;
    return structure;
}

static bool use_extension(Request *request, const char *name, uint32_t core_since) {
    if (core_since && request->device->api_version >= core_since)
        return true;
    return device_supports(request->device, name) &&
           extensions_add(request->arena, &request->extensions, name);
}

static bool enable_addresses(Request *request) {
    VkStructureType core = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES;
    VkStructureType own = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES;
    /* The specification forbids having both. */
    if (find(request, core))
        return switch_on(request, core,
                         offsetof(VkPhysicalDeviceVulkan12Features, bufferDeviceAddress));
    if (find(request, own))
        return switch_on(
            request, own,
            offsetof(VkPhysicalDeviceBufferDeviceAddressFeatures, bufferDeviceAddress));
    VkPhysicalDeviceBufferDeviceAddressFeatures added = {own, (void *)request->info->pNext,
                                                         .bufferDeviceAddress = VK_TRUE};
    return (request->info->pNext = copy(request, &added, sizeof added));
}

/* Once the Vulkan memory model is on, even a GLSL450 shader needs this for Device scope. */
static bool enable_device_scope(Request *request) {
    VkStructureType core = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES;
    VkStructureType own = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES;
    const VkPhysicalDeviceVulkan12Features *in_core = find(request, core);
    const VkPhysicalDeviceVulkanMemoryModelFeatures *in_own = find(request, own);
    if (!(in_core && in_core->vulkanMemoryModel) && !(in_own && in_own->vulkanMemoryModel))
        return true;
    VkPhysicalDeviceVulkanMemoryModelFeatures offered = {.sType = own};
    device_query_features(request->device, &offered);
    if (!offered.vulkanMemoryModelDeviceScope)
        return refuse(request, PROBLEM_NO_DEVICE_SCOPE, 0);
    if (in_core)
        return switch_on(request, core,
                         offsetof(VkPhysicalDeviceVulkan12Features, vulkanMemoryModelDeviceScope));
    return switch_on(
        request, own,
        offsetof(VkPhysicalDeviceVulkanMemoryModelFeatures, vulkanMemoryModelDeviceScope));
}

static bool enable_basic(Request *request, size_t offset) {
    VkStructureType outer = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2;
    if (find(request, outer))
        return switch_on(request, outer, offsetof(VkPhysicalDeviceFeatures2, features) + offset);
    const VkPhysicalDeviceFeatures *asked = request->info->pEnabledFeatures, none = {0};
    char *features = copy(request, asked ? asked : &none, sizeof none);
    if (features)
        *(VkBool32 *)(features + offset) = VK_TRUE;
    return (request->info->pEnabledFeatures = (void *)features);
}

static bool enable_stores(Request *request) {
    Device *device = request->device;
    VkPhysicalDeviceFeatures offered;
    device->instance->dispatch.driver.GetPhysicalDeviceFeatures(device->physical, &offered);
    bool vertex = offered.vertexPipelineStoresAndAtomics,
         fragment = offered.fragmentStoresAndAtomics;
    device->printing.silent_stages =
        (vertex ? 0 : VERTEX_PIPELINE_STAGES) | (fragment ? 0 : VK_SHADER_STAGE_FRAGMENT_BIT);
    return (!vertex || enable_basic(request, offsetof(VkPhysicalDeviceFeatures,
                                                      vertexPipelineStoresAndAtomics))) &&
           (!fragment ||
            enable_basic(request, offsetof(VkPhysicalDeviceFeatures, fragmentStoresAndAtomics)));
}

static bool offers_addresses(Request *request) {
    VkPhysicalDeviceBufferDeviceAddressFeatures offered = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES};
    if (request->device->instance->has_queries2 &&
        use_extension(request, VK_KHR_DEVICE_GROUP_EXTENSION_NAME, VK_API_VERSION_1_1) &&
        use_extension(request, VK_KHR_BUFFER_DEVICE_ADDRESS_EXTENSION_NAME, VK_API_VERSION_1_2))
        device_query_features(request->device, &offered);
    return offered.bufferDeviceAddress;
}

static void enable_sharing(Request *request) {
    const Device *device = request->device;
    bool *ways = request->device->printing.can_share;
    ways[SHARING_COPY] = true;
    if (!use_extension(request, VK_KHR_EXTERNAL_MEMORY_EXTENSION_NAME, VK_API_VERSION_1_1))
        return;
    ways[SHARING_IMPORT] = use_extension(request, VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME, 0);
    if (!use_extension(request, VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME, 0))
        return;
    /* ANV treats what it exports as a display's buffer, which the host must not cache. i915 maps
     * a dma-buf cached all the same, so the collector could read stale lines. */
    ways[SHARING_DMA_BUF] =
        device->vendor != VENDOR_INTEL &&
        use_extension(request, VK_EXT_EXTERNAL_MEMORY_DMA_BUF_EXTENSION_NAME, 0);
    /* SwiftShader lets no buffer use imported memory, but its opaque descriptor is a plain file. */
    ways[SHARING_OPAQUE_FD] = known_drivers_is_swiftshader(device);
}

static bool has_mappable_coherent_type(const Device *device) {
    const VkMemoryPropertyFlags wanted = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                         VK_MEMORY_PROPERTY_HOST_COHERENT_BIT |
                                         VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD;
    for (uint32_t index = 0; index < device->memory.memoryTypeCount; index++)
        if ((device->memory.memoryTypes[index].propertyFlags & wanted) == wanted)
            return true;
    return false;
}

/* Printing works without it, so a failure here is no obstacle. */
static bool enable_coherent_memory(Request *request) {
    const char *name = VK_AMD_DEVICE_COHERENT_MEMORY_EXTENSION_NAME;
    VkStructureType type = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COHERENT_MEMORY_FEATURES_AMD, unknown;
    VkPhysicalDeviceCoherentMemoryFeaturesAMD offered = {.sType = type};
    if (device_supports(request->device, name) && has_mappable_coherent_type(request->device))
        device_query_features(request->device, &offered);
    if (!offered.deviceCoherentMemory || !use_extension(request, name, 0))
        return false;
    const VkPhysicalDeviceCoherentMemoryFeaturesAMD *asked = find(request, type);
    if (asked && asked->deviceCoherentMemory)
        return true;
    offered.pNext = (void *)request->info->pNext;
    VkPhysicalDeviceCoherentMemoryFeaturesAMD *own =
        asked ? chain_edit(request->arena, &request->info->pNext, type, &unknown)
              : arena_copy(request->arena, &offered, sizeof offered);
    if (!own)
        return false;
    own->deviceCoherentMemory = VK_TRUE;
    if (!asked)
        request->info->pNext = own;
    return true;
}

/* The bounds check decorates some images NonUniform, if the device accepts that. */
static void enable_non_uniform(Request *request) {
    if (use_extension(request, VK_KHR_MAINTENANCE_3_EXTENSION_NAME, VK_API_VERSION_1_1))
        use_extension(request, VK_EXT_DESCRIPTOR_INDEXING_EXTENSION_NAME, VK_API_VERSION_1_2);
}

/* Without them, the check of races says that it leaves buffers and images out. */
static bool enable_long_atomics(Request *request) {
    VkStructureType core = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES;
    VkStructureType own = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_INT64_FEATURES;
    const char *name = VK_KHR_SHADER_ATOMIC_INT64_EXTENSION_NAME;
    const Device *device = request->device;
    VkPhysicalDeviceShaderAtomicInt64Features offered = {.sType = own};
    if (device->api_version >= VK_API_VERSION_1_2 || device_supports(device, name))
        device_query_features(device, &offered);
    /* Vulkan promises shaderInt64 with these. */
    if (!offered.shaderBufferInt64Atomics || !use_extension(request, name, VK_API_VERSION_1_2) ||
        !enable_basic(request, offsetof(VkPhysicalDeviceFeatures, shaderInt64)))
        return false;
    if (find(request, core))
        return switch_on(request, core,
                         offsetof(VkPhysicalDeviceVulkan12Features, shaderBufferInt64Atomics));
    if (find(request, own))
        return switch_on(
            request, own,
            offsetof(VkPhysicalDeviceShaderAtomicInt64Features, shaderBufferInt64Atomics));
    VkPhysicalDeviceShaderAtomicInt64Features added = {own, (void *)request->info->pNext,
                                                       .shaderBufferInt64Atomics = VK_TRUE};
    return (request->info->pNext = copy(request, &added, sizeof added));
}

static bool enable_subgroup_sizes(Request *request) {
    VkStructureType core = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES;
    VkStructureType own = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES;
    const Device *device = request->device;
    /* Both that version and that extension promise the feature. */
    if (!subgroup_size_can_change(device->instance, device->physical) ||
        !use_extension(request, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, VK_API_VERSION_1_3))
        return false;
    if (find(request, core))
        return switch_on(request, core,
                         offsetof(VkPhysicalDeviceVulkan13Features, subgroupSizeControl));
    if (find(request, own))
        return switch_on(
            request, own,
            offsetof(VkPhysicalDeviceSubgroupSizeControlFeatures, subgroupSizeControl));
    VkPhysicalDeviceSubgroupSizeControlFeatures added = {own, (void *)request->info->pNext,
                                                         .subgroupSizeControl = VK_TRUE};
    return (request->info->pNext = copy(request, &added, sizeof added));
}

/* Protected work may not write to the ring, and the host could not read a protected one. */
static bool has_protected_queue(const VkDeviceCreateInfo *info) {
    for (uint32_t index = 0; index < info->queueCreateInfoCount; index++)
        if (info->pQueueCreateInfos[index].flags & VK_DEVICE_QUEUE_CREATE_PROTECTED_BIT)
            return true;
    return false;
}

/* Lets the device's timestamps be put on the host's clock. */
static bool enable_calibration(Request *request) {
    const Device *device = request->device;
    const Commands *driver = &device->instance->dispatch.driver;
    const char *name = VK_KHR_CALIBRATED_TIMESTAMPS_EXTENSION_NAME;
    PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsKHR list_domains =
        driver->GetPhysicalDeviceCalibrateableTimeDomainsKHR;
    if (!device_supports(device, name)) {
        name = VK_EXT_CALIBRATED_TIMESTAMPS_EXTENSION_NAME;
        list_domains = driver->GetPhysicalDeviceCalibrateableTimeDomainsEXT;
    }
    VkTimeDomainKHR domains[16];
    uint32_t count = sizeof domains / sizeof *domains;
    if (!device_supports(device, name) || !list_domains ||
        list_domains(device->physical, &count, domains) < 0)
        return false;
    while (count--)
        if (domains[count] == VK_TIME_DOMAIN_DEVICE_KHR)
            return use_extension(request, name, 0);
    return false;
}

void features_enable(Device *device, Arena *arena, VkDeviceCreateInfo *info) {
    Request request = {
        device, arena, info, {info->ppEnabledExtensionNames, info->enabledExtensionCount}};
    const VkDeviceGroupDeviceCreateInfo *group =
        find(&request, VK_STRUCTURE_TYPE_DEVICE_GROUP_DEVICE_CREATE_INFO);
    bool is_protected = has_protected_queue(info);
    bool is_group = group && group->physicalDeviceCount > 1;
    device->work.can_time = !is_protected && !is_group;
    if (is_protected) {
        refuse(&request, PROBLEM_PROTECTED_QUEUE, 0);
    } else if (is_group) {
        refuse(&request, PROBLEM_DEVICE_GROUP, 0);
    } else if (extensions_contain(request.extensions,
                                  VK_EXT_BUFFER_DEVICE_ADDRESS_EXTENSION_NAME)) {
        refuse(&request, PROBLEM_EXT_BUFFER_ADDRESS, 0);
    } else if (!offers_addresses(&request)) {
        refuse(&request, PROBLEM_NO_BUFFER_ADDRESS, 0);
    } else if (enable_stores(&request) && enable_device_scope(&request) &&
               enable_addresses(&request)) {
        enable_sharing(&request);
        if (settings.lists_buffers)
            enable_non_uniform(&request);
        device->printing.has_long_atomics = settings.stamps && enable_long_atomics(&request);
        device->changes_subgroup_size = enable_subgroup_sizes(&request);
        device->printing.has_coherent_memory = enable_coherent_memory(&request);
        device->work.can_calibrate = settings.timing && enable_calibration(&request);
        info->ppEnabledExtensionNames = request.extensions.names;
        info->enabledExtensionCount = request.extensions.count;
    }
}

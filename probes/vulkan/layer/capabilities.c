#include "vulkan/layer/capabilities.h"

#include <stdio.h>

#include "vulkan/core/chain.h"

static VkPhysicalDeviceSubgroupProperties subgroup_properties(const Device *device) {
    VkPhysicalDeviceSubgroupProperties subgroups = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
    VkPhysicalDeviceProperties2 query = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                         .pNext = &subgroups};
    if (device->instance->has_queries2 && device->api_version >= VK_API_VERSION_1_1)
        device->instance->dispatch.driver.GetPhysicalDeviceProperties2(device->physical, &query);
    return subgroups;
}

static void send_capability(const Device *device, const char *name) {
    connection_send(MESSAGE_CAPABILITY, &(DeviceKey){device->dispatch.device_id}, sizeof(DeviceKey),
                    name, strlen(name));
}

void capabilities_report_atomics(const Device *device) {
    if (device->printing.has_long_atomics)
        send_capability(device, LONG_ATOMICS);
}

void capabilities_report_ballots(const Device *device) {
    /* The stages have the names of wire/ring.py, and the order of their bits in Vulkan. */
    static const char *const names[] = {
        "ballots in vertex",
        "ballots in tessellation control",
        "ballots in tessellation evaluation",
        "ballots in geometry",
        "ballots in fragment",
        "ballots in compute",
        "ballots in task",
        "ballots in mesh",
        "ballots in ray generation",
        "ballots in any hit",
        "ballots in closest hit",
        "ballots in miss",
        "ballots in intersection",
        "ballots in callable",
    };
    VkPhysicalDeviceSubgroupProperties subgroups = subgroup_properties(device);
    if (!(subgroups.supportedOperations & VK_SUBGROUP_FEATURE_BALLOT_BIT))
        return;
    for (size_t bit = 0; bit < sizeof names / sizeof *names; bit++)
        if (subgroups.supportedStages >> bit & 1)
            send_capability(device, names[bit]);
}

static bool has_feature(const VkDeviceCreateInfo *info, const Enabler *enabler) {
    const VkPhysicalDeviceFeatures2 *outer =
        chain_find(info->pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2);
    const void *basic = outer ? &outer->features : info->pEnabledFeatures;
    const char *features = enabler->is_basic ? basic : chain_find(info->pNext, enabler->structure);
    return features && *(const VkBool32 *)(features + enabler->offset);
}

static void send_limit(const Device *device, const char *name, int64_t value) {
    connection_send(MESSAGE_LIMIT, &(DeviceLimit){device->dispatch.device_id, value},
                    sizeof(DeviceLimit), name, strlen(name));
}

#define SEND_LIMIT(device, limits, name) send_limit(device, #name, (limits).name)
#define SEND_AXES(device, limits, name)                                                            \
    (SEND_LIMIT(device, limits, name[0]), SEND_LIMIT(device, limits, name[1]),                     \
     SEND_LIMIT(device, limits, name[2]))

/* These are the limits that spirv/analysis/demands.py names. */
static void report_limits(const Device *device, Extensions extensions) {
    const Commands *driver = &device->instance->dispatch.driver;
    VkPhysicalDeviceProperties properties;
    driver->GetPhysicalDeviceProperties(device->physical, &properties);
    SEND_LIMIT(device, properties.limits, maxComputeSharedMemorySize);
    SEND_LIMIT(device, properties.limits, maxComputeWorkGroupInvocations);
    SEND_AXES(device, properties.limits, maxComputeWorkGroupSize);
    SEND_LIMIT(device, properties.limits, maxGeometryShaderInvocations);
    SEND_LIMIT(device, properties.limits, maxGeometryOutputVertices);
    SEND_LIMIT(device, properties.limits, maxGeometryTotalOutputComponents);
    SEND_LIMIT(device, properties.limits, maxClipDistances);
    SEND_LIMIT(device, properties.limits, maxCullDistances);
    SEND_LIMIT(device, properties.limits, maxCombinedClipAndCullDistances);
    SEND_LIMIT(device, properties.limits, minTexelOffset);
    SEND_LIMIT(device, properties.limits, maxTexelOffset);
    SEND_LIMIT(device, properties.limits, minTexelGatherOffset);
    SEND_LIMIT(device, properties.limits, maxTexelGatherOffset);
    if (!device->instance->has_queries2 || !extensions_contain(extensions, "VK_EXT_mesh_shader"))
        return;
    VkPhysicalDeviceMeshShaderPropertiesEXT mesh = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MESH_SHADER_PROPERTIES_EXT};
    VkPhysicalDeviceProperties2 query = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                         .pNext = &mesh};
    driver->GetPhysicalDeviceProperties2(device->physical, &query);
    SEND_LIMIT(device, mesh, maxTaskWorkGroupInvocations);
    SEND_AXES(device, mesh, maxTaskWorkGroupSize);
    SEND_LIMIT(device, mesh, maxMeshWorkGroupInvocations);
    SEND_AXES(device, mesh, maxMeshWorkGroupSize);
    SEND_LIMIT(device, mesh, maxTaskSharedMemorySize);
    SEND_LIMIT(device, mesh, maxTaskPayloadAndSharedMemorySize);
    SEND_LIMIT(device, mesh, maxMeshSharedMemorySize);
    SEND_LIMIT(device, mesh, maxMeshPayloadAndSharedMemorySize);
    SEND_LIMIT(device, mesh, maxMeshOutputVertices);
    SEND_LIMIT(device, mesh, maxMeshOutputPrimitives);
    SEND_LIMIT(device, mesh, maxMeshOutputMemorySize);
    SEND_LIMIT(device, mesh, maxMeshPayloadAndOutputMemorySize);
}

/* passes/checks/bounds/alignment.py reads this name, and needs to know of no more than 16 bytes. */
static void report_binding_alignment(const Device *device) {
    VkPhysicalDeviceProperties properties;
    device->instance->dispatch.driver.GetPhysicalDeviceProperties(device->physical, &properties);
    VkDeviceSize alignment = properties.limits.minStorageBufferOffsetAlignment;
    char name[32];
    snprintf(name, sizeof name, "bindings aligned to %d", alignment < 16 ? (int)alignment : 16);
    send_capability(device, name);
}

void capabilities_report(const Device *device, const VkDeviceCreateInfo *info) {
    Extensions extensions = {info->ppEnabledExtensionNames, info->enabledExtensionCount};
    if (settings.replaces || settings.lists_buffers)
        report_limits(device, extensions);
    report_binding_alignment(device);
    VkSubgroupFeatureFlags operations = subgroup_properties(device).supportedOperations;
    for (const Enabler *each = enablers; each->name; each++) {
        bool is_enabled;
        if (each->version)
            is_enabled =
                each->version == VK_API_VERSION_1_0 || device->api_version >= each->version;
        else if (each->extension)
            is_enabled = extensions_contain(extensions, each->extension);
        else if (each->subgroup_operation)
            is_enabled = operations & each->subgroup_operation;
        else
            is_enabled = has_feature(info, each);
        if (is_enabled)
            send_capability(device, each->name);
    }
}

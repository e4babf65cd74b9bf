#include "vulkan/core/device.h"

bool device_supports(const Device *device, const char *extension) {
    for (uint32_t index = 0; index < device->supported_count; index++)
        if (!strcmp(device->supported[index].extensionName, extension))
            return true;
    return false;
}

bool device_runs_shaders_on(const Device *device, uint32_t family) {
    return device->family_properties[family].queueFlags &
           (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT);
}

uint32_t device_bank_of(const Device *device, uint32_t family) {
    bool draws = device->family_properties[family].queueFlags & VK_QUEUE_GRAPHICS_BIT;
    return device->has_second_bank && !draws;
}

void device_query_features(const Device *device, void *features) {
    VkPhysicalDeviceFeatures2 query = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                       .pNext = features};
    device->instance->dispatch.driver.GetPhysicalDeviceFeatures2(device->physical, &query);
}

/* Makes and destroys a device, with all that the layer keeps for it. */
#pragma once

#include "vulkan/core/device.h"

VkResult device_create(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                       const VkAllocationCallbacks *allocator, VkDevice *handle);
void device_destroy(VkDevice handle, const VkAllocationCallbacks *allocator);

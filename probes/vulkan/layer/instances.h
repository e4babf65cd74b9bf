/* Makes and destroys an instance. */
#pragma once

#include "vulkan/core/instance.h"

VkResult instance_create(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator,
                         VkInstance *handle);
void instance_destroy(VkInstance handle, const VkAllocationCallbacks *allocator);

/* --subgroup-size, on a device that lets a pipeline choose. The program is told that size too. */
#pragma once

#include "vulkan/core/device.h"

/* What the driver says of itself. 0 in Vulkan 1.0. */
uint32_t subgroup_size_usual(const Instance *instance, VkPhysicalDevice physical);
/* Whether its compute shaders can have the size that the user wants, which is not its usual one. */
bool subgroup_size_can_change(const Instance *instance, VkPhysicalDevice physical);

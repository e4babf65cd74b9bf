/* Command buffers that the layer allocates for itself. */
#pragma once

#include "vulkan/core/device.h"

/* These return a null handle if memory runs out. */
VkCommandPool own_commands_create_pool(const Device *device, uint32_t family,
                                       VkCommandPoolCreateFlags flags);
VkCommandBuffer own_commands_allocate(const Device *device, VkCommandPool pool);
/* False if that fails, or if `commands` is null. */
bool own_commands_begin(const Device *device, VkCommandBuffer commands,
                        VkCommandBufferUsageFlags usage);

/* What a buffer or an image is, where a `pNext` chain has a say in that. */
#pragma once

#include "vulkan/core/dispatch.h"

VkBufferUsageFlags2 buffer_usage(const VkBufferCreateInfo *info);

/* Whether a shader may use it, and it could be made the source of transfers if it is not one. */
bool image_may_be_copied(const VkImageCreateInfo *info);

/* How much memory the bind takes: that of the image, or of the plane that it names. */
VkDeviceSize image_bind_size(const Commands *next, VkDevice device,
                             const VkBindImageMemoryInfo *bind);

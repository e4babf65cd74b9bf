/* Forwards where each binding of a set lies in a descriptor buffer. The program need not ask. */
#pragma once

#include "vulkan/core/device.h"

/* After the layout itself has been forwarded. */
void forward_binding_offsets(Device *device, const VkDescriptorSetLayoutCreateInfo *info,
                             VkDescriptorSetLayout layout);

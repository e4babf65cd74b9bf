/* Barriers on the layer's own buffers. One on all memory would hide the program's missing ones. */
#pragma once

#include "vulkan/core/device.h"

typedef struct {
    VkPipelineStageFlags stages;
    VkAccessFlags access;
} Scope;

#define TRANSFER_WRITES ((Scope){VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_WRITE_BIT})

void barrier_on_buffer(const Device *device, VkCommandBuffer commands, VkBuffer buffer,
                       Scope earlier, Scope later);

/* A buffer that a batch fills by transfers, for the host to read once the batch says it is done. */
#pragma once

#include "vulkan/core/device.h"

/* What the batch writes begins here, after the word that says that it is done. */
#define READBACK_START sizeof(uint64_t)

typedef struct {
    VkBuffer buffer;
    VkDeviceMemory memory;
    uint64_t *words;
    VkDeviceSize capacity;
} Readback;

/* Makes room for `size` bytes after the start. The device must not be using it. */
bool readback_reserve(Readback *readback, const Device *device, VkDeviceSize size);
/* Record this after the last transfer. */
void readback_end(Readback *readback, const Device *device, VkCommandBuffer commands);
/* What the batch wrote, or NULL if it is not done. */
const void *readback_contents(const Readback *readback);
void readback_deinit(Readback *readback, const Device *device);

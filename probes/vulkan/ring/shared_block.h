/* A buffer that shaders reach by address, and a descriptor through which the collector reads it. */
#pragma once

#include "vulkan/core/device.h"

/* Which side should have the memory near it. */
typedef enum { NEAR_HOST, NEAR_DEVICE } Placement;

typedef struct {
    VkBuffer buffer;
    VkDeviceMemory memory;
    VkDeviceAddress address;
    size_t size; /* 0 if there is no block */
    VkMemoryType type;
    /* What the collector maps, and what the device writes to. They differ only for SHARING_COPY. */
    char *shared, *on_device;
    int descriptor; /* for the owner of a block to close */
} SharedBlock;

/* The memory type that such a block will most likely get, or NULL if the device has none. */
const VkMemoryType *shared_block_likely_type(const Device *device, Placement placement);
/* The block starts as zeros. `size` is a multiple of MAPPING_UNIT. A failure leaves no block. */
VkResult shared_block_init(SharedBlock *block, Device *device, Sharing sharing, Placement placement,
                           size_t size);
/* The same, but only this process maps it, at `on_device`, and it does not start as zeros. */
VkResult shared_block_init_private(SharedBlock *block, Device *device, Placement placement,
                                   size_t size);
void shared_block_deinit(SharedBlock *block, const Device *device);

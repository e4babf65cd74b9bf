/* A buffer that shaders reach by address: either with a descriptor through which the collector
 * reads it, or in the device's own memory. */
#pragma once

#include "vulkan/core/device.h"

typedef struct {
    VkBuffer buffer;
    VkDeviceMemory memory;
    VkDeviceAddress address;
    size_t size; /* 0 if there is no block */
    VkMemoryType type;
    uint32_t type_index;
    /* What the collector maps, and what the device writes to. They differ only for SHARING_COPY. */
    char *shared, *on_device;
    int descriptor; /* for the owner of a block to close */
} SharedBlock;

/* The memory type that a shared block will most likely get, or NULL if the device has none. */
const VkMemoryType *shared_block_likely_type(const Device *device);
/* The block starts as zeros. `size` is a multiple of MAPPING_UNIT. A failure leaves no block. */
VkResult shared_block_init(SharedBlock *block, Device *device, Sharing sharing, size_t size);

/* Whether atomics are sure to work there, and without crossing a bus. */
bool shared_block_takes_atomics(const SharedBlock *block);
/* Makes one that does, which the collector cannot read, and which does not start as zeros.
 *
 * The part of its memory that a card lets the host map may be small, and the program needs it too.
 * The block lies there if it takes at most one part in `divisor`. Else `on_device` may be NULL. */
VkResult shared_block_init_local(SharedBlock *block, Device *device, size_t size, uint32_t divisor);
/* Makes one that starts as zeros, and that the probe can write but the collector cannot read. */
VkResult shared_block_init_mapped(SharedBlock *block, Device *device, size_t size);

/* Logs its memory type. */
void shared_block_log(const SharedBlock *block, const Device *device, const char *contents);
void shared_block_deinit(SharedBlock *block, const Device *device);

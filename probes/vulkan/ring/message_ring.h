/* A device's ring: memory that shaders reach by address, and that the collector can read.
 *
 * Traps need little room, so their ring is small. The first shader with a printf gets a larger one,
 * as do all after it. Earlier shaders hold the address of the older ring, which therefore stays. */
#pragma once

#include "common/ring.h"
#include "vulkan/ring/shared_block.h"

typedef struct MessageRing {
    /* Unless the counters have a block of their own, they lie at the start of that of the slots. */
    SharedBlock counters, slots;
    VkBuffer counters_buffer;
    uint32_t most_sites;
    /* What the collector maps. The device writes to it too, unless there is a mirror. */
    Ring shared;
    struct Mirror *mirror;
    /* With --sync, the head when the collector last confirmed that it had written everything. */
    _Atomic uint32_t flushed;
    struct MessageRing *older;
} MessageRing;

/* Makes the ring if there is none and it can, before any shader needs it. */
void message_ring_prepare(Device *device);
/* Makes the ring if there is none, or says why it cannot. Hold `device->printing.lock`. */
MessageRing *message_ring_require(Device *device, bool has_printf);
/* The newest. NULL if there is none, or if it is of the process that this one was forked from. */
MessageRing *message_ring_of(const Device *device);
VkDeviceSize message_ring_bytes_in(const Device *device, uint32_t heap);
void message_ring_destroy(Device *device);

/* A device's ring: memory that shaders reach by address, and that the collector can read.
 *
 * Traps need little room, so their ring is small. The first shader with a printf gets a larger one,
 * as do all after it. Earlier shaders hold the address of the older ring, which therefore stays.
 *
 * One block is shared with the collector: the counters, and then the slots. Where that block is no
 * place for atomics, the counters are there twice. Shaders then count in the device's own memory,
 * and read the launch words there. commands/closings.h brings the counts back. */
#pragma once

#include "common/ring.h"
#include "vulkan/ring/shared_block.h"

#define MOST_RINGS 2

typedef struct MessageRing {
    uint32_t index; /* how many are older */
    SharedBlock block;
    /* The counters of `block`, as the device sees them. */
    Counters *host_counters;
    /* The counters in the device's own memory, if there are any. */
    SharedBlock local;
    /* What those start with, before the sites. It is kept for as long as it may be uploaded. */
    _Alignas(Counters) char first_counters[offsetof(Counters, sites)];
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
/* As `uploads_submit`, which it calls. */
VkResult message_ring_upload(Device *device, VkQueue queue, uint32_t family);
VkDeviceSize message_ring_bytes_in(const Device *device, uint32_t heap);
void message_ring_destroy(Device *device);

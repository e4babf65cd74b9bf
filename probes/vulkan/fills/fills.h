/* Fills new memory with UNWRITTEN_WORD, by which shaders know what nothing has written.
 *
 * Shaders read the pattern as zero, but nothing else does. So it is kept out of images, and out of
 * buffers that may hold indirect arguments, indexes, vertices or texels. */
#pragma once

#include "vulkan/core/device.h"

typedef struct {
    VkDeviceSize start, end;
} Range;

/* A live buffer that holds the pattern, in memory that can be mapped. */
typedef struct {
    uint64_t handle;
    Range range;
    uint64_t earlier_submits;
} BoundBuffer;

/* An allocation that is to get the pattern. */
typedef struct {
    uint64_t handle;
    VkDeviceSize size;
    uint32_t type;
    bool is_mappable, is_dedicated;
    bool is_missed;          /* it could not get it, which is a gap once a shader may read it */
    VkDeviceSize host_bytes; /* what it counts against the budget for fills of the host's memory */
    /* The program's own mapping, since there can be no second one. */
    char *mapping;
    Range mapped;
    LIST(BoundBuffer) buffers;
    /* Of memory that cannot be mapped: all that was ever bound, and so may hold data. */
    LIST(Range) used;
} FilledMemory;

/* A buffer that is to be filled before the next submit. */
typedef struct {
    VkBuffer buffer;
    bool takes_transfers;
    const FilledMemory *allocation;
    Range range;
} Fill;

typedef struct Fills {
    Table buffers, queues;
    _Atomic bool has_missed;
    /* Guards the rest, and is held while fills run, so that no queue overtakes them. */
    pthread_mutex_t lock;
    Table allocations;
    LIST(Fill) due;
    uint64_t submits;
    VkFence late_fence; /* of a queue that did not drain in time */
} Fills;

static inline bool ranges_overlap(Range left, Range right) {
    return left.start < right.end && right.start < left.end;
}

/* NULL if nothing is filled on this device. */
Fills *fills_create(const Device *device);
/* The device must be idle. */
void fills_destroy(Device *device);
/* Hold the lock. The memory gets no more fills, and is no gap. */
void fills_forget(const Device *device, VkDeviceMemory memory);
/* Tells the collector of memory that stays as it is, which is a gap. */
void fills_report_missed(const Device *device, VkDeviceSize size);

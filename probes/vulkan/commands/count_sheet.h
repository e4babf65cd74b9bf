/* One queue's copy of the counters that lie in the device's own memory.
 *
 * Each queue copies to a sheet of its own, so no two copies race. The host merges the sheets into
 * the counters that the collector reads. */
#pragma once

#include "vulkan/commands/readback.h"
#include "vulkan/ring/message_ring.h"

typedef struct {
    MessageRing *newest; /* it has room for this ring and those before it */
    uint32_t sites;
    Readback readback;
} CountSheet;

/* What a queue's sheets held when they were last merged, for each ring. Start with zeros. */
typedef struct {
    Counters *of_ring[MOST_RINGS];
} SeenCounts;

bool count_sheet_init(CountSheet *sheet, const Device *device, MessageRing *newest, uint32_t sites,
                      SeenCounts *seen);
/* Record this first in a command buffer. */
void count_sheet_copy(const CountSheet *sheet, const Device *device, VkCommandBuffer commands);
/* A later copy may be running meanwhile. Hold `device->work.lock`. */
void count_sheet_merge(const CountSheet *sheet, SeenCounts *seen);
void count_sheet_deinit(CountSheet *sheet, const Device *device);
void seen_counts_deinit(SeenCounts *seen);

/* Timestamps around each launch, in query pools of the layer's own. */
#pragma once

#include "vulkan/commands/recordings.h"

/* 0 if launches on that queue family are not timed. */
uint32_t stopwatch_bits(const Device *device, uint32_t family);

/* False if this launch goes untimed. Otherwise call `stopwatch_stop` after it. */
bool stopwatch_start(Recording *recording);
void stopwatch_stop(const Recording *recording);

void stopwatches_absorb(Recording *outer, const Recording *inner);
void stopwatches_release(Recording *recording);
void stopwatches_deinit(Device *device);

/* In the layer's own command buffers, before and after the recording. The copy puts 64-bit values
 * at `offset`, in the order of the stopwatches, and returns where they end. */
void stopwatches_reset(const Recording *recording, VkCommandBuffer commands);
VkDeviceSize stopwatches_copy(const Recording *recording, VkCommandBuffer commands, VkBuffer target,
                              VkDeviceSize offset);

/* A stopwatch's values are the first view's start and end, then the other views' starts, then
 * their ends. Each of those others is followed by whether it was available. */
uint32_t stopwatch_values(uint32_t views);
uint64_t stopwatch_ticks(const uint64_t *values, uint32_t views, uint64_t mask);

/* The command buffer that closes each batch whose shaders may have written to a ring.
 *
 * A fence alone does not make a shader's writes visible to the host, so it has a barrier that does.
 * Where the counters lie in the device's own memory it also copies them out, and then writes its
 * own number to a word of its queue. That tells the host how far the queue has come, with no fence.
 * Each is recorded once and submitted again and again, so a small submit costs little more. */
#pragma once

#include "vulkan/core/device.h"

bool closings_are_needed(const Device *device);
/* The one for the queue's next batch, where they are needed. NULL if memory runs out. */
VkCommandBuffer closings_take(Device *device, VkQueue queue, uint32_t family);
/* Passes the counts of all batches that have finished on to the collector. */
void closings_collect(Device *device);
void closings_deinit(Device *device);

/* The layer's own command buffers, which go before and after the program's in a batch.
 *
 * A command buffer can be submitted many times, so what differs from one submit to the next is
 * done here: telling shaders their launch numbers, and resetting and saving timestamps and digests.
 */
#pragma once

#include "vulkan/commands/groups.h"

typedef struct Brackets Brackets;

/* Sets `added[i]` to what must run before command buffer `i`, if anything must, and `added[count]`
 * to what must run last. Returns NULL if there is nothing to add. */
Brackets *brackets_make(Device *device, const Batch *batch, VkCommandBuffer *added);
bool brackets_are_timed(const Brackets *brackets);
/* Call it while the program's submit still holds the queue. */
void brackets_submitted(Device *device, VkQueue queue, Brackets *brackets, VkResult result);

/* Reports the times, digests and counts of all batches that have finished. */
void brackets_collect(Device *device);
void brackets_deinit(Device *device);

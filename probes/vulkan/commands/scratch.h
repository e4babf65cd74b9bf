/* The blocks of footprints and of stamps that gpusonde/wire/device_memory.py describes.
 *
 * Each bank has one of each. A batch that needs a larger one replaces it, and the old one lasts for
 * as long as batches use it. */
#pragma once

#include "vulkan/commands/groups.h"
#include "vulkan/commands/readback.h"

/* What one batch has of them. */
typedef struct {
    struct ScratchBlock *footprints, *stamps;
    VkDeviceSize footprint_bytes, cleared_stamp_bytes;
    Readback readback;
    uint64_t first_launch;
    bool is_awaited;
} ScratchUse;

uint32_t scratch_most_stamp_bytes(Device *device);

/* Call these in this order. The first puts the blocks' addresses into the batch's table. */
void scratch_take(ScratchUse *use, Device *device, const Batch *batch);
void scratch_clear(const ScratchUse *use, const Device *device, VkCommandBuffer commands);
void scratch_end(ScratchUse *use, const Device *device, uint64_t first_launch,
                 VkCommandBuffer commands);

/* Hold `device->work.lock` for these three. */
/* Sends the footprints, once, if the device has copied them. */
void scratch_report(ScratchUse *use, const Device *device);
/* The device must have finished the batch. */
void scratch_release(ScratchUse *use, const Device *device);
/* Lets go of the blocks of the banks. Returns whether there were any. */
bool scratch_give_up(Device *device);

void scratch_use_deinit(ScratchUse *use, const Device *device);
void scratch_deinit(Device *device);

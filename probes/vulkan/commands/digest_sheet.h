/* The digests of one batch. gpusonde/wire/digests.py has the layout of a slot.
 *
 * Shaders add to slots in the workspace. Those are cleared before each command buffer, and copied
 * after it to memory that the host can read. */
#pragma once

#include "vulkan/commands/readback.h"

typedef struct {
    Readback readback;
    VkBuffer workspace;
    VkDeviceSize offset; /* there, of the slots of the queue family's bank */
    uint32_t per_launch; /* the most targets that any shader had when the batch began */
    VkDeviceSize used;
    uint64_t first_launch;
    bool is_awaited;
} DigestSheet;

/* Call these in this order. With no room, the slots are 0, and shaders count their digests as lost.
 */
void digest_sheet_begin(DigestSheet *sheet, Device *device, uint32_t family);
uint32_t digest_sheet_slots(const DigestSheet *sheet, uint32_t launches);
void digest_sheet_reserve(DigestSheet *sheet, const Device *device, uint64_t all_slots);
void digest_sheet_clear(const DigestSheet *sheet, const Device *device, uint32_t slots,
                        VkCommandBuffer commands);
void digest_sheet_copy(DigestSheet *sheet, const Device *device, uint32_t slots,
                       VkCommandBuffer commands);
void digest_sheet_end(DigestSheet *sheet, const Device *device, uint64_t first_launch,
                      VkCommandBuffer commands);

/* Sends the slots that are in use, once, if the device has copied them. Hold `device->work.lock`.
 */
void digest_sheet_report(DigestSheet *sheet, const Device *device);
void digest_sheet_deinit(DigestSheet *sheet, const Device *device);

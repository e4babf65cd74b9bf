#include "vulkan/commands/digest_sheet.h"

#include "vulkan/ring/workspace.h"

#define SHADER_ACCESS (VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT)
#define TRANSFER_ACCESS (VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT)
/* A hash table needs free slots, and a draw has several shaders. */
#define SLOTS_PER_TARGET 3

void digest_sheet_begin(DigestSheet *sheet, Device *device, uint32_t family) {
    sheet->offset = workspace_sheet_offset(device_bank_of(device, family));
    uint32_t targets = device->work.most_targets;
    sheet->workspace = targets ? workspace_buffer(device) : VK_NULL_HANDLE;
    sheet->per_launch = sheet->workspace ? targets : 0;
    sheet->used = 0;
}

uint32_t digest_sheet_slots(const DigestSheet *sheet, uint32_t launches) {
    uint64_t slots = (uint64_t)launches * sheet->per_launch * SLOTS_PER_TARGET;
    if (!slots)
        return 0;
    return slots + MOST_PROBES < MOST_DIGEST_SLOTS ? slots + MOST_PROBES : MOST_DIGEST_SLOTS;
}

void digest_sheet_reserve(DigestSheet *sheet, const Device *device, uint64_t all_slots) {
    sheet->is_awaited =
        all_slots && readback_reserve(&sheet->readback, device, all_slots * sizeof(DigestSlot));
    if (!sheet->is_awaited)
        sheet->per_launch = 0;
}

static void order(const DigestSheet *sheet, const Device *device, VkCommandBuffer commands) {
    VkBufferMemoryBarrier barrier = {VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
                                     .srcAccessMask = SHADER_ACCESS | TRANSFER_ACCESS,
                                     .dstAccessMask = SHADER_ACCESS | TRANSFER_ACCESS,
                                     .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                     .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                     .buffer = sheet->workspace,
                                     .offset = sheet->offset,
                                     .size = MOST_DIGEST_SLOTS * sizeof(DigestSlot)};
    const VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    device->dispatch.driver.CmdPipelineBarrier(commands, all, all, 0, 0, NULL, 1, &barrier, 0,
                                               NULL);
}

void digest_sheet_clear(const DigestSheet *sheet, const Device *device, uint32_t slots,
                        VkCommandBuffer commands) {
    if (!slots)
        return;
    order(sheet, device, commands);
    device->dispatch.driver.CmdFillBuffer(commands, sheet->workspace, sheet->offset,
                                          slots * sizeof(DigestSlot), 0);
    order(sheet, device, commands);
}

void digest_sheet_copy(DigestSheet *sheet, const Device *device, uint32_t slots,
                       VkCommandBuffer commands) {
    if (!slots)
        return;
    VkBufferCopy region = {sheet->offset, READBACK_START + sheet->used, slots * sizeof(DigestSlot)};
    order(sheet, device, commands);
    device->dispatch.driver.CmdCopyBuffer(commands, sheet->workspace, sheet->readback.buffer, 1,
                                          &region);
    sheet->used += region.size;
}

void digest_sheet_end(DigestSheet *sheet, const Device *device, uint64_t first_launch,
                      VkCommandBuffer commands) {
    if (!sheet->is_awaited)
        return;
    sheet->first_launch = first_launch;
    readback_end(&sheet->readback, device, commands);
    emit_digests_awaited(device->dispatch.device_id, first_launch);
}

void digest_sheet_report(DigestSheet *sheet, const Device *device) {
    const DigestSlot *slots = sheet->is_awaited ? readback_contents(&sheet->readback) : NULL;
    if (!slots)
        return;
    sheet->is_awaited = false;
    uint32_t id = device->dispatch.device_id;
    for (size_t index = 0; index < sheet->used / sizeof *slots; index++)
        if (slots[index].site_plus_one)
            emit_digest(id, sheet->first_launch, &slots[index], sizeof *slots);
    emit_digests_sent(id, sheet->first_launch);
}

void digest_sheet_deinit(DigestSheet *sheet, const Device *device) {
    readback_deinit(&sheet->readback, device);
}

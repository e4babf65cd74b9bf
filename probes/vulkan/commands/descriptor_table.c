#include "vulkan/commands/descriptor_table.h"

#include "vulkan/commands/groups.h"
#include "vulkan/ring/workspace.h"

/* Vulkan's limit for one vkCmdUpdateBuffer. */
#define MOST_UPDATE_BYTES 65536

/* Returns how many it wrote. */
static uint32_t find_shared_numbers(const Batch *batch, SharedNumber *shared) {
    uint32_t count = 0;
    for (Group group = group_first(batch); group.start < batch->count;
         group = group_next(batch, group)) {
        const Recording *numbered = group_numbered_recording(batch, group);
        uint32_t first = group.first_launch - batch->first_launch;
        if (!numbered)
            shared[count++] = (SharedNumber){first, first + group.launches};
        for (uint32_t index = 0; numbered && index < numbered->passes.count; index++) {
            PassSpan pass = numbered->passes.items[index];
            shared[count++] = (SharedNumber){first + pass.first, first + pass.end};
        }
    }
    return count;
}

void descriptor_table_ask(Device *device, Batch *batch, bool is_held_back) {
    size_t most = batch->count;
    for (uint32_t index = 0; index < batch->count; index++)
        most += batch->recordings[index] ? batch->recordings[index]->passes.count : 0;
    TableRequest *request = malloc(sizeof *request + most * sizeof(SharedNumber));
    if (!request)
        return connection_report(PROBLEM_OUT_OF_MEMORY, device->dispatch.device_id, 0);
    *request =
        (TableRequest){device->dispatch.device_id, device->turns.has_skipped_a_turn, is_held_back};
    uint32_t count = find_shared_numbers(batch, (SharedNumber *)(request + 1));
    batch->table =
        connection_ask(MESSAGE_DESCRIPTOR_TABLE, request,
                       sizeof *request + count * sizeof(SharedNumber), &batch->table_size);
    free(request);
}

uint32_t descriptor_table_start(const Device *device, const Batch *batch) {
    if (!batch->table || !batch->banks || !device->checking.memory)
        return 0;
    /* No other queue uses one of the batch's banks meanwhile, so the table of any of them serves.
     */
    return workspace_table_offset(device, __builtin_ctz(batch->banks)) / WORD_BYTES;
}

static void order(const Device *device, VkCommandBuffer commands, VkBuffer workspace,
                  VkDeviceSize start) {
    const VkAccessFlags access = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
    const VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    VkBufferMemoryBarrier barrier = {VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
                                     .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                                     .dstAccessMask = access,
                                     .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                     .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                     .buffer = workspace,
                                     .offset = start,
                                     .size = TABLE_WORDS * WORD_BYTES};
    device->dispatch.driver.CmdPipelineBarrier(commands, all, all, 0, 0, NULL, 1, &barrier, 0,
                                               NULL);
}

void descriptor_table_write(Device *device, const Batch *batch, VkCommandBuffer commands) {
    VkDeviceSize start = (VkDeviceSize)descriptor_table_start(device, batch) * WORD_BYTES;
    if (!start)
        return;
    VkBuffer workspace = workspace_buffer(device);
    order(device, commands, workspace, start);
    for (size_t done = 0; done < batch->table_size; done += MOST_UPDATE_BYTES) {
        size_t rest = batch->table_size - done;
        device->dispatch.driver.CmdUpdateBuffer(commands, workspace, start + done,
                                                rest < MOST_UPDATE_BYTES ? rest : MOST_UPDATE_BYTES,
                                                batch->table + done);
    }
    order(device, commands, workspace, start);
}

#include "vulkan/commands/snapshot_copies.h"

#define ALL VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
#define ANY_ACCESS (VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT)
#define COPIED VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL

static void order_all(const Commands *driver, VkCommandBuffer commands) {
    VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_MEMORY_WRITE_BIT,
                               ANY_ACCESS | VK_ACCESS_HOST_READ_BIT};
    driver->CmdPipelineBarrier(commands, ALL, ALL | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0,
                               NULL, 0, NULL);
}

static void change_layouts(const Commands *driver, VkCommandBuffer commands,
                           const SnapshotPlan *plan, bool is_back) {
    const SnapshotTransition *transitions = plan_transitions(plan);
    for (const SnapshotTransition *each = transitions; each < transitions + plan->transitions;
         each++) {
        VkImageMemoryBarrier barrier = {
            VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
            .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
            .dstAccessMask = ANY_ACCESS,
            .oldLayout = is_back ? COPIED : each->layout,
            .newLayout = is_back ? each->layout : COPIED,
            .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
            .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
            .image = (VkImage)each->image,
            .subresourceRange = {each->aspects, each->level, 1, each->layer, each->layers}};
        driver->CmdPipelineBarrier(commands, ALL, ALL, 0, 0, NULL, 0, NULL, 1, &barrier);
    }
}

static void copy(const Commands *driver, VkCommandBuffer commands, const SnapshotCopy *each,
                 VkBuffer target) {
    if (!each->aspect) {
        VkBufferCopy region = {each->source_offset, each->target_offset, each->size};
        return driver->CmdCopyBuffer(commands, (VkBuffer)each->source, target, 1, &region);
    }
    VkBufferImageCopy region = {
        each->target_offset,
        .imageSubresource = {each->aspect, each->level, each->layer, each->layers},
        .imageExtent = {each->width, each->height, each->depth}};
    driver->CmdCopyImageToBuffer(commands, (VkImage)each->source,
                                 each->is_general ? VK_IMAGE_LAYOUT_GENERAL : COPIED, target, 1,
                                 &region);
}

void snapshot_record(const Snapshot *snapshot, const Recording *recording, SnapshotStage stage) {
    const Commands *driver = &recording->device->dispatch.driver;
    VkCommandBuffer commands = (VkCommandBuffer)(uintptr_t)recording->handle;
    const SnapshotPlan *plan = snapshot->plan;
    VkBuffer target = snapshot->block.buffer;
    /* What a shader writes has the general layout, so only inputs need another. */
    bool is_before = stage == SNAPSHOT_HAS_INPUTS;
    /* lavapipe 22.3 skips a barrier that begins a command buffer. */
    if (is_before)
        driver->CmdFillBuffer(commands, target, offsetof(SnapshotWords, spare), WORD_BYTES, 0);
    order_all(driver, commands);
    if (is_before)
        change_layouts(driver, commands, plan, false);
    for (uint32_t index = 0; index < plan->copies; index++)
        if (plan_copies(plan)[index].stage == stage)
            copy(driver, commands, &plan_copies(plan)[index], target);
    if (is_before)
        change_layouts(driver, commands, plan, true);
    order_all(driver, commands);
    driver->CmdFillBuffer(commands, target, offsetof(SnapshotWords, stage), WORD_BYTES, stage);
    order_all(driver, commands);
}

#include "vulkan/dispatch_ids.h"

#include "vulkan/message_ring.h"

static void order(const Commands *driver, VkCommandBuffer commands, VkBuffer ring,
                  VkPipelineStageFlags earlier, VkAccessFlags written, VkPipelineStageFlags later,
                  VkAccessFlags used) {
    VkBufferMemoryBarrier barrier = {VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
                                     .srcAccessMask = written,
                                     .dstAccessMask = used,
                                     .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                     .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                     .buffer = ring,
                                     .offset = offsetof(Counters, dispatch),
                                     .size = WORD_BYTES};
    driver->CmdPipelineBarrier(commands, earlier, later, 0, 0, NULL, 1, &barrier, 0, NULL);
}

uint32_t dispatch_ids_record(VkCommandBuffer commands) {
    static _Atomic uint32_t last_id;
    if (!settings.dispatch_ids)
        return 0;
    const Device *device = device_of(commands);
    const MessageRing *ring = message_ring_of(device);
    if (!ring)
        return 0;
    const Commands *driver = &device->dispatch.driver;
    const VkPipelineStageFlags compute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
    const VkPipelineStageFlags transfer = VK_PIPELINE_STAGE_TRANSFER_BIT;
    const VkAccessFlags fill = VK_ACCESS_TRANSFER_WRITE_BIT;
    uint32_t id = ++last_id;
    order(driver, commands, ring->buffer, compute | transfer, fill, transfer, fill);
    driver->CmdFillBuffer(commands, ring->buffer, offsetof(Counters, dispatch), WORD_BYTES, id);
    order(driver, commands, ring->buffer, transfer, fill, compute, VK_ACCESS_SHADER_READ_BIT);
    return id;
}

#include "vulkan/core/barrier.h"

void barrier_on_buffer(const Device *device, VkCommandBuffer commands, VkBuffer buffer,
                       Scope earlier, Scope later) {
    VkBufferMemoryBarrier barrier = {VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
                                     .srcAccessMask = earlier.access,
                                     .dstAccessMask = later.access,
                                     .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                     .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                     .buffer = buffer,
                                     .size = VK_WHOLE_SIZE};
    device->dispatch.driver.CmdPipelineBarrier(commands, earlier.stages, later.stages, 0, 0, NULL,
                                               1, &barrier, 0, NULL);
}

/* A library with an allocator of its own, which gpusonde cannot know by name. */
#include "harness.h"

static Gpu gpu;
static VkDeviceMemory kept;

void open_device(void) {
    static char *arguments[] = {"own_pool", NULL};
    options_init(1, arguments);
    gpu = gpu_create();
}

/* Allocates a block, and keeps it. A buffer lies in it for a moment. */
void grow(unsigned block_size, unsigned buffer_size) {
    VkMemoryAllocateInfo block = {TYPE(MEMORY_ALLOCATE_INFO), NULL, block_size, 0};
    VkBufferCreateInfo info = {TYPE(BUFFER_CREATE_INFO), .size = buffer_size,
                               .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT};
    VkBuffer buffer;
    CHECK(vkAllocateMemory(gpu.device, &block, NULL, &kept));
    CHECK(vkCreateBuffer(gpu.device, &info, NULL, &buffer));
    CHECK(vkBindBufferMemory(gpu.device, buffer, kept, 0));
    vkDestroyBuffer(gpu.device, buffer, NULL);
}

void trim(void) {
    vkFreeMemory(gpu.device, kept, NULL);
}

/* A library with an allocator of its own, which gpusonde cannot know by name. */
#include "harness.h"

static Gpu gpu;
static VkDeviceMemory kept;

void open_device(void) {
    static char *arguments[] = {"own_pool", "with=host_memory", NULL};
    options_init(2, arguments);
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

void import_block(unsigned size) {
    VkImportMemoryHostPointerInfoEXT from = {TYPE(IMPORT_MEMORY_HOST_POINTER_INFO_EXT), NULL,
                                             VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT,
                                             aligned_alloc(size, size)};
    VkMemoryHostPointerPropertiesEXT types = {.sType = TYPE(MEMORY_HOST_POINTER_PROPERTIES_EXT)};
    CHECK(VK(GetMemoryHostPointerPropertiesEXT)(gpu.device, from.handleType, from.pHostPointer,
                                                &types));
    VkMemoryAllocateInfo block = {TYPE(MEMORY_ALLOCATE_INFO), &from, size,
                                  __builtin_ctz(types.memoryTypeBits)};
    CHECK(vkAllocateMemory(gpu.device, &block, NULL, &kept));
}

void trim(void) {
    vkFreeMemory(gpu.device, kept, NULL);
}

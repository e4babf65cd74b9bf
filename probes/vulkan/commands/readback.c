#include "vulkan/commands/readback.h"

#define COHERENT (VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)
#define LEAST_BYTES 4096

static uint32_t first_type(const Device *device, uint32_t allowed, VkMemoryPropertyFlags wanted) {
    uint32_t type = 0;
    while (type < device->memory.memoryTypeCount &&
           !(allowed >> type & 1 &&
             (device->memory.memoryTypes[type].propertyFlags & wanted) == wanted))
        type++;
    return type;
}

static uint32_t choose_type(const Device *device, uint32_t allowed) {
    uint32_t cached = first_type(device, allowed, COHERENT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
    /* The specification promises that a buffer like this can have a coherent type. */
    return cached < device->memory.memoryTypeCount ? cached : first_type(device, allowed, COHERENT);
}

static bool create(Readback *readback, const Device *device, VkDeviceSize size) {
    const Commands *driver = &device->dispatch.driver;
    VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = size,
                               .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkMemoryRequirements needs;
    VkBuffer buffer;
    VkDeviceMemory memory;
    if (driver->CreateBuffer(device->handle, &info, NULL, &buffer))
        return false;
    readback->buffer = buffer;
    driver->GetBufferMemoryRequirements(device->handle, buffer, &needs);
    uint32_t type = choose_type(device, needs.memoryTypeBits);
    if (type == device->memory.memoryTypeCount ||
        needs.size > device->memory.memoryHeaps[device->memory.memoryTypes[type].heapIndex].size)
        return false;
    VkMemoryAllocateInfo allocation = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size,
                                       type};
    if (driver->AllocateMemory(device->handle, &allocation, NULL, &memory))
        return false;
    readback->memory = memory;
    if (driver->BindBufferMemory(device->handle, buffer, memory, 0) ||
        driver->MapMemory(device->handle, memory, 0, VK_WHOLE_SIZE, 0, (void **)&readback->words))
        return false;
    readback->capacity = size;
    return true;
}

bool readback_reserve(Readback *readback, const Device *device, VkDeviceSize size) {
    if (READBACK_START + size <= readback->capacity)
        return true;
    readback_deinit(readback, device);
    return create(readback, device, size + size / 4 + LEAST_BYTES);
}

static void show_to_host(const Device *device, VkCommandBuffer commands) {
    VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_TRANSFER_WRITE_BIT,
                               VK_ACCESS_HOST_READ_BIT};
    device->dispatch.driver.CmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT,
                                               VK_PIPELINE_STAGE_TRANSFER_BIT |
                                                   VK_PIPELINE_STAGE_HOST_BIT,
                                               0, 1, &barrier, 0, NULL, 0, NULL);
}

/* The program's own wait may return before the layer's fence is signalled, so the batch itself
 * says when it is done. */
void readback_end(Readback *readback, const Device *device, VkCommandBuffer commands) {
    readback->words[0] = 0;
    show_to_host(device, commands);
    device->dispatch.driver.CmdFillBuffer(commands, readback->buffer, 0, READBACK_START, 1);
    show_to_host(device, commands);
}

const void *readback_contents(const Readback *readback) {
    return __atomic_load_n(readback->words, __ATOMIC_ACQUIRE) ? readback->words + 1 : NULL;
}

void readback_deinit(Readback *readback, const Device *device) {
    device->dispatch.driver.DestroyBuffer(device->handle, readback->buffer, NULL);
    device->dispatch.driver.FreeMemory(device->handle, readback->memory, NULL);
    *readback = (Readback){0};
}

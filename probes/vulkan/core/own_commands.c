#include "vulkan/core/own_commands.h"

#include "vulkan/core/loader.h"

VkCommandPool own_commands_create_pool(const Device *device, uint32_t family,
                                       VkCommandPoolCreateFlags flags) {
    VkCommandPoolCreateInfo info = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, NULL, flags,
                                    family};
    VkCommandPool pool;
    if (device->dispatch.driver.CreateCommandPool(device->handle, &info, NULL, &pool))
        return VK_NULL_HANDLE;
    return pool;
}

VkCommandBuffer own_commands_allocate(const Device *device, VkCommandPool pool) {
    VkCommandBufferAllocateInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL, pool,
                                        VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    VkCommandBuffer commands;
    if (!pool || device->dispatch.driver.AllocateCommandBuffers(device->handle, &info, &commands))
        return NULL;
    loader_adopt(commands, device->handle);
    return commands;
}

bool own_commands_begin(const Device *device, VkCommandBuffer commands,
                        VkCommandBufferUsageFlags usage) {
    VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, .flags = usage};
    return commands && !device->dispatch.driver.BeginCommandBuffer(commands, &info);
}

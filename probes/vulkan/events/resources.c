/* Reports the making and the end of buffers, images, acceleration structures and swapchains. */
#include "vulkan/core/chain.h"
#include "vulkan/core/resource_facts.h"
#include "vulkan/events/logged.h"

#define CREATE(name, command, Info, Handle, log)                                                   \
    static VkResult name(VkDevice handle, const Info *info,                                        \
                         const VkAllocationCallbacks *allocator, Handle *made) {                   \
        ENTER(handle);                                                                             \
        VkResult result = next->command(handle, info, allocator, made);                            \
        if (result == VK_SUCCESS) {                                                                \
            Stack stack;                                                                           \
            stack_capture(&stack, emit_library);                                                   \
            log;                                                                                   \
        }                                                                                          \
        return result;                                                                             \
    }

CREATE(create_buffer, CreateBuffer, VkBufferCreateInfo, VkBuffer,
       emit_buffer(id, HANDLE(*made), info->size, buffer_usage(info), stack.frames, stack.size))
CREATE(create_image, CreateImage, VkImageCreateInfo, VkImage,
       emit_image(id, HANDLE(*made), info->format, info->extent.width, info->extent.height,
                  info->extent.depth, info->mipLevels, info->arrayLayers, info->usage, stack.frames,
                  stack.size))
CREATE(create_structure, CreateAccelerationStructureKHR, VkAccelerationStructureCreateInfoKHR,
       VkAccelerationStructureKHR,
       emit_structure(id, HANDLE(*made), info->size, stack.frames, stack.size))

static void report_swapchain(VkDevice handle, const VkSwapchainCreateInfoKHR *info,
                             VkSwapchainKHR made, const Stack *stack) {
    ENTER(handle);
    uint32_t count = info->minImageCount;
    next->GetSwapchainImagesKHR(handle, made, &count, NULL);
    emit_swapchain(id, HANDLE(made), count, info->imageFormat, info->imageExtent.width,
                   info->imageExtent.height, info->imageArrayLayers, info->imageUsage,
                   stack->frames, stack->size);
}

CREATE(create_swapchain, CreateSwapchainKHR, VkSwapchainCreateInfoKHR, VkSwapchainKHR, (void)id;
       report_swapchain(handle, info, *made, &stack))

static VkDeviceAddress get_address(VkDevice handle, const VkBufferDeviceAddressInfo *info) {
    ENTER(handle);
    VkDeviceAddress address = next->GetBufferDeviceAddress(handle, info);
    emit_buffer_address(id, HANDLE(info->buffer), address);
    return address;
}

DESTROY(destroy_buffer, DestroyBuffer, VkBuffer, emit_buffer_destroyed)
DESTROY(destroy_image, DestroyImage, VkImage, emit_image_destroyed)
DESTROY(destroy_structure, DestroyAccelerationStructureKHR, VkAccelerationStructureKHR,
        emit_structure_destroyed)
DESTROY(destroy_swapchain, DestroySwapchainKHR, VkSwapchainKHR, emit_swapchain_destroyed)

const Hook resource_hooks[] = {
    HOOK(CreateBuffer, create_buffer, ON(BUFFER)),
    HOOK(CreateImage, create_image, ON(IMAGE)),
    HOOK(CreateAccelerationStructureKHR, create_structure, ON(STRUCTURE)),
    HOOK(CreateSwapchainKHR, create_swapchain, ON(SWAPCHAIN)),
    HOOK(GetBufferDeviceAddress, get_address, ON(BUFFER_ADDRESS)),
    HOOK(DestroyBuffer, destroy_buffer, ON(BUFFER_DESTROYED)),
    HOOK(DestroyImage, destroy_image, ON(IMAGE_DESTROYED)),
    HOOK(DestroyAccelerationStructureKHR, destroy_structure, ON(STRUCTURE_DESTROYED)),
    HOOK(DestroySwapchainKHR, destroy_swapchain, ON(SWAPCHAIN_DESTROYED)),
    {0},
};

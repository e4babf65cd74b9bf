#include "vulkan/core/resource_facts.h"

#include "vulkan/core/chain.h"

VkBufferUsageFlags2 buffer_usage(const VkBufferCreateInfo *info) {
    const VkBufferUsageFlags2CreateInfo *wide =
        chain_find(info->pNext, VK_STRUCTURE_TYPE_BUFFER_USAGE_FLAGS_2_CREATE_INFO);
    return wide ? wide->usage : info->usage;
}

bool image_may_be_copied(const VkImageCreateInfo *info) {
    if (!(info->usage & (VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_STORAGE_BIT)))
        return false;
    /* Whoever shares an image must make it with the same usage. */
    const VkExternalMemoryImageCreateInfo *external =
        chain_find(info->pNext, VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO);
    bool is_shared = (external && external->handleTypes) ||
                     info->tiling == VK_IMAGE_TILING_DRM_FORMAT_MODIFIER_EXT ||
                     chain_find(info->pNext, VK_STRUCTURE_TYPE_IMAGE_SWAPCHAIN_CREATE_INFO_KHR);
    return !is_shared || info->usage & VK_IMAGE_USAGE_TRANSFER_SRC_BIT;
}

VkDeviceSize image_bind_size(const Commands *next, VkDevice device,
                             const VkBindImageMemoryInfo *bind) {
    const VkBindImagePlaneMemoryInfo *plane =
        chain_find(bind->pNext, VK_STRUCTURE_TYPE_BIND_IMAGE_PLANE_MEMORY_INFO);
    VkMemoryRequirements2 needs = {.sType = VK_STRUCTURE_TYPE_MEMORY_REQUIREMENTS_2};
    if (plane) {
        VkImagePlaneMemoryRequirementsInfo part = {
            VK_STRUCTURE_TYPE_IMAGE_PLANE_MEMORY_REQUIREMENTS_INFO, NULL, plane->planeAspect};
        VkImageMemoryRequirementsInfo2 query = {VK_STRUCTURE_TYPE_IMAGE_MEMORY_REQUIREMENTS_INFO_2,
                                                &part, bind->image};
        next->GetImageMemoryRequirements2(device, &query, &needs);
    } else {
        next->GetImageMemoryRequirements(device, bind->image, &needs.memoryRequirements);
    }
    return needs.memoryRequirements.size;
}

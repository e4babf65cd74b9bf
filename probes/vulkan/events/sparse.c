/* Reports sparse bindings. The collector works out what each one replaces. */
#include "vulkan/events/logged.h"

#define MOST_ASPECTS 8

static void report_ranges(uint32_t id, VkObjectType type, uint64_t resource, uint32_t count,
                          const VkSparseMemoryBind *binds) {
    for (const VkSparseMemoryBind *bind = binds; bind < binds + count; bind++) {
        uint64_t memory = HANDLE(bind->memory);
        if (memory && type == VK_OBJECT_TYPE_BUFFER)
            emit_bind_buffer(id, resource, memory, bind->memoryOffset, bind->size, true);
        else if (memory)
            emit_bind_image(id, resource, memory, bind->memoryOffset, bind->size, true);
        emit_sparse_range(id, type, resource, bind->flags, bind->resourceOffset, memory,
                          bind->memoryOffset, bind->size);
    }
}

static uint64_t tiles(uint32_t texels, uint32_t texels_in_tile) {
    return (texels + (uint64_t)texels_in_tile - 1) / texels_in_tile;
}

/* Each row of tiles is a space of its own, in which the region is one range. */
static void report_region(uint32_t id, VkImage image, const VkSparseImageMemoryBind *bind,
                          VkExtent3D tile, VkDeviceSize tile_bytes) {
    const VkImageSubresource *part = &bind->subresource;
    uint64_t subresource = (uint64_t)part->aspectMask << 56 | (uint64_t)part->mipLevel << 48 |
                           (uint64_t)part->arrayLayer << 32;
    uint64_t start = bind->offset.x / tile.width * tile_bytes, offset = bind->memoryOffset;
    uint64_t size = tiles(bind->extent.width, tile.width) * tile_bytes;
    for (uint64_t z = 0; z < tiles(bind->extent.depth, tile.depth); z++)
        for (uint64_t y = 0; y < tiles(bind->extent.height, tile.height); y++, offset += size) {
            uint64_t row = (bind->offset.z / tile.depth + z) << 16;
            row |= bind->offset.y / tile.height + y;
            emit_sparse_range(id, VK_OBJECT_TYPE_IMAGE, HANDLE(image), subresource | row, start,
                              HANDLE(bind->memory), offset, size);
        }
}

static void report_tiles(VkQueue queue, const VkSparseImageMemoryBindInfo *info) {
    ENTER(queue);
    /* An image with planes may be disjoint, and then has no requirements as a whole. */
    if (!info->bindCount || info->pBinds[0].subresource.aspectMask >= VK_IMAGE_ASPECT_PLANE_0_BIT)
        return;
    VkDevice device = device_of(queue)->handle;
    VkMemoryRequirements needs;
    VkSparseImageMemoryRequirements aspects[MOST_ASPECTS];
    uint32_t count = MOST_ASPECTS;
    next->GetImageMemoryRequirements(device, info->image, &needs);
    next->GetImageSparseMemoryRequirements(device, info->image, &count, aspects);
    for (uint32_t index = 0; index < info->bindCount; index++)
        for (uint32_t aspect = 0; aspect < count; aspect++) {
            const VkSparseImageFormatProperties *format = &aspects[aspect].formatProperties;
            VkExtent3D tile = format->imageGranularity;
            if (format->aspectMask & info->pBinds[index].subresource.aspectMask && tile.width &&
                tile.height && tile.depth)
                report_region(id, info->image, &info->pBinds[index], tile, needs.alignment);
        }
}

static VkResult bind_sparse(VkQueue queue, uint32_t count, const VkBindSparseInfo *infos,
                            VkFence fence) {
    ENTER(queue);
    VkResult result = next->QueueBindSparse(queue, count, infos, fence);
    for (uint32_t batch = 0; result == VK_SUCCESS && batch < count; batch++) {
        const VkBindSparseInfo *info = &infos[batch];
        for (uint32_t index = 0; index < info->bufferBindCount; index++) {
            const VkSparseBufferMemoryBindInfo *each = &info->pBufferBinds[index];
            report_ranges(id, VK_OBJECT_TYPE_BUFFER, HANDLE(each->buffer), each->bindCount,
                          each->pBinds);
        }
        for (uint32_t index = 0; index < info->imageOpaqueBindCount; index++) {
            const VkSparseImageOpaqueMemoryBindInfo *each = &info->pImageOpaqueBinds[index];
            report_ranges(id, VK_OBJECT_TYPE_IMAGE, HANDLE(each->image), each->bindCount,
                          each->pBinds);
        }
        for (uint32_t index = 0; index < info->imageBindCount; index++)
            report_tiles(queue, &info->pImageBinds[index]);
    }
    return result;
}

const Hook sparse_hooks[] = {
    HOOK(QueueBindSparse, bind_sparse, ON(BIND_BUFFER)),
    {0},
};

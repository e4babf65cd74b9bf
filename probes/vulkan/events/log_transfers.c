/* Logs copies as they are recorded: one event for each region. */
#include "vulkan/events/logged.h"

/* The regions of a command and of its second version have the same members, in different types. */
#define EACH(count, regions, log)                                                                  \
    for (__typeof__(&*(regions)) region = (regions); region < (regions) + (count); region++)       \
    log
#define TEXELS(extent, part)                                                                       \
    region->extent.width, region->extent.height, region->extent.depth, region->part.layerCount,    \
        region->part.aspectMask

#define COPY_BUFFER(source, target)                                                                \
    emit_copy_buffer(CALLED, HANDLE(source), HANDLE(target), region->size)
#define COPY_IMAGE(source, target)                                                                 \
    emit_copy_image(CALLED, HANDLE(target), HANDLE(source), TEXELS(extent, srcSubresource))
#define COPY_TEXELS(emit, buffer, image)                                                           \
    emit(CALLED, HANDLE(buffer), HANDLE(image), TEXELS(imageExtent, imageSubresource))

LOGGED(copy_buffer, CmdCopyBuffer,
       (VkCommandBuffer handle, VkBuffer source, VkBuffer target, uint32_t count,
        const VkBufferCopy *regions),
       (handle, source, target, count, regions), EACH(count, regions, COPY_BUFFER(source, target)))
LOGGED(copy_image, CmdCopyImage,
       (VkCommandBuffer handle, VkImage source, VkImageLayout source_layout, VkImage target,
        VkImageLayout target_layout, uint32_t count, const VkImageCopy *regions),
       (handle, source, source_layout, target, target_layout, count, regions),
       EACH(count, regions, COPY_IMAGE(source, target)))
LOGGED(copy_to_image, CmdCopyBufferToImage,
       (VkCommandBuffer handle, VkBuffer buffer, VkImage image, VkImageLayout layout,
        uint32_t count, const VkBufferImageCopy *regions),
       (handle, buffer, image, layout, count, regions),
       EACH(count, regions, COPY_TEXELS(emit_copy_to_image, buffer, image)))
LOGGED(copy_from_image, CmdCopyImageToBuffer,
       (VkCommandBuffer handle, VkImage image, VkImageLayout layout, VkBuffer buffer,
        uint32_t count, const VkBufferImageCopy *regions),
       (handle, image, layout, buffer, count, regions),
       EACH(count, regions, COPY_TEXELS(emit_copy_from_image, buffer, image)))
LOGGED(blit, CmdBlitImage,
       (VkCommandBuffer handle, VkImage source, VkImageLayout source_layout, VkImage target,
        VkImageLayout target_layout, uint32_t count, const VkImageBlit *regions, VkFilter filter),
       (handle, source, source_layout, target, target_layout, count, regions, filter),
       emit_blit(CALLED, HANDLE(source), HANDLE(target), count))

#define SECOND_VERSION(name, command, Info, log)                                                   \
    LOGGED(name, command, (VkCommandBuffer handle, const Info *info), (handle, info),              \
           EACH(info->regionCount, info->pRegions, log))

SECOND_VERSION(copy_buffer2, CmdCopyBuffer2, VkCopyBufferInfo2,
               COPY_BUFFER(info->srcBuffer, info->dstBuffer))
SECOND_VERSION(copy_image2, CmdCopyImage2, VkCopyImageInfo2,
               COPY_IMAGE(info->srcImage, info->dstImage))
SECOND_VERSION(copy_to_image2, CmdCopyBufferToImage2, VkCopyBufferToImageInfo2,
               COPY_TEXELS(emit_copy_to_image, info->srcBuffer, info->dstImage))
SECOND_VERSION(copy_from_image2, CmdCopyImageToBuffer2, VkCopyImageToBufferInfo2,
               COPY_TEXELS(emit_copy_from_image, info->dstBuffer, info->srcImage))
LOGGED(blit2, CmdBlitImage2, (VkCommandBuffer handle, const VkBlitImageInfo2 *info), (handle, info),
       emit_blit(CALLED, HANDLE(info->srcImage), HANDLE(info->dstImage), info->regionCount))

LOGGED(fill, CmdFillBuffer,
       (VkCommandBuffer handle, VkBuffer buffer, VkDeviceSize offset, VkDeviceSize size,
        uint32_t value),
       (handle, buffer, offset, size, value), emit_fill(CALLED, HANDLE(buffer), offset, size))
LOGGED(update, CmdUpdateBuffer,
       (VkCommandBuffer handle, VkBuffer buffer, VkDeviceSize offset, VkDeviceSize size,
        const void *data),
       (handle, buffer, offset, size, data), emit_update(CALLED, HANDLE(buffer), size))

const Hook transfer_hooks[] = {
    HOOK(CmdCopyBuffer, copy_buffer, ON(COPY_BUFFER)),
    HOOK(CmdCopyBuffer2, copy_buffer2, ON(COPY_BUFFER)),
    HOOK(CmdCopyImage, copy_image, ON(COPY_IMAGE)),
    HOOK(CmdCopyImage2, copy_image2, ON(COPY_IMAGE)),
    HOOK(CmdCopyBufferToImage, copy_to_image, ON(COPY_TO_IMAGE)),
    HOOK(CmdCopyBufferToImage2, copy_to_image2, ON(COPY_TO_IMAGE)),
    HOOK(CmdCopyImageToBuffer, copy_from_image, ON(COPY_FROM_IMAGE)),
    HOOK(CmdCopyImageToBuffer2, copy_from_image2, ON(COPY_FROM_IMAGE)),
    HOOK(CmdBlitImage, blit, ON(BLIT)),
    HOOK(CmdBlitImage2, blit2, ON(BLIT)),
    HOOK(CmdFillBuffer, fill, ON(FILL)),
    HOOK(CmdUpdateBuffer, update, ON(UPDATE)),
    {0},
};

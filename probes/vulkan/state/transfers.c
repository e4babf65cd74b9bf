/* Forwards what transfers read and write: for the check of hazards, and since the host may not see
 * the descriptors that a launch gets from a buffer. */
#include "vulkan/state/commands.h"

#define READS false
#define WRITES true

static void of_buffer(Device *device, VkCommandBuffer commands, bool writes, VkBuffer buffer,
                      VkDeviceSize offset, VkDeviceSize size) {
    if (writes && device->dispatch.has_descriptor_memory)
        call_transfer(&device->calls, HANDLE(buffer), offset, size);
    if (settings.hazards)
        call_buffer_access(&device->calls, HANDLE(commands), writes, HANDLE(buffer), offset, size);
}

static ImageBox box_of(VkImageSubresourceLayers layers, VkOffset3D offset, VkExtent3D extent) {
    return (ImageBox){layers.aspectMask, layers.mipLevel, 1,           layers.baseArrayLayer,
                      layers.layerCount, offset.x,        offset.y,    offset.z,
                      extent.width,      extent.height,   extent.depth};
}

#define LEAST(axis) (corners[0].axis < corners[1].axis ? corners[0].axis : corners[1].axis)
#define LENGTH(axis) abs(corners[0].axis - corners[1].axis)

static ImageBox box_between(VkImageSubresourceLayers layers, const VkOffset3D corners[2]) {
    return box_of(layers, (VkOffset3D){LEAST(x), LEAST(y), LEAST(z)},
                  (VkExtent3D){LENGTH(x), LENGTH(y), LENGTH(z)});
}

static void of_image(CallLog *log, VkCommandBuffer commands, bool writes, VkImage image,
                     ImageBox box) {
    if (settings.hazards)
        call_image_access(log, HANDLE(commands), writes, HANDLE(image), HANDLE(image), &box,
                          sizeof box);
}

static void of_target(CallLog *log, VkCommandBuffer commands, VkImage target, VkImage source,
                      ImageBox box) {
    call_image_access(log, HANDLE(commands), WRITES, HANDLE(target), HANDLE(source), &box,
                      sizeof box);
}

static void between(Device *device, VkCommandBuffer commands, bool writes_buffer, VkBuffer buffer,
                    VkImage image, VkBufferImageCopy region) {
    ImageBox box = box_of(region.imageSubresource, region.imageOffset, region.imageExtent);
    if (writes_buffer && device->dispatch.has_descriptor_memory)
        call_transfer(&device->calls, HANDLE(buffer), region.bufferOffset, VK_WHOLE_SIZE);
    of_image(&device->calls, commands, !writes_buffer, image, box);
    if (settings.hazards)
        call_texel_access(&device->calls, HANDLE(commands), writes_buffer, HANDLE(buffer),
                          region.bufferOffset, HANDLE(image), region.bufferRowLength,
                          region.bufferImageHeight, &box, sizeof box);
}

/* The regions of a command and of its second version have members of the same names. */
#define BUFFERS(source, target, region)                                                            \
    (of_buffer(device, handle, READS, source, (region).srcOffset, (region).size),                  \
     of_buffer(device, handle, WRITES, target, (region).dstOffset, (region).size))
#define MIXED(writes_buffer, buffer, image, region)                                                \
    between(device, handle, writes_buffer, buffer, image,                                          \
            (VkBufferImageCopy){(region).bufferOffset, (region).bufferRowLength,                   \
                                (region).bufferImageHeight, (region).imageSubresource,             \
                                (region).imageOffset, (region).imageExtent})
#define IMAGES(source, target, region)                                                             \
    (of_image(log, handle, READS, source,                                                          \
              box_of((region).srcSubresource, (region).srcOffset, (region).extent)),               \
     of_target(log, handle, target, source,                                                        \
               box_of((region).dstSubresource, (region).dstOffset, (region).extent)))
#define BLIT(source, target, region)                                                               \
    (of_image(log, handle, READS, source,                                                          \
              box_between((region).srcSubresource, (region).srcOffsets)),                          \
     of_image(log, handle, WRITES, target,                                                         \
              box_between((region).dstSubresource, (region).dstOffsets)))

#define TRANSFER(name, command, kind, parameters, arguments, forward)                              \
    FORWARDED(name, command, parameters, arguments, begin_command(log, handle, kind); forward)
#define SECOND(name, command, kind, Info, forward)                                                 \
    TRANSFER(name, command, kind, (VkCommandBuffer handle, const Info *info), (handle, info),      \
             EACH(info->regionCount, forward))
#define OF_IMAGES(name, command, kind, Region)                                                     \
    TRANSFER(name, command, kind,                                                                  \
             (VkCommandBuffer handle, VkImage source, VkImageLayout source_layout, VkImage target, \
              VkImageLayout target_layout, uint32_t count, const Region *regions),                 \
             (handle, source, source_layout, target, target_layout, count, regions),               \
             EACH(count, IMAGES(source, target, regions[index])))
#define CLEAR(name, command, kind, Value)                                                          \
    TRANSFER(name, command, kind,                                                                  \
             (VkCommandBuffer handle, VkImage image, VkImageLayout layout, const Value *value,     \
              uint32_t count, const VkImageSubresourceRange *ranges),                              \
             (handle, image, layout, value, count, ranges),                                        \
             EACH(count, of_image(log, handle, WRITES, image, box_of_range(&ranges[index]))))

TRANSFER(copy, CmdCopyBuffer, RECORDED_COPY_BUFFER,
         (VkCommandBuffer handle, VkBuffer source, VkBuffer target, uint32_t count,
          const VkBufferCopy *regions),
         (handle, source, target, count, regions),
         EACH(count, BUFFERS(source, target, regions[index])))
SECOND(copy2, CmdCopyBuffer2, RECORDED_COPY_BUFFER, VkCopyBufferInfo2,
       BUFFERS(info->srcBuffer, info->dstBuffer, info->pRegions[index]))
TRANSFER(update, CmdUpdateBuffer, RECORDED_UPDATE_BUFFER,
         (VkCommandBuffer handle, VkBuffer target, VkDeviceSize offset, VkDeviceSize size,
          const void *data),
         (handle, target, offset, size, data),
         of_buffer(device, handle, WRITES, target, offset, size))
TRANSFER(fill, CmdFillBuffer, RECORDED_FILL_BUFFER,
         (VkCommandBuffer handle, VkBuffer target, VkDeviceSize offset, VkDeviceSize size,
          uint32_t word),
         (handle, target, offset, size, word),
         of_buffer(device, handle, WRITES, target, offset, size))
/* How many values a query has is not known here, but it has a first. */
TRANSFER(copy_results, CmdCopyQueryPoolResults, RECORDED_COPY_QUERY_POOL_RESULTS,
         (VkCommandBuffer handle, VkQueryPool pool, uint32_t first, uint32_t count, VkBuffer target,
          VkDeviceSize offset, VkDeviceSize stride, VkQueryResultFlags flags),
         (handle, pool, first, count, target, offset, stride, flags),
         EACH(count, of_buffer(device, handle, WRITES, target, offset + index * stride,
                               flags &VK_QUERY_RESULT_64_BIT ? 8 : 4)))
TRANSFER(upload, CmdCopyBufferToImage, RECORDED_COPY_BUFFER_TO_IMAGE,
         (VkCommandBuffer handle, VkBuffer source, VkImage image, VkImageLayout layout,
          uint32_t count, const VkBufferImageCopy *regions),
         (handle, source, image, layout, count, regions),
         EACH(count, MIXED(READS, source, image, regions[index])))
SECOND(upload2, CmdCopyBufferToImage2, RECORDED_COPY_BUFFER_TO_IMAGE, VkCopyBufferToImageInfo2,
       MIXED(READS, info->srcBuffer, info->dstImage, info->pRegions[index]))
TRANSFER(download, CmdCopyImageToBuffer, RECORDED_COPY_IMAGE_TO_BUFFER,
         (VkCommandBuffer handle, VkImage image, VkImageLayout layout, VkBuffer target,
          uint32_t count, const VkBufferImageCopy *regions),
         (handle, image, layout, target, count, regions),
         EACH(count, MIXED(WRITES, target, image, regions[index])))
SECOND(download2, CmdCopyImageToBuffer2, RECORDED_COPY_IMAGE_TO_BUFFER, VkCopyImageToBufferInfo2,
       MIXED(WRITES, info->dstBuffer, info->srcImage, info->pRegions[index]))
OF_IMAGES(copy_image, CmdCopyImage, RECORDED_COPY_IMAGE, VkImageCopy)
SECOND(copy_image2, CmdCopyImage2, RECORDED_COPY_IMAGE, VkCopyImageInfo2,
       IMAGES(info->srcImage, info->dstImage, info->pRegions[index]))
OF_IMAGES(resolve, CmdResolveImage, RECORDED_RESOLVE_IMAGE, VkImageResolve)
SECOND(resolve2, CmdResolveImage2, RECORDED_RESOLVE_IMAGE, VkResolveImageInfo2,
       IMAGES(info->srcImage, info->dstImage, info->pRegions[index]))
TRANSFER(blit, CmdBlitImage, RECORDED_BLIT_IMAGE,
         (VkCommandBuffer handle, VkImage source, VkImageLayout source_layout, VkImage target,
          VkImageLayout target_layout, uint32_t count, const VkImageBlit *regions, VkFilter filter),
         (handle, source, source_layout, target, target_layout, count, regions, filter),
         EACH(count, BLIT(source, target, regions[index])))
SECOND(blit2, CmdBlitImage2, RECORDED_BLIT_IMAGE, VkBlitImageInfo2,
       BLIT(info->srcImage, info->dstImage, info->pRegions[index]))
CLEAR(clear_color, CmdClearColorImage, RECORDED_CLEAR_COLOR_IMAGE, VkClearColorValue)
CLEAR(clear_depth, CmdClearDepthStencilImage, RECORDED_CLEAR_DEPTH_STENCIL_IMAGE,
      VkClearDepthStencilValue)

static void of_unknown(Device *device, VkCommandBuffer commands) {
    if (device->dispatch.has_descriptor_memory)
        call_transfer_anywhere(&device->calls);
    if (settings.hazards)
        call_unknown_access(&device->calls, HANDLE(commands));
}

FORWARDED(copy_indirect, CmdCopyMemoryIndirectKHR,
          (VkCommandBuffer handle, const VkCopyMemoryIndirectInfoKHR *info), (handle, info),
          of_unknown(device, handle))
FORWARDED(copy_indirect_nv, CmdCopyMemoryIndirectNV,
          (VkCommandBuffer handle, VkDeviceAddress copies, uint32_t count, uint32_t stride),
          (handle, copies, count, stride), of_unknown(device, handle))

#ifdef VK_KHR_device_address_commands
static void of_addresses(Device *device, VkCommandBuffer commands, bool writes,
                         VkDeviceAddress address, VkDeviceSize size) {
    if (writes && device->dispatch.has_descriptor_memory)
        call_transfer_to_address(&device->calls, address, size);
    if (settings.hazards)
        call_address_access(&device->calls, HANDLE(commands), writes, address, size);
}

static void copy_range(Device *device, VkCommandBuffer commands,
                       const VkDeviceMemoryCopyKHR *each) {
    of_addresses(device, commands, READS, each->srcRange.address, each->srcRange.size);
    of_addresses(device, commands, WRITES, each->dstRange.address, each->srcRange.size);
}

static void download_range(Device *device, VkCommandBuffer commands,
                           const VkDeviceAddressRangeKHR *range) {
    if (device->dispatch.has_descriptor_memory)
        call_transfer_to_address(&device->calls, range->address, range->size);
    if (settings.hazards)
        call_unknown_access(&device->calls, HANDLE(commands));
}

TRANSFER(copy_memory, CmdCopyMemoryKHR, RECORDED_COPY_BUFFER,
         (VkCommandBuffer handle, const VkCopyDeviceMemoryInfoKHR *info), (handle, info),
         EACH(info ? info->regionCount : 0, copy_range(device, handle, &info->pRegions[index])))
FORWARDED(download_memory, CmdCopyImageToMemoryKHR,
          (VkCommandBuffer handle, const VkCopyDeviceMemoryImageInfoKHR *info), (handle, info),
          EACH(info ? info->regionCount : 0,
               download_range(device, handle, &info->pRegions[index].addressRange)))
FORWARDED(upload_memory, CmdCopyMemoryToImageKHR,
          (VkCommandBuffer handle, const VkCopyDeviceMemoryImageInfoKHR *info), (handle, info),
          call_unknown_access(log, HANDLE(handle)))
TRANSFER(update_memory, CmdUpdateMemoryKHR, RECORDED_UPDATE_BUFFER,
         (VkCommandBuffer handle, const VkDeviceAddressRangeKHR *range,
          VkAddressCommandFlagsKHR flags, VkDeviceSize size, const void *data),
         (handle, range, flags, size, data),
         of_addresses(device, handle, WRITES, range->address, size))
TRANSFER(fill_memory, CmdFillMemoryKHR, RECORDED_FILL_BUFFER,
         (VkCommandBuffer handle, const VkDeviceAddressRangeKHR *range,
          VkAddressCommandFlagsKHR flags, uint32_t word),
         (handle, range, flags, word),
         of_addresses(device, handle, WRITES, range->address, range->size))
#endif

const Hook transfer_access_hooks[] = {
    HOOK(CmdCopyBuffer, copy, WANTED),
    HOOK(CmdCopyBuffer2, copy2, WANTED),
    HOOK(CmdUpdateBuffer, update, WANTED),
    HOOK(CmdFillBuffer, fill, WANTED),
    HOOK(CmdCopyQueryPoolResults, copy_results, WANTED),
    HOOK(CmdCopyImageToBuffer, download, WANTED),
    HOOK(CmdCopyImageToBuffer2, download2, WANTED),
    HOOK(CmdCopyMemoryIndirectKHR, copy_indirect, WANTED),
    HOOK(CmdCopyMemoryIndirectNV, copy_indirect_nv, WANTED),
    HOOK(CmdCopyBufferToImage, upload, FOR_HAZARDS),
    HOOK(CmdCopyBufferToImage2, upload2, FOR_HAZARDS),
    HOOK(CmdCopyImage, copy_image, FOR_HAZARDS),
    HOOK(CmdCopyImage2, copy_image2, FOR_HAZARDS),
    HOOK(CmdResolveImage, resolve, FOR_HAZARDS),
    HOOK(CmdResolveImage2, resolve2, FOR_HAZARDS),
    HOOK(CmdBlitImage, blit, FOR_HAZARDS),
    HOOK(CmdBlitImage2, blit2, FOR_HAZARDS),
    HOOK(CmdClearColorImage, clear_color, FOR_HAZARDS),
    HOOK(CmdClearDepthStencilImage, clear_depth, FOR_HAZARDS),
#ifdef VK_KHR_device_address_commands
    HOOK(CmdCopyMemoryKHR, copy_memory, WANTED),
    HOOK(CmdCopyImageToMemoryKHR, download_memory, WANTED),
    HOOK(CmdCopyMemoryToImageKHR, upload_memory, FOR_HAZARDS),
    HOOK(CmdUpdateMemoryKHR, update_memory, WANTED),
    HOOK(CmdFillMemoryKHR, fill_memory, WANTED),
#endif
    {0},
};

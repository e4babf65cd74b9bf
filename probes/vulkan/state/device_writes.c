/* Forwards where transfers write, since the host may not see the descriptors that a launch gets. */
#include "vulkan/state/forwarded.h"

#define TRANSFER(name, command, parameters, arguments, forward)                                    \
    FORWARDED(name, command, parameters, arguments,                                                \
              if (device->dispatch.has_descriptor_memory) forward)
#define EACH(count, forward)                                                                       \
    for (uint32_t index = 0; index < (count); index++)                                             \
    forward

TRANSFER(copy, CmdCopyBuffer,
         (VkCommandBuffer handle, VkBuffer source, VkBuffer target, uint32_t count,
          const VkBufferCopy *regions),
         (handle, source, target, count, regions),
         EACH(count,
              call_transfer(log, HANDLE(target), regions[index].dstOffset, regions[index].size)))
TRANSFER(copy2, CmdCopyBuffer2, (VkCommandBuffer handle, const VkCopyBufferInfo2 *info),
         (handle, info),
         EACH(info->regionCount,
              call_transfer(log, HANDLE(info->dstBuffer), info->pRegions[index].dstOffset,
                            info->pRegions[index].size)))
TRANSFER(update, CmdUpdateBuffer,
         (VkCommandBuffer handle, VkBuffer target, VkDeviceSize offset, VkDeviceSize size,
          const void *data),
         (handle, target, offset, size, data), call_transfer(log, HANDLE(target), offset, size))
TRANSFER(fill, CmdFillBuffer,
         (VkCommandBuffer handle, VkBuffer target, VkDeviceSize offset, VkDeviceSize size,
          uint32_t word),
         (handle, target, offset, size, word), call_transfer(log, HANDLE(target), offset, size))
TRANSFER(copy_image, CmdCopyImageToBuffer,
         (VkCommandBuffer handle, VkImage image, VkImageLayout layout, VkBuffer target,
          uint32_t count, const VkBufferImageCopy *regions),
         (handle, image, layout, target, count, regions),
         EACH(count,
              call_transfer(log, HANDLE(target), regions[index].bufferOffset, VK_WHOLE_SIZE)))
TRANSFER(copy_image2, CmdCopyImageToBuffer2,
         (VkCommandBuffer handle, const VkCopyImageToBufferInfo2 *info), (handle, info),
         EACH(info->regionCount, call_transfer(log, HANDLE(info->dstBuffer),
                                               info->pRegions[index].bufferOffset, VK_WHOLE_SIZE)))
TRANSFER(copy_indirect, CmdCopyMemoryIndirectKHR,
         (VkCommandBuffer handle, const VkCopyMemoryIndirectInfoKHR *info), (handle, info),
         call_transfer_anywhere(log))
TRANSFER(copy_indirect_nv, CmdCopyMemoryIndirectNV,
         (VkCommandBuffer handle, VkDeviceAddress copies, uint32_t count, uint32_t stride),
         (handle, copies, count, stride), call_transfer_anywhere(log))

/* The oldest registry that the layer is built from lacks these. */
#ifdef VK_KHR_device_address_commands
static void forward_range(CallLog *log, const VkDeviceAddressRangeKHR *range) {
    call_transfer_to_address(log, range->address, range->size);
}

TRANSFER(copy_memory, CmdCopyMemoryKHR,
         (VkCommandBuffer handle, const VkCopyDeviceMemoryInfoKHR *info), (handle, info),
         EACH(info ? info->regionCount : 0, forward_range(log, &info->pRegions[index].dstRange)))
TRANSFER(copy_image_to_memory, CmdCopyImageToMemoryKHR,
         (VkCommandBuffer handle, const VkCopyDeviceMemoryImageInfoKHR *info), (handle, info),
         EACH(info ? info->regionCount : 0,
              forward_range(log, &info->pRegions[index].addressRange)))
TRANSFER(update_memory, CmdUpdateMemoryKHR,
         (VkCommandBuffer handle, const VkDeviceAddressRangeKHR *range,
          VkAddressCommandFlagsKHR flags, VkDeviceSize size, const void *data),
         (handle, range, flags, size, data), forward_range(log, range))
TRANSFER(fill_memory, CmdFillMemoryKHR,
         (VkCommandBuffer handle, const VkDeviceAddressRangeKHR *range,
          VkAddressCommandFlagsKHR flags, uint32_t word),
         (handle, range, flags, word), forward_range(log, range))
#endif

const Hook device_write_hooks[] = {
    HOOK(CmdCopyBuffer, copy, WANTED),
    HOOK(CmdCopyBuffer2, copy2, WANTED),
    HOOK(CmdUpdateBuffer, update, WANTED),
    HOOK(CmdFillBuffer, fill, WANTED),
    HOOK(CmdCopyImageToBuffer, copy_image, WANTED),
    HOOK(CmdCopyImageToBuffer2, copy_image2, WANTED),
    HOOK(CmdCopyMemoryIndirectKHR, copy_indirect, WANTED),
    HOOK(CmdCopyMemoryIndirectNV, copy_indirect_nv, WANTED),
#ifdef VK_KHR_device_address_commands
    HOOK(CmdCopyMemoryKHR, copy_memory, WANTED),
    HOOK(CmdCopyImageToMemoryKHR, copy_image_to_memory, WANTED),
    HOOK(CmdUpdateMemoryKHR, update_memory, WANTED),
    HOOK(CmdFillMemoryKHR, fill_memory, WANTED),
#endif
    {0},
};

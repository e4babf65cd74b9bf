/* Reads descriptors from the program's mapped memory at a submit, where the collector says.
 *
 * An unmap or a free is logged before it happens, and the log stays locked from the question to the
 * last read. So the collector knows of every mapping that has ended, and no other can end. */
#include <stdlib.h>

#include "vulkan/commands/recordings.h"
#include "vulkan/state/forwarded.h"

static VkResult map(VkDevice handle, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                    VkMemoryMapFlags flags, void **data) {
    ENTER(handle);
    VkResult result = next->MapMemory(handle, memory, offset, size, flags, data);
    if (result == VK_SUCCESS && device->dispatch.has_descriptor_memory)
        call_map_memory(log, HANDLE(memory), offset, size, (uintptr_t)*data);
    return result;
}

static VkResult map2(VkDevice handle, const VkMemoryMapInfo *info, void **data) {
    ENTER(handle);
    VkResult result = next->MapMemory2(handle, info, data);
    if (result == VK_SUCCESS && device->dispatch.has_descriptor_memory)
        call_map_memory(log, HANDLE(info->memory), info->offset, info->size, (uintptr_t)*data);
    return result;
}

static void forward_unmap(Device *device, VkDeviceMemory memory) {
    if (device->dispatch.has_descriptor_memory)
        call_unmap_memory(&device->calls, HANDLE(memory));
}

FORWARDED(unmap, UnmapMemory, (VkDevice handle, VkDeviceMemory memory), (handle, memory),
          forward_unmap(device, memory))

static VkResult unmap2(VkDevice handle, const VkMemoryUnmapInfo *info) {
    ENTER(handle);
    forward_unmap(device, info->memory);
    return next->UnmapMemory2(handle, info);
}

/* Returns whether the command buffer's launches may have descriptors in memory. */
static bool plan_reads(Device *device, VkQueue queue, VkCommandBuffer commands) {
    const Recording *recording =
        device->dispatch.has_descriptor_memory ? recording_of(commands) : NULL;
    if (!recording || !recording->now.binds_descriptor_memory || !recording->now.count)
        return false;
    call_plan_reads(&device->calls, HANDLE(queue), HANDLE(commands));
    return true;
}

static void read_descriptors(Device *device, VkQueue queue) {
    CallLog *log = &device->calls;
    size_t size;
    calls_lock(log);
    calls_send(log);
    ReadsRequest request = {HANDLE(queue), device->dispatch.device_id, 0};
    MemoryRead *reads = connection_ask(MESSAGE_DESCRIPTOR_READS, &request, sizeof request, &size);
    for (size_t index = 0; index < size / sizeof *reads; index++)
        call_read_bytes(log, HANDLE(queue), (const void *)(uintptr_t)reads[index].pointer,
                        reads[index].size);
    calls_unlock(log);
    free(reads);
}

/* `commands` is the command buffer at `index` in `batch`. */
#define SUBMIT(name, command, Batch, count_member, commands)                                       \
    static VkResult name(VkQueue queue, uint32_t count, const Batch *batches, VkFence fence) {     \
        ENTER(queue);                                                                              \
        bool reads = false;                                                                        \
        for (const Batch *batch = batches; batch < batches + count; batch++)                       \
            for (uint32_t index = 0; index < batch->count_member; index++)                         \
                reads |= plan_reads(device, queue, commands);                                      \
        if (reads)                                                                                 \
            read_descriptors(device, queue);                                                       \
        VkResult result = next->command(queue, count, batches, fence);                             \
        if (reads)                                                                                 \
            call_end_reads(log, HANDLE(queue));                                                    \
        return result;                                                                             \
    }

SUBMIT(submit, QueueSubmit, VkSubmitInfo, commandBufferCount, batch->pCommandBuffers[index])
SUBMIT(submit2, QueueSubmit2, VkSubmitInfo2, commandBufferInfoCount,
       batch->pCommandBufferInfos[index].commandBuffer)

const Hook descriptor_read_hooks[] = {
    HOOK(MapMemory, map, WANTED),
    HOOK(MapMemory2, map2, WANTED),
    HOOK(UnmapMemory, unmap, WANTED),
    HOOK(UnmapMemory2, unmap2, WANTED),
    HOOK(QueueSubmit, submit, WANTED),
    HOOK(QueueSubmit2, submit2, WANTED),
    {0},
};

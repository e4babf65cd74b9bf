/* A layer for above gpusonde's, which spoils one of the program's barriers. It serves one device.
 *
 *   MUTATION="N drop"         leaves out the barrier with that number, counted from 1
 *   MUTATION="N unavailable"  clears its source accesses, and "N invisible" its target accesses
 *   COMMAND_LOG=FILE          gets a line of numbers for each call, before any mutation */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "vulkan/core/loader.h"
#include "vulkan_commands.h"

#define TYPE(name) VK_STRUCTURE_TYPE_##name
#define ID(handle) (unsigned long)(handle)
#define LOG(...) (void)(commands_log && fprintf(commands_log, __VA_ARGS__))
#define EACH(count) for (uint32_t index = 0; index < (count); index++)
#define HOOKED(DO)                                                                                 \
    DO(CreateBuffer)                                                                               \
    DO(BeginCommandBuffer)                                                                         \
    DO(CmdDispatch)                                                                                \
    DO(CmdCopyBuffer)                                                                              \
    DO(CmdFillBuffer) DO(CmdPipelineBarrier) DO(QueueSubmit) DO(WaitForFences) DO(GetFenceStatus)

static PFN_vkGetInstanceProcAddr next_instance_proc;
static PFN_vkGetDeviceProcAddr next_device_proc;
static Commands next;
static FILE *commands_log;
static _Atomic long barriers;
static long victim;
static char harm[16];

static VkResult on_CreateBuffer(VkDevice device, const VkBufferCreateInfo *info,
                                const VkAllocationCallbacks *allocator, VkBuffer *made) {
    VkResult result = next.CreateBuffer(device, info, allocator, made);
    LOG("buffer %lu %lu\n", ID(*made), info->size);
    return result;
}

static VkResult on_BeginCommandBuffer(VkCommandBuffer commands,
                                      const VkCommandBufferBeginInfo *info) {
    LOG("begin %lu\n", ID(commands));
    return next.BeginCommandBuffer(commands, info);
}

static void on_CmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    LOG("dispatch %lu\n", ID(commands));
    next.CmdDispatch(commands, x, y, z);
}

static void on_CmdCopyBuffer(VkCommandBuffer commands, VkBuffer source, VkBuffer target,
                             uint32_t count, const VkBufferCopy *regions) {
    EACH(count)
    LOG("copy %lu %lu %lu %lu %lu %lu\n", ID(commands), ID(target), regions[index].dstOffset,
        regions[index].size, ID(source), regions[index].srcOffset);
    next.CmdCopyBuffer(commands, source, target, count, regions);
}

static void on_CmdFillBuffer(VkCommandBuffer commands, VkBuffer target, VkDeviceSize offset,
                             VkDeviceSize size, uint32_t word) {
    LOG("fill %lu %lu %lu %lu\n", ID(commands), ID(target), offset, size);
    next.CmdFillBuffer(commands, target, offset, size, word);
}

static void weaken(VkAccessFlags *source, VkAccessFlags *target) {
    *(strcmp(harm, "unavailable") ? target : source) = 0;
}

static void on_CmdPipelineBarrier(VkCommandBuffer commands, VkPipelineStageFlags source,
                                  VkPipelineStageFlags target, VkDependencyFlags flags,
                                  uint32_t count, const VkMemoryBarrier *asked,
                                  uint32_t buffer_count, const VkBufferMemoryBarrier *asked_buffers,
                                  uint32_t image_count, const VkImageMemoryBarrier *images) {
    long number = ++barriers;
    VkMemoryBarrier memory[count + 1];
    VkBufferMemoryBarrier buffers[buffer_count + 1];
    LOG("barrier %lu %ld %u %u", ID(commands), number, source, target);
    EACH(count) {
        VkMemoryBarrier *each = memcpy(&memory[index], &asked[index], sizeof *each);
        LOG(" %u %u 0 0 0", each->srcAccessMask, each->dstAccessMask);
        if (number == victim)
            weaken(&each->srcAccessMask, &each->dstAccessMask);
    }
    EACH(buffer_count) {
        VkBufferMemoryBarrier *each = memcpy(&buffers[index], &asked_buffers[index], sizeof *each);
        LOG(" %u %u %lu %lu %lu", each->srcAccessMask, each->dstAccessMask, ID(each->buffer),
            each->offset, each->size);
        if (number == victim)
            weaken(&each->srcAccessMask, &each->dstAccessMask);
    }
    LOG("\n");
    if (number != victim || strcmp(harm, "drop"))
        next.CmdPipelineBarrier(commands, source, target, flags, count, memory, buffer_count,
                                buffers, image_count, images);
}

static VkResult on_QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *batches,
                               VkFence fence) {
    for (const VkSubmitInfo *batch = batches; batch < batches + count; batch++)
        EACH(batch->commandBufferCount) LOG("submit %lu\n", ID(batch->pCommandBuffers[index]));
    LOG("signal %lu\n", ID(fence));
    return next.QueueSubmit(queue, count, batches, fence);
}

static VkResult on_WaitForFences(VkDevice device, uint32_t count, const VkFence *fences,
                                 VkBool32 all, uint64_t timeout) {
    VkResult result = next.WaitForFences(device, count, fences, all, timeout);
    EACH(result ? 0 : count) LOG("reached %lu\n", ID(fences[index]));
    return result;
}

static VkResult on_GetFenceStatus(VkDevice device, VkFence fence) {
    VkResult result = next.GetFenceStatus(device, fence);
    EACH(!result) LOG("reached %lu\n", ID(fence));
    return result;
}

static VkResult create_instance(const VkInstanceCreateInfo *info,
                                const VkAllocationCallbacks *allocator, VkInstance *made) {
    LoaderCreateInfo *links = loader_find_links(info->pNext, TYPE(LOADER_INSTANCE_CREATE_INFO));
    next_instance_proc = links->link->get_instance_proc;
    links->link = links->link->next;
    VkResult result =
        ((PFN_vkCreateInstance)next_instance_proc(NULL, "vkCreateInstance"))(info, allocator, made);
    if (!result)
        next.CreateDevice = (PFN_vkCreateDevice)next_instance_proc(*made, "vkCreateDevice");
    return result;
}

static VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkDevice *made) {
    LoaderCreateInfo *links = loader_find_links(info->pNext, TYPE(LOADER_DEVICE_CREATE_INFO));
    next_device_proc = links->link->get_device_proc;
    links->link = links->link->next;
    VkResult result = next.CreateDevice(physical, info, allocator, made);
    if (result)
        return result;
#define LOAD(name) next.name = (PFN_vk##name)next_device_proc(*made, "vk" #name);
    HOOKED(LOAD)
    sscanf(getenv("MUTATION"), "%ld %15s", &victim, harm);
    if (getenv("COMMAND_LOG") && !commands_log &&
        (commands_log = fopen(getenv("COMMAND_LOG"), "w")))
        setlinebuf(commands_log);
    return result;
}

#define OWN(command, function)                                                                     \
    if (!strcmp(name, "vk" #command))                                                              \
        return (PFN_vkVoidFunction)function;
#define OWN_HOOK(command) OWN(command, on_##command)

static PFN_vkVoidFunction get_device_proc(VkDevice device, const char *name) {
    OWN(GetDeviceProcAddr, get_device_proc)
    HOOKED(OWN_HOOK)
    return next_device_proc(device, name);
}

static PFN_vkVoidFunction get_instance_proc(VkInstance handle, const char *name) {
    OWN(GetInstanceProcAddr, get_instance_proc)
    OWN(CreateInstance, create_instance)
    OWN(CreateDevice, create_device)
    return next_instance_proc ? next_instance_proc(handle, name) : NULL;
}

VkResult vkNegotiateLoaderLayerInterfaceVersion(LoaderNegotiation *negotiation) {
    *negotiation =
        (LoaderNegotiation){negotiation->type, NULL, LOADER_INTERFACE_VERSION, get_instance_proc,
                            get_device_proc,   NULL};
    return VK_SUCCESS;
}

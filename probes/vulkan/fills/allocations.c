/* Chooses which allocations get the pattern, and follows the program's mappings of them. */
#include "vulkan/core/chain.h"
#include "vulkan/fills/on_host.h"

#define WITHOUT_CONTENTS                                                                           \
    (VK_MEMORY_PROPERTY_PROTECTED_BIT | VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT)

typedef enum {
    CONTENTS_UNDEFINED,
    CONTENTS_NOT_OURS, /* zeroed, an image's, or shared with another user */
    CONTENTS_UNKNOWN,
} Contents;

static Contents contents_by(const VkBaseInStructure *link) {
    const void *own = link;
    bool is_ours;
    switch (link->sType) {
    case VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO:
        is_ours = !(((const VkMemoryAllocateFlagsInfo *)own)->flags &
                    VK_MEMORY_ALLOCATE_ZERO_INITIALIZE_BIT_EXT);
        break;
    case VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO:
        is_ours = !((const VkMemoryDedicatedAllocateInfo *)own)->image;
        break;
    /* Whoever else has the memory would read the pattern, or write before the fill. */
    case VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO:
        is_ours = !((const VkExportMemoryAllocateInfo *)own)->handleTypes;
        break;
    case VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR:
        is_ours = !((const VkImportMemoryFdInfoKHR *)own)->handleType;
        break;
    case VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT:
        is_ours = !((const VkImportMemoryHostPointerInfoEXT *)own)->handleType;
        break;
    case VK_STRUCTURE_TYPE_MEMORY_PRIORITY_ALLOCATE_INFO_EXT:
    case VK_STRUCTURE_TYPE_MEMORY_OPAQUE_CAPTURE_ADDRESS_ALLOCATE_INFO:
        is_ours = true;
        break;
    default: /* it may import the memory */
        return CONTENTS_UNKNOWN;
    }
    return is_ours ? CONTENTS_UNDEFINED : CONTENTS_NOT_OURS;
}

static void add(const Device *device, const VkMemoryAllocateInfo *info, VkDeviceMemory memory) {
    uint32_t type = info->memoryTypeIndex % VK_MAX_MEMORY_TYPES;
    VkMemoryPropertyFlags flags = device->memory.memoryTypes[type].propertyFlags;
    if (flags & WITHOUT_CONTENTS)
        return;
    const VkMemoryDedicatedAllocateInfo *dedicated =
        chain_find(info->pNext, VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO);
    FilledMemory made = {HANDLE(memory), info->allocationSize, type,
                         flags & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
                         .is_dedicated = dedicated && dedicated->buffer};
    for (const VkBaseInStructure *link = info->pNext; link; link = link->pNext) {
        Contents contents = contents_by(link);
        if (contents == CONTENTS_NOT_OURS)
            return;
        made.is_missed |= contents == CONTENTS_UNKNOWN;
    }
    FilledMemory *allocation = table_add_copy(&device->fills->allocations, &made, sizeof made);
    if (!allocation)
        fills_report_missed(device, made.size);
    else if (allocation->is_mappable && !allocation->is_missed)
        allocation->is_missed = !host_fill(device, allocation);
}

static VkResult allocate(VkDevice handle, const VkMemoryAllocateInfo *info,
                         const VkAllocationCallbacks *allocator, VkDeviceMemory *memory) {
    const Device *device = device_of(handle);
    VkResult result = device->dispatch.below_fills.AllocateMemory(handle, info, allocator, memory);
    if (result == VK_SUCCESS && device->fills)
        add(device, info, *memory);
    return result;
}

static void free_memory(VkDevice handle, VkDeviceMemory memory,
                        const VkAllocationCallbacks *allocator) {
    const Device *device = device_of(handle);
    if (device->fills) {
        pthread_mutex_lock(&device->fills->lock);
        fills_forget(device, memory);
        pthread_mutex_unlock(&device->fills->lock);
    }
    device->dispatch.below_fills.FreeMemory(handle, memory, allocator);
}

/* Another thread's bind may map the same memory, so the lock is held around the driver's call. */
static const Commands *begin_mapping(VkDevice handle) {
    const Device *device = device_of(handle);
    if (device->fills)
        pthread_mutex_lock(&device->fills->lock);
    return &device->dispatch.below_fills;
}

/* `data` is NULL if the memory is not mapped now. */
static void end_mapping(VkDevice handle, VkDeviceMemory memory, VkDeviceSize offset,
                        VkDeviceSize size, void *data) {
    Fills *fills = device_of(handle)->fills;
    if (!fills)
        return;
    FilledMemory *allocation = table_find(&fills->allocations, HANDLE(memory));
    if (allocation) {
        allocation->mapping = data;
        allocation->mapped =
            (Range){offset, size == VK_WHOLE_SIZE ? allocation->size : offset + size};
    }
    pthread_mutex_unlock(&fills->lock);
}

static VkResult map(VkDevice handle, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                    VkMemoryMapFlags flags, void **data) {
    VkResult result = begin_mapping(handle)->MapMemory(handle, memory, offset, size, flags, data);
    end_mapping(handle, memory, offset, size, result == VK_SUCCESS ? *data : NULL);
    return result;
}

static VkResult map2(VkDevice handle, const VkMemoryMapInfo *info, void **data) {
    VkResult result = begin_mapping(handle)->MapMemory2(handle, info, data);
    end_mapping(handle, info->memory, info->offset, info->size,
                result == VK_SUCCESS ? *data : NULL);
    return result;
}

static void unmap(VkDevice handle, VkDeviceMemory memory) {
    begin_mapping(handle)->UnmapMemory(handle, memory);
    end_mapping(handle, memory, 0, 0, NULL);
}

static VkResult unmap2(VkDevice handle, const VkMemoryUnmapInfo *info) {
    VkResult result = begin_mapping(handle)->UnmapMemory2(handle, info);
    end_mapping(handle, info->memory, 0, 0, NULL);
    return result;
}

const Hook allocation_fill_hooks[] = {
    HOOK(AllocateMemory, allocate, &settings.fills_memory),
    HOOK(FreeMemory, free_memory, &settings.fills_memory),
    HOOK(MapMemory, map, &settings.fills_memory),
    HOOK(MapMemory2, map2, &settings.fills_memory),
    HOOK(UnmapMemory, unmap, &settings.fills_memory),
    HOOK(UnmapMemory2, unmap2, &settings.fills_memory),
    {0},
};

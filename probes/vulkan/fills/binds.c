/* Decides, as a buffer or an image is bound, whether its range is to hold the pattern. */
#include "vulkan/core/chain.h"
#include "vulkan/fills/on_host.h"

#define ONLY_SHADERS_READ                                                                          \
    (VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |                         \
     VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |                     \
     VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT)

typedef struct {
    uint64_t handle;
    VkDeviceSize size;
    VkBufferUsageFlags2 usage;
} Buffer;

static VkResult create_buffer(VkDevice handle, const VkBufferCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkBuffer *made) {
    const Device *device = device_of(handle);
    VkResult result = device->dispatch.below_fills.CreateBuffer(handle, info, allocator, made);
    if (result != VK_SUCCESS || !device->fills)
        return result;
    const VkBufferUsageFlags2CreateInfo *wide =
        chain_find(info->pNext, VK_STRUCTURE_TYPE_BUFFER_USAGE_FLAGS_2_CREATE_INFO);
    Buffer buffer = {HANDLE(*made), info->size, wide ? wide->usage : info->usage};
    if (!table_add_copy(&device->fills->buffers, &buffer, sizeof buffer))
        fills_report_missed(device, info->size);
    return result;
}

static void destroy_buffer(VkDevice handle, VkBuffer buffer,
                           const VkAllocationCallbacks *allocator) {
    const Device *device = device_of(handle);
    Fills *fills = device->fills;
    if (fills) {
        free(table_remove(&fills->buffers, HANDLE(buffer)));
        pthread_mutex_lock(&fills->lock);
        for (uint32_t index = fills->due.count; index--;)
            if (fills->due.items[index].buffer == buffer)
                fills->due.items[index] = fills->due.items[--fills->due.count];
        pthread_mutex_unlock(&fills->lock);
    }
    device->dispatch.below_fills.DestroyBuffer(handle, buffer, allocator);
}

/* Returns whether no part of the range was ever bound before. */
static bool claim(const Device *device, FilledMemory *allocation, Range range) {
    for (uint32_t index = 0; index < allocation->used.count; index++) {
        Range *used = &allocation->used.items[index];
        if (ranges_overlap(*used, range)) {
            used->start = range.start < used->start ? range.start : used->start;
            used->end = range.end > used->end ? range.end : used->end;
            return false;
        }
    }
    if (LIST_ADD(allocation->used, range))
        return true;
    device->fills->has_unknown_binds = true;
    return false;
}

static void cancel_fills(Fills *fills, const FilledMemory *allocation, Range range) {
    for (uint32_t index = fills->due.count; index--;) {
        Fill *fill = &fills->due.items[index];
        if (fill->allocation == allocation && ranges_overlap(fill->range, range))
            *fill = fills->due.items[--fills->due.count];
    }
}

/* `buffer` is NULL for an image. */
static void note_bind(const Device *device, const Buffer *buffer, VkDeviceMemory memory,
                      Range range) {
    Fills *fills = device->fills;
    bool takes_pattern = buffer && !(buffer->usage & ~(VkBufferUsageFlags2)ONLY_SHADERS_READ);
    pthread_mutex_lock(&fills->lock);
    FilledMemory *allocation = table_find(&fills->allocations, HANDLE(memory));
    if (allocation && allocation->is_mappable) {
        if (!takes_pattern)
            host_fill_undo(device, allocation, range);
    } else if (allocation) {
        bool is_new = claim(device, allocation, range);
        if (!takes_pattern) {
            cancel_fills(fills, allocation, range);
        } else if (is_new) {
            Fill fill = {(VkBuffer)buffer->handle, buffer->usage & VK_BUFFER_USAGE_TRANSFER_DST_BIT,
                         allocation, range};
            if (!LIST_ADD(fills->due, fill))
                fills_report_missed(device, buffer->size);
        }
    }
    pthread_mutex_unlock(&fills->lock);
}

static void note_buffer(VkDevice handle, VkBuffer bound, VkDeviceMemory memory,
                        VkDeviceSize offset) {
    const Device *device = device_of(handle);
    if (!device->fills)
        return;
    const Buffer *buffer = table_find(&device->fills->buffers, HANDLE(bound));
    note_bind(device, buffer, memory, (Range){offset, buffer ? offset + buffer->size : UINT64_MAX});
}

static void note_image(VkDevice handle, const VkBindImageMemoryInfo *bind) {
    const Device *device = device_of(handle);
    if (!device->fills || !bind->memory) /* a swapchain's image has none */
        return;
    const VkBindImagePlaneMemoryInfo *plane =
        chain_find(bind->pNext, VK_STRUCTURE_TYPE_BIND_IMAGE_PLANE_MEMORY_INFO);
    VkMemoryRequirements2 needs = {.sType = VK_STRUCTURE_TYPE_MEMORY_REQUIREMENTS_2};
    if (plane) {
        VkImagePlaneMemoryRequirementsInfo part = {
            VK_STRUCTURE_TYPE_IMAGE_PLANE_MEMORY_REQUIREMENTS_INFO, NULL, plane->planeAspect};
        VkImageMemoryRequirementsInfo2 query = {VK_STRUCTURE_TYPE_IMAGE_MEMORY_REQUIREMENTS_INFO_2,
                                                &part, bind->image};
        device->dispatch.driver.GetImageMemoryRequirements2(handle, &query, &needs);
    } else {
        device->dispatch.driver.GetImageMemoryRequirements(handle, bind->image,
                                                           &needs.memoryRequirements);
    }
    Range range = {bind->memoryOffset, bind->memoryOffset + needs.memoryRequirements.size};
    note_bind(device, NULL, bind->memory, range);
}

static VkResult bind_buffer(VkDevice handle, VkBuffer buffer, VkDeviceMemory memory,
                            VkDeviceSize offset) {
    VkResult result =
        dispatch_of(handle)->below_fills.BindBufferMemory(handle, buffer, memory, offset);
    if (result == VK_SUCCESS)
        note_buffer(handle, buffer, memory, offset);
    return result;
}

static VkResult bind_buffers(VkDevice handle, uint32_t count, const VkBindBufferMemoryInfo *binds) {
    VkResult result = dispatch_of(handle)->below_fills.BindBufferMemory2(handle, count, binds);
    for (uint32_t index = 0; result == VK_SUCCESS && index < count; index++)
        note_buffer(handle, binds[index].buffer, binds[index].memory, binds[index].memoryOffset);
    return result;
}

static VkResult bind_image(VkDevice handle, VkImage image, VkDeviceMemory memory,
                           VkDeviceSize offset) {
    VkResult result =
        dispatch_of(handle)->below_fills.BindImageMemory(handle, image, memory, offset);
    VkBindImageMemoryInfo bind = {.image = image, .memory = memory, .memoryOffset = offset};
    if (result == VK_SUCCESS)
        note_image(handle, &bind);
    return result;
}

static VkResult bind_images(VkDevice handle, uint32_t count, const VkBindImageMemoryInfo *binds) {
    VkResult result = dispatch_of(handle)->below_fills.BindImageMemory2(handle, count, binds);
    for (uint32_t index = 0; result == VK_SUCCESS && index < count; index++)
        note_image(handle, &binds[index]);
    return result;
}

const Hook bind_fill_hooks[] = {
    HOOK(CreateBuffer, create_buffer, &settings.fills_memory),
    HOOK(DestroyBuffer, destroy_buffer, &settings.fills_memory),
    HOOK(BindBufferMemory, bind_buffer, &settings.fills_memory),
    HOOK(BindBufferMemory2, bind_buffers, &settings.fills_memory),
    HOOK(BindImageMemory, bind_image, &settings.fills_memory),
    HOOK(BindImageMemory2, bind_images, &settings.fills_memory),
    {0},
};

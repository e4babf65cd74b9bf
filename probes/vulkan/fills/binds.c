/* Decides, as a buffer or an image is bound, whether its range is to hold the pattern. */
#include "vulkan/core/resource_facts.h"
#include "vulkan/fills/on_device.h"
#include "vulkan/fills/on_host.h"

#define SHADERS_READ                                                                               \
    (VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |                     \
     VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT)
#define MAY_HOLD_PATTERN                                                                           \
    (SHADERS_READ | VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT)

typedef struct {
    uint64_t handle;
    VkDeviceSize size;
    VkBufferUsageFlags2 usage;
    VkDeviceMemory memory;
} Buffer;

static VkResult create_buffer(VkDevice handle, const VkBufferCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkBuffer *made) {
    const Device *device = device_of(handle);
    VkResult result = device->dispatch.below_fills.CreateBuffer(handle, info, allocator, made);
    if (result != VK_SUCCESS || !device->fills)
        return result;
    Buffer buffer = {HANDLE(*made), info->size, .usage = buffer_usage(info)};
    if (!table_add_copy(&device->fills->buffers, &buffer, sizeof buffer))
        fills_report_missed(device, info->size);
    return result;
}

static void forget_buffer(Fills *fills, const Buffer *buffer) {
    pthread_mutex_lock(&fills->lock);
    for (uint32_t index = fills->due.count; index--;)
        if (HANDLE(fills->due.items[index].buffer) == buffer->handle)
            fills->due.items[index] = fills->due.items[--fills->due.count];
    FilledMemory *allocation = table_find(&fills->allocations, HANDLE(buffer->memory));
    for (uint32_t index = allocation ? allocation->buffers.count : 0; index--;) {
        BoundBuffer *bound = &allocation->buffers.items[index];
        if (bound->handle == buffer->handle)
            *bound = allocation->buffers.items[--allocation->buffers.count];
    }
    pthread_mutex_unlock(&fills->lock);
}

static void destroy_buffer(VkDevice handle, VkBuffer destroyed,
                           const VkAllocationCallbacks *allocator) {
    const Device *device = device_of(handle);
    Fills *fills = device->fills;
    Buffer *buffer = fills ? table_remove(&fills->buffers, HANDLE(destroyed)) : NULL;
    if (buffer)
        forget_buffer(fills, buffer);
    free(buffer);
    device->dispatch.below_fills.DestroyBuffer(handle, destroyed, allocator);
}

/* Returns whether no part of the range was ever bound before. */
static bool claim(FilledMemory *allocation, Range range) {
    for (uint32_t index = 0; index < allocation->used.count; index++) {
        Range *used = &allocation->used.items[index];
        if (ranges_overlap(*used, range)) {
            used->start = range.start < used->start ? range.start : used->start;
            used->end = range.end > used->end ? range.end : used->end;
            return false;
        }
    }
    allocation->is_missed = !LIST_ADD(allocation->used, range);
    return !allocation->is_missed;
}

static void cancel_fills(Fills *fills, const FilledMemory *allocation, Range range) {
    for (uint32_t index = fills->due.count; index--;) {
        Fill *fill = &fills->due.items[index];
        if (fill->allocation == allocation && ranges_overlap(fill->range, range))
            *fill = fills->due.items[--fills->due.count];
    }
}

static bool takes_pattern(const Buffer *buffer) {
    return buffer && !(buffer->usage & ~(VkBufferUsageFlags2)MAY_HOLD_PATTERN);
}

/* Whether submitted work may be writing there now, through a buffer that is still bound. */
static bool may_be_in_use(const Fills *fills, const FilledMemory *allocation, Range range) {
    for (uint32_t index = 0; index < allocation->buffers.count; index++) {
        const BoundBuffer *bound = &allocation->buffers.items[index];
        if (ranges_overlap(bound->range, range) && bound->earlier_submits != fills->submits)
            return true;
    }
    return false;
}

static void bind_mappable(const Device *device, FilledMemory *allocation, const Buffer *buffer,
                          Range range) {
    if (takes_pattern(buffer)) {
        BoundBuffer bound = {buffer->handle, range, device->fills->submits};
        allocation->is_missed = !LIST_ADD(allocation->buffers, bound);
    } else if (!may_be_in_use(device->fills, allocation, range)) {
        host_fill_undo(device, allocation, range);
    }
}

static void bind_unmappable(Fills *fills, FilledMemory *allocation, const Buffer *buffer,
                            Range range) {
    bool is_new = claim(allocation, range);
    if (!takes_pattern(buffer)) {
        cancel_fills(fills, allocation, range);
    } else if (is_new) {
        Fill fill = {(VkBuffer)buffer->handle, buffer->usage & VK_BUFFER_USAGE_TRANSFER_DST_BIT,
                     allocation, range};
        allocation->is_missed = !LIST_ADD(fills->due, fill);
    }
}

/* `buffer` is NULL for an image. */
static void note_bind(const Device *device, const Buffer *buffer, VkDeviceMemory memory,
                      Range range) {
    Fills *fills = device->fills;
    pthread_mutex_lock(&fills->lock);
    FilledMemory *allocation = table_find(&fills->allocations, HANDLE(memory));
    if (allocation && !allocation->is_missed) {
        if (allocation->is_mappable)
            bind_mappable(device, allocation, buffer, range);
        else
            bind_unmappable(fills, allocation, buffer, range);
    }
    if (allocation && allocation->is_missed && takes_pattern(buffer) &&
        buffer->usage & SHADERS_READ)
        fills_report_missed(device, buffer->size);
    pthread_mutex_unlock(&fills->lock);
}

static void note_buffer(VkDevice handle, VkBuffer bound, VkDeviceMemory memory,
                        VkDeviceSize offset) {
    const Device *device = device_of(handle);
    if (!device->fills)
        return;
    Buffer *buffer = table_find(&device->fills->buffers, HANDLE(bound));
    if (buffer)
        buffer->memory = memory;
    note_bind(device, buffer, memory, (Range){offset, buffer ? offset + buffer->size : UINT64_MAX});
}

static void note_image(VkDevice handle, const VkBindImageMemoryInfo *bind) {
    const Device *device = device_of(handle);
    if (!device->fills || !bind->memory) /* a swapchain's image has none */
        return;
    VkDeviceSize size = image_bind_size(&device->dispatch.driver, handle, bind);
    Range range = {bind->memoryOffset, bind->memoryOffset + size};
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

/* A sparse resource may put data where no buffer was ever bound, so no later fill is safe there. */
static void note_sparse(const Device *device, VkDeviceMemory memory) {
    pthread_mutex_lock(&device->fills->lock);
    const FilledMemory *allocation = table_find(&device->fills->allocations, HANDLE(memory));
    if (allocation && !allocation->is_mappable)
        fills_forget(device, memory);
    pthread_mutex_unlock(&device->fills->lock);
}

#define NOTE_SPARSE(device, resources, count)                                                      \
    for (uint32_t resource = 0; resource < (count); resource++)                                    \
        for (uint32_t part = 0; part < (resources)[resource].bindCount; part++)                    \
    note_sparse(device, (resources)[resource].pBinds[part].memory)

static VkResult bind_sparse(VkQueue queue, uint32_t count, const VkBindSparseInfo *batches,
                            VkFence fence) {
    const Device *device = device_of(queue);
    for (uint32_t index = 0; device->fills && index < count; index++) {
        const VkBindSparseInfo *batch = &batches[index];
        NOTE_SPARSE(device, batch->pBufferBinds, batch->bufferBindCount);
        NOTE_SPARSE(device, batch->pImageOpaqueBinds, batch->imageOpaqueBindCount);
        NOTE_SPARSE(device, batch->pImageBinds, batch->imageBindCount);
    }
    return device_fills_settle(device, queue)->QueueBindSparse(queue, count, batches, fence);
}

const Hook bind_fill_hooks[] = {
    HOOK(QueueBindSparse, bind_sparse, &settings.fills_memory),
    HOOK(CreateBuffer, create_buffer, &settings.fills_memory),
    HOOK(DestroyBuffer, destroy_buffer, &settings.fills_memory),
    HOOK(BindBufferMemory, bind_buffer, &settings.fills_memory),
    HOOK(BindBufferMemory2, bind_buffers, &settings.fills_memory),
    HOOK(BindImageMemory, bind_image, &settings.fills_memory),
    HOOK(BindImageMemory2, bind_images, &settings.fills_memory),
    {0},
};

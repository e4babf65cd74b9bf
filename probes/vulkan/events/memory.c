#include "vulkan/events/memory.h"

#include "common/stack.h"
#include "vulkan/core/chain.h"
#include "vulkan/core/resource_facts.h"
#include "vulkan/events/logged.h"
#include "vulkan/ring/message_ring.h"

void memory_report_heaps(const Device *device, bool with_budgets) {
    VkPhysicalDeviceMemoryBudgetPropertiesEXT budgets = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
    VkPhysicalDeviceMemoryProperties2 query = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2, .pNext = &budgets};
    if (with_budgets && device->instance->has_queries2 &&
        device_supports(device, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME))
        device->instance->dispatch.driver.GetPhysicalDeviceMemoryProperties2(device->physical,
                                                                             &query);
    for (uint32_t index = 0; index < device->memory.memoryHeapCount; index++) {
        const VkMemoryHeap *heap = &device->memory.memoryHeaps[index];
        emit_heap(device->dispatch.device_id, index, heap->size,
                  heap->flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT, budgets.heapBudget[index]);
    }
}

static bool is_import(const VkMemoryAllocateInfo *info) {
    const VkImportMemoryFdInfoKHR *descriptor =
        chain_find(info->pNext, VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR);
    const VkImportMemoryHostPointerInfoEXT *pointer =
        chain_find(info->pNext, VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT);
    return (descriptor && descriptor->handleType) || (pointer && pointer->handleType);
}

/* An allocation is logged after the driver's call and a free before it, so that a handle which
 * another thread gets back at once is never seen in use twice. */
static VkResult allocate(VkDevice handle, const VkMemoryAllocateInfo *info,
                         const VkAllocationCallbacks *allocator, VkDeviceMemory *memory) {
    ENTER(handle);
    VkResult result = next->AllocateMemory(handle, info, allocator, memory);
    Stack stack;
    stack_capture(&stack, emit_library);
    if (is_import(info)) {
        if (result == VK_SUCCESS)
            emit_import(id, HANDLE(*memory), info->allocationSize, stack.frames, stack.size);
        return result;
    }
    const Device *device = (const Device *)dispatch;
    VkMemoryType type = device->memory.memoryTypes[info->memoryTypeIndex % VK_MAX_MEMORY_TYPES];
    bool local = type.propertyFlags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    if (result == VK_SUCCESS) {
        emit_allocate(id, HANDLE(*memory), info->allocationSize, type.heapIndex, local,
                      stack.frames, stack.size);
    } else {
        memory_report_heaps(device, true);
        VkDeviceSize own = message_ring_bytes_in(device, type.heapIndex);
        if (own)
            emit_ring_held(id, own, type.heapIndex, local);
        emit_allocate_failed(id, info->allocationSize, type.heapIndex, local, result, stack.frames,
                             stack.size);
        connection_send(MESSAGE_WAKE, NULL, 0, NULL, 0);
    }
    return result;
}

DESTROY(free_memory, FreeMemory, VkDeviceMemory, emit_free)

static void log_buffer(VkDevice handle, VkBuffer buffer, VkDeviceMemory memory,
                       VkDeviceSize offset) {
    ENTER(handle);
    VkMemoryRequirements needs;
    next->GetBufferMemoryRequirements(handle, buffer, &needs);
    emit_bind_buffer(id, HANDLE(buffer), HANDLE(memory), offset, needs.size, false);
}

static void log_image(VkDevice handle, const VkBindImageMemoryInfo *bind) {
    ENTER(handle);
    emit_bind_image(id, HANDLE(bind->image), HANDLE(bind->memory), bind->memoryOffset,
                    image_bind_size(next, handle, bind), false);
}

static VkResult bind_buffer(VkDevice handle, VkBuffer buffer, VkDeviceMemory memory,
                            VkDeviceSize offset) {
    VkResult result =
        dispatch_of(handle)->below_events.BindBufferMemory(handle, buffer, memory, offset);
    if (result == VK_SUCCESS)
        log_buffer(handle, buffer, memory, offset);
    return result;
}

static VkResult bind_buffers(VkDevice handle, uint32_t count, const VkBindBufferMemoryInfo *binds) {
    VkResult result = dispatch_of(handle)->below_events.BindBufferMemory2(handle, count, binds);
    for (uint32_t index = 0; result == VK_SUCCESS && index < count; index++)
        log_buffer(handle, binds[index].buffer, binds[index].memory, binds[index].memoryOffset);
    return result;
}

static VkResult bind_image(VkDevice handle, VkImage image, VkDeviceMemory memory,
                           VkDeviceSize offset) {
    VkResult result =
        dispatch_of(handle)->below_events.BindImageMemory(handle, image, memory, offset);
    VkBindImageMemoryInfo bind = {.image = image, .memory = memory, .memoryOffset = offset};
    if (result == VK_SUCCESS)
        log_image(handle, &bind);
    return result;
}

static VkResult bind_images(VkDevice handle, uint32_t count, const VkBindImageMemoryInfo *binds) {
    VkResult result = dispatch_of(handle)->below_events.BindImageMemory2(handle, count, binds);
    for (uint32_t index = 0; result == VK_SUCCESS && index < count; index++)
        if (binds[index].memory) /* a swapchain's image has none */
            log_image(handle, &binds[index]);
    return result;
}

static VkResult map(VkDevice handle, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                    VkMemoryMapFlags flags, void **data) {
    ENTER(handle);
    emit_map(id, HANDLE(memory), offset);
    return next->MapMemory(handle, memory, offset, size, flags, data);
}

static VkResult map2(VkDevice handle, const VkMemoryMapInfo *info, void **data) {
    ENTER(handle);
    emit_map(id, HANDLE(info->memory), info->offset);
    return next->MapMemory2(handle, info, data);
}

const Hook memory_hooks[] = {
    HOOK(AllocateMemory, allocate, ON(ALLOCATE)),
    HOOK(FreeMemory, free_memory, ON(FREE)),
    HOOK(BindBufferMemory, bind_buffer, ON(BIND_BUFFER)),
    HOOK(BindBufferMemory2, bind_buffers, ON(BIND_BUFFER)),
    HOOK(BindImageMemory, bind_image, ON(BIND_IMAGE)),
    HOOK(BindImageMemory2, bind_images, ON(BIND_IMAGE)),
    HOOK(MapMemory, map, ON(MAP)),
    HOOK(MapMemory2, map2, ON(MAP)),
    {0},
};

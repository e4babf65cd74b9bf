#include "vulkan/fills/on_host.h"

#include "vulkan/fills/budget.h"

static void *map_all(const Device *device, const FilledMemory *allocation) {
    void *data;
    VkResult result = device->dispatch.driver.MapMemory(
        device->handle, (VkDeviceMemory)allocation->handle, 0, VK_WHOLE_SIZE, 0, &data);
    return result == VK_SUCCESS ? data : NULL;
}

static void unmap(const Device *device, const FilledMemory *allocation) {
    device->dispatch.driver.UnmapMemory(device->handle, (VkDeviceMemory)allocation->handle);
}

bool host_fill(const Device *device, FilledMemory *allocation) {
    VkMemoryPropertyFlags flags = device->memory.memoryTypes[allocation->type].propertyFlags;
    /* Undoing it would take a flush, which could write a stale line over the device's data. */
    if (!(flags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
        return false;
    bool is_on_card = device->type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU &&
                      flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    VkDeviceSize host_bytes = is_on_card ? 0 : allocation->size;
    if (!fill_budget_take(host_bytes))
        return false;
    uint32_t *words = map_all(device, allocation);
    if (!words) {
        fill_budget_return(host_bytes);
        return false;
    }
    allocation->host_bytes = host_bytes;
    for (size_t index = 0, count = allocation->size / WORD_BYTES; index < count; index++)
        words[index] = UNWRITTEN_WORD;
    unmap(device, allocation);
    return true;
}

/* A single word between others may be the program's data. */
static void zero_runs(uint32_t *words, size_t count) {
    bool is_in_run = count == 1;
    for (size_t index = 0; index < count; index++) {
        is_in_run = words[index] == UNWRITTEN_WORD &&
                    (is_in_run || (index + 1 < count && words[index + 1] == UNWRITTEN_WORD));
        if (is_in_run)
            words[index] = 0;
    }
}

void host_fill_undo(const Device *device, const FilledMemory *allocation, Range range) {
    char *data = allocation->mapping ? allocation->mapping : map_all(device, allocation);
    if (!data)
        return;
    Range mapped = allocation->mapping ? allocation->mapped : (Range){0, allocation->size};
    VkDeviceSize start = range.start > mapped.start ? range.start : mapped.start;
    VkDeviceSize end = range.end < mapped.end ? range.end : mapped.end;
    start += -start % WORD_BYTES;
    if (start < end)
        zero_runs((uint32_t *)(data + (start - mapped.start)), (end - start) / WORD_BYTES);
    if (!allocation->mapping)
        unmap(device, allocation);
}

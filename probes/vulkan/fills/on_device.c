#include "vulkan/fills/on_device.h"

#include "vulkan/core/own_commands.h"

#define PATIENCE_NANOSECONDS 2000000000u

typedef struct {
    uint64_t handle;
    uint32_t family;
} Queue;

static void note_queue(Device *device, VkQueue queue, uint32_t family) {
    if (device->fills && queue)
        table_add_copy(&device->fills->queues, &(Queue){HANDLE(queue), family}, sizeof(Queue));
}

static void get_queue(VkDevice handle, uint32_t family, uint32_t index, VkQueue *queue) {
    dispatch_of(handle)->below_fills.GetDeviceQueue(handle, family, index, queue);
    note_queue(device_of(handle), *queue, family);
}

static void get_queue2(VkDevice handle, const VkDeviceQueueInfo2 *info, VkQueue *queue) {
    dispatch_of(handle)->below_fills.GetDeviceQueue2(handle, info, queue);
    note_queue(device_of(handle), *queue, info->queueFamilyIndex);
}

static bool can_fill_on(const Device *device, const Queue *queue) {
    VkQueueFlags able = VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT;
    if (device->api_version >= VK_API_VERSION_1_1)
        able |= VK_QUEUE_TRANSFER_BIT;
    return queue && device->family_properties[queue->family].queueFlags & able;
}

/* Without commands, it waits for what the queue has already. False if that takes too long. */
static bool run(const Device *device, VkQueue queue, VkCommandBuffer commands) {
    const Commands *driver = &device->dispatch.driver;
    VkFenceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VkFence fence;
    if (driver->CreateFence(device->handle, &info, NULL, &fence))
        return false;
    VkSubmitInfo batch = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = commands != NULL,
                          .pCommandBuffers = &commands};
    VkResult result = driver->QueueSubmit(queue, 1, &batch, fence);
    if (result == VK_SUCCESS)
        result = driver->WaitForFences(device->handle, 1, &fence, VK_TRUE,
                                       commands ? UINT64_MAX : PATIENCE_NANOSECONDS);
    if (result == VK_TIMEOUT)
        device->fills->late_fence = fence;
    else
        driver->DestroyFence(device->handle, fence, NULL);
    return result == VK_SUCCESS;
}

static bool drain(const Device *device, VkQueue queue) {
    const Commands *driver = &device->dispatch.driver;
    Fills *fills = device->fills;
    if (fills->late_fence && driver->GetFenceStatus(device->handle, fills->late_fence))
        return false;
    driver->DestroyFence(device->handle, fills->late_fence, NULL);
    fills->late_fence = VK_NULL_HANDLE;
    return run(device, queue, NULL);
}

/* Returns a buffer that takes transfers, over the same memory, or a null handle. */
static VkBuffer create_alias(const Device *device, const Fill *fill) {
    const Commands *driver = &device->dispatch.driver;
    VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                               .size = fill->range.end - fill->range.start,
                               .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer alias;
    if (fill->allocation->is_dedicated || driver->CreateBuffer(device->handle, &info, NULL, &alias))
        return VK_NULL_HANDLE;
    VkMemoryRequirements needs;
    driver->GetBufferMemoryRequirements(device->handle, alias, &needs);
    bool fits = needs.memoryTypeBits >> fill->allocation->type & 1 &&
                fill->range.start % needs.alignment == 0 &&
                fill->range.start + needs.size <= fill->allocation->size;
    VkDeviceMemory memory = (VkDeviceMemory)fill->allocation->handle;
    if (fits && !driver->BindBufferMemory(device->handle, alias, memory, fill->range.start))
        return alias;
    driver->DestroyBuffer(device->handle, alias, NULL);
    return VK_NULL_HANDLE;
}

static bool record_and_run(const Device *device, VkQueue queue, VkCommandBuffer commands) {
    const Commands *driver = &device->dispatch.driver;
    Fill *due = device->fills->due.items;
    uint32_t count = device->fills->due.count;
    for (Fill *fill = due; fill < due + count; fill++) {
        if (!fill->takes_transfers)
            fill->buffer = create_alias(device, fill);
        if (fill->buffer)
            driver->CmdFillBuffer(commands, fill->buffer, 0, VK_WHOLE_SIZE, UNWRITTEN_WORD);
        else
            fills_report_missed(device, fill->range.end - fill->range.start);
    }
    /* The fence makes the writes available and the next submit visible, so there is no barrier. */
    bool has_run = !driver->EndCommandBuffer(commands) && run(device, queue, commands);
    for (const Fill *fill = due; fill < due + count; fill++)
        if (!fill->takes_transfers)
            driver->DestroyBuffer(device->handle, fill->buffer, NULL);
    return has_run;
}

static bool fill_on(const Device *device, VkQueue queue) {
    const Queue *known = table_find(&device->fills->queues, HANDLE(queue));
    if (!can_fill_on(device, known) || !drain(device, queue))
        return false;
    VkCommandPool pool =
        own_commands_create_pool(device, known->family, VK_COMMAND_POOL_CREATE_TRANSIENT_BIT);
    VkCommandBuffer commands = own_commands_allocate(device, pool);
    bool has_run =
        own_commands_begin(device, commands, VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT) &&
        record_and_run(device, queue, commands);
    device->dispatch.driver.DestroyCommandPool(device->handle, pool, NULL);
    return has_run;
}

const Commands *device_fills_settle(const Device *device, VkQueue queue) {
    Fills *fills = device->fills;
    if (fills) {
        pthread_mutex_lock(&fills->lock);
        const Fill *first = fills->due.items;
        if (fills->due.count && (!queue || !fill_on(device, queue)))
            fills_report_missed(device, first->range.end - first->range.start);
        fills->due.count = 0;
        fills->submits++;
        pthread_mutex_unlock(&fills->lock);
    }
    return &device->dispatch.below_fills;
}

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo *batches, VkFence fence) {
    return device_fills_settle(device_of(queue), queue)->QueueSubmit(queue, count, batches, fence);
}

static VkResult submit2(VkQueue queue, uint32_t count, const VkSubmitInfo2 *batches,
                        VkFence fence) {
    return device_fills_settle(device_of(queue), queue)->QueueSubmit2(queue, count, batches, fence);
}

/* Work that was submitted earlier may reach a new buffer by its address. */
static VkResult signal_semaphore(VkDevice handle, const VkSemaphoreSignalInfo *info) {
    return device_fills_settle(device_of(handle), NULL)->SignalSemaphore(handle, info);
}

static VkResult set_event(VkDevice handle, VkEvent event) {
    return device_fills_settle(device_of(handle), NULL)->SetEvent(handle, event);
}

const Hook device_fill_hooks[] = {
    HOOK(GetDeviceQueue, get_queue, &settings.fills_memory),
    HOOK(GetDeviceQueue2, get_queue2, &settings.fills_memory),
    HOOK(QueueSubmit, submit, &settings.fills_memory),
    HOOK(QueueSubmit2, submit2, &settings.fills_memory),
    HOOK(SignalSemaphore, signal_semaphore, &settings.fills_memory),
    HOOK(SetEvent, set_event, &settings.fills_memory),
    {0},
};

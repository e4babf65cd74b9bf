#include "vulkan/ring/uploads.h"

#include "common/list.h"
#include "vulkan/core/barrier.h"
#include "vulkan/core/own_commands.h"

#define PATIENCE_NANOSECONDS 3000000000u
/* The limit of vkCmdUpdateBuffer. */
#define MOST_UPDATE_BYTES 65536

/* One submit of uploads. */
typedef struct Transfer {
    struct Transfer *next;
    VkQueue queue;
    VkCommandPool pool;
    VkFence fence;
} Transfer;

typedef struct {
    Upload upload;
    bool is_due;
    const Transfer *transfer; /* the last that had it, until that is seen to have run */
} Entry;

typedef struct Uploads {
    LIST(Entry) entries;
    Transfer *oldest, *newest;
    _Atomic bool is_in_doubt;
} Uploads;

bool uploads_add(Device *device, Upload upload) {
    if (!device->checking.uploads)
        device->checking.uploads = calloc(1, sizeof(Uploads));
    Uploads *uploads = device->checking.uploads;
    if (!uploads)
        return false;
    for (uint32_t index = 0; upload.source && index < uploads->entries.count; index++) {
        Entry *entry = &uploads->entries.items[index];
        if (entry->upload.source == upload.source) {
            entry->upload = upload;
            entry->is_due = true;
            return true;
        }
    }
    return LIST_ADD(uploads->entries, (Entry){upload, .is_due = true});
}

void uploads_cancel(Device *device, VkBuffer buffer) {
    Uploads *uploads = device->checking.uploads;
    for (uint32_t index = uploads ? uploads->entries.count : 0; index--;)
        if (uploads->entries.items[index].upload.buffer == buffer)
            uploads->entries.items[index] = uploads->entries.items[--uploads->entries.count];
}

static void destroy_transfer(const Device *device, Transfer *transfer) {
    device->dispatch.driver.DestroyCommandPool(device->handle, transfer->pool, NULL);
    device->dispatch.driver.DestroyFence(device->handle, transfer->fence, NULL);
    free(transfer);
}

static void forget_oldest(const Device *device, Uploads *uploads) {
    Transfer *oldest = uploads->oldest;
    for (uint32_t index = 0; index < uploads->entries.count; index++)
        if (uploads->entries.items[index].transfer == oldest)
            uploads->entries.items[index].transfer = NULL;
    uploads->oldest = oldest->next;
    if (!uploads->oldest)
        uploads->newest = NULL;
    destroy_transfer(device, oldest);
}

static bool has_run(const Device *device, const Transfer *transfer) {
    return device->dispatch.driver.GetFenceStatus(device->handle, transfer->fence) == VK_SUCCESS;
}

/* If the other queue is stuck, this one uploads the same again, so that its shaders are safe. */
static void await_other_queue(const Device *device, Uploads *uploads) {
    uint64_t patience = uploads->is_in_doubt ? 0 : PATIENCE_NANOSECONDS;
    if (device->dispatch.driver.WaitForFences(device->handle, 1, &uploads->newest->fence, VK_TRUE,
                                              patience) != VK_TIMEOUT)
        return;
    uploads->is_in_doubt = true;
    for (uint32_t index = 0; index < uploads->entries.count; index++) {
        Entry *entry = &uploads->entries.items[index];
        entry->is_due |= entry->transfer && !has_run(device, entry->transfer);
    }
}

static void record_upload(const Device *device, VkCommandBuffer commands, Upload upload) {
    const Commands *driver = &device->dispatch.driver;
    const Scope any_use = {VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                           VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
    barrier_on_buffer(device, commands, upload.buffer, any_use, TRANSFER_WRITES);
    if (!upload.source)
        driver->CmdFillBuffer(commands, upload.buffer, upload.offset, upload.size, 0);
    for (VkDeviceSize done = 0; upload.source && done < upload.size; done += MOST_UPDATE_BYTES) {
        VkDeviceSize left = upload.size - done;
        driver->CmdUpdateBuffer(commands, upload.buffer, upload.offset + done,
                                left < MOST_UPDATE_BYTES ? left : MOST_UPDATE_BYTES,
                                (const char *)upload.source + done);
    }
    barrier_on_buffer(device, commands, upload.buffer, TRANSFER_WRITES, any_use);
}

static void record_due(const Device *device, const Uploads *uploads, VkCommandBuffer commands,
                       bool has_source) {
    for (uint32_t index = 0; index < uploads->entries.count; index++) {
        const Entry *entry = &uploads->entries.items[index];
        if (entry->is_due && (entry->upload.source != NULL) == has_source)
            record_upload(device, commands, entry->upload);
    }
}

static VkResult record_and_submit(const Device *device, const Uploads *uploads, Transfer *transfer,
                                  uint32_t family) {
    const Commands *driver = &device->dispatch.driver;
    transfer->pool = own_commands_create_pool(device, family, VK_COMMAND_POOL_CREATE_TRANSIENT_BIT);
    VkCommandBuffer commands = own_commands_allocate(device, transfer->pool);
    if (!own_commands_begin(device, commands, VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT))
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    record_due(device, uploads, commands, false);
    record_due(device, uploads, commands, true);
    VkFenceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VkFence fence;
    if (driver->EndCommandBuffer(commands) ||
        driver->CreateFence(device->handle, &info, NULL, &fence))
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    transfer->fence = fence;
    VkSubmitInfo batch = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                          .pCommandBuffers = &commands};
    return driver->QueueSubmit(transfer->queue, 1, &batch, fence);
}

static bool is_any_due(const Uploads *uploads) {
    for (uint32_t index = 0; index < uploads->entries.count; index++)
        if (uploads->entries.items[index].is_due)
            return true;
    return false;
}

static VkResult submit_due(const Device *device, Uploads *uploads, VkQueue queue, uint32_t family) {
    Transfer *transfer = calloc(1, sizeof *transfer);
    if (!transfer)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    transfer->queue = queue;
    VkResult result = record_and_submit(device, uploads, transfer, family);
    if (result != VK_SUCCESS) {
        destroy_transfer(device, transfer);
        return result;
    }
    *(uploads->newest ? &uploads->newest->next : &uploads->oldest) = transfer;
    uploads->newest = transfer;
    for (uint32_t index = 0; index < uploads->entries.count; index++) {
        Entry *entry = &uploads->entries.items[index];
        if (entry->is_due)
            *entry = (Entry){entry->upload, .transfer = transfer};
    }
    return VK_SUCCESS;
}

VkResult uploads_submit(Device *device, VkQueue queue, uint32_t family) {
    Uploads *uploads = device->checking.uploads;
    if (!uploads)
        return VK_SUCCESS;
    pthread_mutex_lock(&device->checking.lock);
    if (uploads->newest && uploads->newest->queue != queue)
        await_other_queue(device, uploads);
    while (uploads->oldest && has_run(device, uploads->oldest))
        forget_oldest(device, uploads);
    VkResult result = is_any_due(uploads) ? submit_due(device, uploads, queue, family) : VK_SUCCESS;
    pthread_mutex_unlock(&device->checking.lock);
    return result;
}

bool uploads_are_in_doubt(const Device *device) {
    const Uploads *uploads = device->checking.uploads;
    return uploads && uploads->is_in_doubt;
}

void uploads_destroy(Device *device) {
    Uploads *uploads = device->checking.uploads;
    if (!uploads)
        return;
    while (uploads->oldest)
        forget_oldest(device, uploads);
    free(uploads->entries.items);
    free(uploads);
}

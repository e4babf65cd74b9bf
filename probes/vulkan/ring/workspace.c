#include "vulkan/ring/workspace.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/list.h"
#include "common/ring.h"
#include "vulkan/ring/shared_block.h"
#include "vulkan/ring/uploads.h"

/* A list of buffers that is not mapped costs an upload at each change, so more is spent on it. */
#define LIST_HEAP_DIVISOR 4

typedef struct WorkspaceMemory {
    SharedBlock block;
    /* If the block cannot be mapped, this is uploaded to it. Shaders find new buffers here. */
    SharedBlock original;
    /* What the host writes to, which is the start of one of those. */
    Workspace *start;
    /* Reading a device's memory back is slow, so the list by address is kept here too. */
    LIST(AddressRange) by_address;
    LIST(uint32_t) free_places;
    uint32_t places;
} WorkspaceMemory;

typedef struct {
    uint64_t handle;
    VkDeviceSize size;
    VkDeviceAddress address; /* 0 until it is listed */
    uint32_t place;
} Buffer;

VkDeviceSize workspace_sheet_offset(uint32_t bank) {
    VkDeviceSize sheet_size = settings.digests ? MOST_DIGEST_SLOTS * sizeof(DigestSlot) : 0;
    return SHADOWS_OFFSET + (settings.follows_workgroups ? SHADOWS_BYTES : 0) + bank * sheet_size;
}

static uint32_t bank_count(const Device *device) {
    return device->has_second_bank ? LAUNCH_BANKS : 1;
}

VkDeviceSize workspace_table_offset(const Device *device, uint32_t bank) {
    VkDeviceSize table_size = settings.has_tables ? TABLE_WORDS * WORD_BYTES : 0;
    return workspace_sheet_offset(bank_count(device)) + bank * table_size;
}

static void fill_index_tables(IndexTables *tables) {
    for (uint32_t place = 0; place < INDEX_TABLE_LENGTH; place++) {
        tables->of_8_bits[place] = place;
        tables->of_16_bits[place] = place | INDEX_TABLE_EXPONENT >> 16;
        tables->of_32_bits[place] = place | INDEX_TABLE_EXPONENT;
    }
}

static bool upload(Device *device, const WorkspaceMemory *memory, const void *part, size_t size) {
    VkDeviceSize offset = (const char *)part - (const char *)memory->start;
    return uploads_add(device, (Upload){memory->block.buffer, offset, size, part});
}

/* Only the first call can fail. */
static bool upload_buffers(Device *device, const WorkspaceMemory *memory) {
    if (memory->block.on_device)
        return true;
    const LiveBuffers *live = &memory->start->buffers;
    size_t by_address_size = memory->by_address.count * sizeof(AddressRange);
    return upload(device, memory, live, offsetof(LiveBuffers, by_address) + by_address_size);
}

/* A workgroup clears its shadow itself. */
static bool fill(Device *device, WorkspaceMemory *memory) {
    const SharedBlock *block = &memory->block;
    if (!block->on_device && shared_block_init_mapped(&memory->original, device, sizeof(Workspace)))
        return false;
    const SharedBlock *written = block->on_device ? block : &memory->original;
    Workspace *start = memory->start = memset(written->on_device, 0, sizeof(Workspace));
    start->buffers.original = written->address;
    fill_index_tables(&start->index_tables);
    if (block->on_device)
        return true;
    return uploads_add(device, (Upload){block->buffer, 0, sizeof(Workspace), NULL}) &&
           upload(device, memory, &start->index_tables, sizeof(IndexTables)) &&
           upload_buffers(device, memory);
}

static void release(Device *device, WorkspaceMemory *memory) {
    shared_block_deinit(&memory->original, device);
    shared_block_deinit(&memory->block, device);
    free(memory->by_address.items);
    free(memory->free_places.items);
    free(memory);
}

static WorkspaceMemory *create(Device *device) {
    size_t size = ring_whole_units(workspace_table_offset(device, bank_count(device)));
    uint32_t divisor = settings.lists_buffers ? LIST_HEAP_DIVISOR : COUNTERS_HEAP_DIVISOR;
    WorkspaceMemory *memory = calloc(1, sizeof *memory);
    VkResult result = memory ? shared_block_init_local(&memory->block, device, size, divisor)
                             : VK_ERROR_OUT_OF_HOST_MEMORY;
    if (result == VK_SUCCESS && !fill(device, memory)) {
        uploads_cancel(device, memory->block.buffer);
        result = VK_ERROR_OUT_OF_HOST_MEMORY;
    }
    if (result == VK_SUCCESS) {
        shared_block_log(&memory->block, device, "workspace");
        return memory;
    }
    connection_report(PROBLEM_NO_WORKSPACE, device->dispatch.device_id, result);
    if (memory)
        release(device, memory);
    return NULL;
}

/* Takes the lock, which the caller releases. */
static WorkspaceMemory *lock_memory(Device *device) {
    Checking *checking = &device->checking;
    pthread_mutex_lock(&checking->lock);
    bool is_needed = settings.lists_buffers || settings.follows_workgroups || settings.has_tables;
    if (!checking->has_tried && is_needed) {
        checking->has_tried = true;
        checking->memory = create(device);
    }
    return checking->memory;
}

VkDeviceAddress workspace_address(Device *device) {
    const WorkspaceMemory *memory = lock_memory(device);
    pthread_mutex_unlock(&device->checking.lock);
    return memory ? memory->block.address : 0;
}

VkBuffer workspace_buffer(Device *device) {
    const WorkspaceMemory *memory = lock_memory(device);
    pthread_mutex_unlock(&device->checking.lock);
    return memory ? memory->block.buffer : VK_NULL_HANDLE;
}

VkDeviceSize workspace_bytes_in(const Device *device, uint32_t heap) {
    const WorkspaceMemory *memory = device->checking.memory;
    if (!memory)
        return 0;
    return (memory->block.type.heapIndex == heap ? memory->block.size : 0) +
           (memory->original.type.heapIndex == heap ? memory->original.size : 0);
}

void workspace_destroy(Device *device) {
    WorkspaceMemory *memory = device->checking.memory;
    table_deinit(&device->checking.buffers, free);
    table_deinit(&device->checking.render_passes, free);
    if (device->process != getpid())
        return;
    uploads_destroy(device);
    if (memory)
        release(device, memory);
}

static LiveBuffers *live_buffers(const WorkspaceMemory *memory) {
    return &memory->start->buffers;
}

static void publish_from(const WorkspaceMemory *memory, uint32_t first) {
    LiveBuffers *live = live_buffers(memory);
    memcpy(&live->by_address[first], &memory->by_address.items[first],
           (memory->by_address.count - first) * sizeof(AddressRange));
    live->by_address_count = memory->by_address.count;
    live->in_place_count = memory->places;
}

static bool list(WorkspaceMemory *memory, Buffer *buffer, VkDeviceAddress address) {
    AddressRange range = {address, address + buffer->size};
    bool is_full = !memory->free_places.count && memory->places == MOST_BUFFERS;
    if (is_full || !LIST_ADD(memory->by_address, range))
        return false;
    if (memory->free_places.count)
        buffer->place = memory->free_places.items[--memory->free_places.count];
    else
        buffer->place = memory->places++;
    AddressRange *ranges = memory->by_address.items;
    uint32_t index = memory->by_address.count - 1;
    for (; index && ranges[index - 1].start > address; index--)
        ranges[index] = ranges[index - 1];
    ranges[index] = live_buffers(memory)->in_place[buffer->place] = range;
    buffer->address = address;
    publish_from(memory, index);
    return true;
}

static void unlist(WorkspaceMemory *memory, const Buffer *buffer) {
    AddressRange *ranges = memory->by_address.items;
    uint32_t index = --memory->by_address.count;
    while (ranges[index].start != buffer->address ||
           ranges[index].end != buffer->address + buffer->size)
        index--;
    memmove(&ranges[index], &ranges[index + 1],
            (memory->by_address.count - index) * sizeof *ranges);
    live_buffers(memory)->in_place[buffer->place] = (AddressRange){0};
    /* Without memory for this, the place only stays unused. */
    (void)LIST_ADD(memory->free_places, buffer->place);
    publish_from(memory, index);
}

static VkResult create_buffer(VkDevice handle, const VkBufferCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkBuffer *made) {
    Device *device = device_of(handle);
    VkResult result = device->dispatch.driver.CreateBuffer(handle, info, allocator, made);
    if (result == VK_SUCCESS) {
        Buffer buffer = {HANDLE(*made), .size = info->size};
        table_add_copy(&device->checking.buffers, &buffer, sizeof buffer);
    }
    return result;
}

/* A program can know a buffer's address only by asking for it. */
static VkDeviceAddress get_address(VkDevice handle, const VkBufferDeviceAddressInfo *info) {
    Device *device = device_of(handle);
    VkDeviceAddress address = device->dispatch.driver.GetBufferDeviceAddress(handle, info);
    if (device->printing.obstacle.problem)
        return address;
    WorkspaceMemory *memory = lock_memory(device);
    Buffer *buffer = table_find(&device->checking.buffers, HANDLE(info->buffer));
    bool is_new = memory && address && !(buffer && buffer->address);
    if (is_new && !(buffer && list(memory, buffer, address))) {
        if (!live_buffers(memory)->is_incomplete)
            connection_report(PROBLEM_TOO_MANY_BUFFERS, device->dispatch.device_id, MOST_BUFFERS);
        live_buffers(memory)->is_incomplete = true;
    }
    if (is_new)
        upload_buffers(device, memory);
    pthread_mutex_unlock(&device->checking.lock);
    return address;
}

static void destroy_buffer(VkDevice handle, VkBuffer destroyed,
                           const VkAllocationCallbacks *allocator) {
    Device *device = device_of(handle);
    Buffer *buffer = table_remove(&device->checking.buffers, HANDLE(destroyed));
    if (buffer && buffer->address) {
        WorkspaceMemory *memory = lock_memory(device);
        unlist(memory, buffer);
        upload_buffers(device, memory);
        pthread_mutex_unlock(&device->checking.lock);
    }
    free(buffer);
    device->dispatch.driver.DestroyBuffer(handle, destroyed, allocator);
}

const Hook workspace_hooks[] = {
    HOOK(CreateBuffer, create_buffer, &settings.lists_buffers),
    HOOK(GetBufferDeviceAddress, get_address, &settings.lists_buffers),
    HOOK(DestroyBuffer, destroy_buffer, &settings.lists_buffers),
    {0},
};

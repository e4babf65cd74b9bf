#include "vulkan/ring/message_ring.h"

#include <stdlib.h>
#include <unistd.h>

#include "vulkan/core/results.h"
#include "vulkan/ring/mirror.h"
#include "vulkan/ring/uploads.h"
#include "vulkan/ring/workspace.h"

static VkDeviceSize heap_size(const Device *device, const VkMemoryType *type) {
    return device->memory.memoryHeaps[type->heapIndex].size;
}

static uint32_t fit_slots(uint32_t slots, VkDeviceSize heap) {
    while (!settings.is_ring_size_given && slots > MAPPING_UNIT / SLOT_BYTES &&
           (VkDeviceSize)slots * SLOT_BYTES > heap / SLOTS_HEAP_DIVISOR)
        slots /= 2;
    return slots;
}

/* On a small heap, the counters end after fewer sites. */
static size_t fit_counters(VkDeviceSize heap) {
    VkDeviceSize share = heap / COUNTERS_HEAP_DIVISOR;
    return share < SLOTS_OFFSET ? ring_whole_units(share ? share : 1) : SLOTS_OFFSET;
}

static uint32_t sites_within(size_t counters_size) {
    size_t count = (counters_size - offsetof(Counters, sites)) / sizeof(SiteCounters);
    return count < MAX_SITES ? count : MAX_SITES;
}

static VkDeviceSize largest_local_heap(const Device *device) {
    VkDeviceSize largest = 0;
    for (uint32_t index = 0; index < device->memory.memoryHeapCount; index++) {
        VkMemoryHeap heap = device->memory.memoryHeaps[index];
        if (heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT && heap.size > largest)
            largest = heap.size;
    }
    return largest;
}

/* They never go to the host's memory for lack of room. They end after fewer sites instead. */
static VkResult create_local_counters(MessageRing *ring, Device *device, size_t most_size) {
    size_t size = fit_counters(largest_local_heap(device));
    size = size < most_size ? size : most_size;
    VkResult result = shared_block_init_local(&ring->local, device, size, COUNTERS_HEAP_DIVISOR);
    if (result != VK_SUCCESS)
        result = shared_block_init_local(&ring->local, device, MAPPING_UNIT, COUNTERS_HEAP_DIVISOR);
    return result;
}

static bool fill_local_counters(MessageRing *ring, Device *device) {
    const SharedBlock *local = &ring->local;
    size_t size = sizeof ring->first_counters;
    if (local->on_device) {
        memset(local->on_device, 0, local->size);
        memcpy(local->on_device, ring->host_counters, size);
        return true;
    }
    memcpy(ring->first_counters, ring->host_counters, size);
    pthread_mutex_lock(&device->checking.lock);
    bool is_added = uploads_add(device, (Upload){local->buffer, 0, local->size, NULL}) &&
                    uploads_add(device, (Upload){local->buffer, 0, size, ring->first_counters});
    if (!is_added)
        uploads_cancel(device, local->buffer);
    pthread_mutex_unlock(&device->checking.lock);
    return is_added;
}

static void release(const Device *device, MessageRing *ring) {
    if (ring->mirror)
        mirror_destroy(ring->mirror);
    shared_block_deinit(&ring->local, device);
    shared_block_deinit(&ring->block, device);
    free(ring);
}

/* Fills both the ring and what the collector must know of it. */
static VkResult set_up(MessageRing *ring, RingInfo *info, Device *device, uint32_t wanted_slots) {
    const VkMemoryType *type = shared_block_likely_type(device);
    if (!type)
        return VK_ERROR_FEATURE_NOT_PRESENT;
    SharedBlock *block = &ring->block;
    info->slots = fit_slots(wanted_slots, heap_size(device, type));
    info->counters_size = fit_counters(heap_size(device, type));
    size_t size = info->counters_size + ring_whole_units((size_t)info->slots * SLOT_BYTES);
    VkResult result = shared_block_init(block, device, info->sharing, size);
    if (result == VK_SUCCESS && !shared_block_takes_atomics(block))
        result = create_local_counters(ring, device, info->counters_size);
    if (result != VK_SUCCESS)
        return result;
    info->slots_address = block->address + info->counters_size;
    info->counters_address = ring->local.size ? ring->local.address : block->address;
    ring->most_sites = sites_within(ring->local.size ? ring->local.size : info->counters_size);
    ring->host_counters = (Counters *)block->on_device;
    ring_init(&ring->shared, block->shared, block->shared + info->counters_size, info->slots);
    for (uint32_t bank = 0; bank < LAUNCH_BANKS; bank++)
        ring->host_counters->banks[bank].workspace = workspace_address(device);
    char *slots = block->on_device + info->counters_size;
    if (info->sharing == SHARING_COPY &&
        !(ring->mirror = mirror_create(ring->host_counters, slots, &ring->shared)))
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    if (ring->local.size && !fill_local_counters(ring, device))
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    return VK_SUCCESS;
}

static void announce(const MessageRing *ring, const Device *device, const RingInfo *info,
                     uint64_t start) {
    connection_send_descriptor(MESSAGE_RING, info, sizeof *info, ring->block.descriptor);
    shared_block_log(&ring->block, device, ring->local.size ? "slots" : "slots and counters");
    if (ring->local.size)
        shared_block_log(&ring->local, device, "counters");
    emit_ring(info->device, ring->block.size, info->sharing, event_clock() - start);
}

static VkResult create(Device *device, Sharing sharing, uint32_t wanted_slots) {
    uint64_t start = event_clock();
    MessageRing *ring = calloc(1, sizeof *ring);
    if (!ring)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    RingInfo info = {.device = device->dispatch.device_id, .sharing = sharing};
    VkResult result = set_up(ring, &info, device, wanted_slots);
    if (result == VK_SUCCESS)
        announce(ring, device, &info, start);
    if (ring->block.size)
        close(ring->block.descriptor);
    if (result == VK_SUCCESS) {
        ring->older = device->printing.ring;
        ring->index = ring->older ? ring->older->index + 1 : 0;
        device->printing.ring = ring;
    } else {
        release(device, ring);
    }
    return result;
}

static VkResult try_each_way(Device *device, uint32_t wanted_slots) {
    const bool *can_share = device->printing.can_share;
    VkResult result = VK_ERROR_FEATURE_NOT_PRESENT;
    for (Sharing way = settings.first_sharing; way <= SHARING_COPY; way++) {
        /* It is for one driver, so its absence is no news. */
        if (way == SHARING_OPAQUE_FD && !can_share[way])
            continue;
        result =
            can_share[way] ? create(device, way, wanted_slots) : VK_ERROR_EXTENSION_NOT_PRESENT;
        if (result == VK_SUCCESS)
            break;
        emit_sharing_failed(device->dispatch.device_id, way, result);
    }
    return result;
}

static bool would_outgrow(const Device *device, const MessageRing *ring, uint32_t wanted_slots) {
    const VkMemoryType *type = shared_block_likely_type(device);
    return fit_slots(wanted_slots, heap_size(device, type)) > ring->shared.capacity;
}

/* A ring that cannot be outgrown for lack of memory stays in use, and counts what it drops. */
static void provide(Device *device, bool has_printf) {
    Printing *printing = &device->printing;
    uint32_t slots = has_printf ? settings.ring_slots : settings.ring_slots_without_printf;
    if (printing->obstacle.problem || slots <= printing->most_slots_tried)
        return;
    printing->most_slots_tried = slots;
    if (printing->ring && !would_outgrow(device, printing->ring, slots))
        return;
    VkResult result = try_each_way(device, slots);
    if (!printing->ring && printing->has_coherent_memory) {
        printing->has_coherent_memory = false;
        result = try_each_way(device, slots);
    }
    if (!printing->ring)
        printing->obstacle = (Notice){PROBLEM_NO_RING, .detail = result};
}

void message_ring_prepare(Device *device) {
    if (device->printing.ring || device->process != getpid())
        return;
    pthread_mutex_lock(&device->printing.lock);
    provide(device, false);
    pthread_mutex_unlock(&device->printing.lock);
}

MessageRing *message_ring_require(Device *device, bool has_printf) {
    Printing *printing = &device->printing;
    if (device->process != getpid())
        return NULL;
    if (!connection_alive()) {
        events_note_unsent_problem();
        return NULL;
    }
    provide(device, has_printf);
    if (!printing->ring)
        connection_report(printing->obstacle.problem, device->dispatch.device_id,
                          printing->obstacle.detail);
    return printing->ring;
}

MessageRing *message_ring_of(const Device *device) {
    MessageRing *ring = device->printing.ring;
    return ring && device->process == getpid() ? ring : NULL;
}

VkResult message_ring_upload(Device *device, VkQueue queue, uint32_t family) {
    MessageRing *ring = message_ring_of(device);
    if (!ring)
        return VK_SUCCESS;
    VkResult result = uploads_submit(device, queue, family);
    if (uploads_are_in_doubt(device))
        SHARED_STORE(ring->shared.counters->has_unordered_uploads, FLAG_SET);
    return result;
}

VkDeviceSize message_ring_bytes_in(const Device *device, uint32_t heap) {
    VkDeviceSize total = workspace_bytes_in(device, heap);
    for (const MessageRing *ring = message_ring_of(device); ring; ring = ring->older) {
        if (ring->local.type.heapIndex == heap)
            total += ring->local.size;
        if (ring->block.type.heapIndex == heap)
            total += ring->block.size;
    }
    return total;
}

void message_ring_destroy(Device *device) {
    MessageRing *ring = message_ring_of(device);
    if (!ring)
        return;
    /* The program should have waited. If it has not, a shader would write to freed memory. */
    VkResult result = device->dispatch.driver.DeviceWaitIdle(device->handle);
    if (result < 0)
        failed(&device->dispatch, result, "vkDeviceWaitIdle", PROBLEM_NONE);
    while (ring) {
        MessageRing *older = ring->older;
        release(device, ring);
        ring = older;
    }
    DeviceKey key = {device->dispatch.device_id};
    connection_send(MESSAGE_RING_CLOSED, &key, sizeof key, NULL, 0);
}

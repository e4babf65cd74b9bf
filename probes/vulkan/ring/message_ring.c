#include "vulkan/ring/message_ring.h"

#include <stdlib.h>
#include <unistd.h>

#include "vulkan/core/results.h"
#include "vulkan/ring/mirror.h"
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

/* Atomics on the host's memory cross the bus. The copying thread gets no counters on the device,
 * since it would have to read them all across the bus, uncached, at every submit. */
static void try_counters_on_device(MessageRing *ring, Device *device, Sharing sharing,
                                   const VkMemoryType *slots_type) {
    const VkMemoryType *type = shared_block_likely_type(device, NEAR_DEVICE);
    if (type && !(slots_type->propertyFlags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT) &&
        sharing != SHARING_COPY && device->printing.can_share[SHARING_DMA_BUF])
        shared_block_init(&ring->counters, device, SHARING_DMA_BUF, NEAR_DEVICE,
                          fit_counters(heap_size(device, type)));
}

static void release(const Device *device, MessageRing *ring) {
    if (ring->mirror)
        mirror_destroy(ring->mirror);
    shared_block_deinit(&ring->counters, device);
    shared_block_deinit(&ring->slots, device);
    free(ring);
}

static void close_descriptors(const MessageRing *ring) {
    if (ring->counters.size)
        close(ring->counters.descriptor);
    if (ring->slots.size)
        close(ring->slots.descriptor);
}

/* Fills both the ring and what the collector must know of it. */
static VkResult set_up(MessageRing *ring, RingInfo *info, Device *device, uint32_t wanted_slots) {
    const VkMemoryType *type = shared_block_likely_type(device, NEAR_HOST);
    if (!type)
        return VK_ERROR_FEATURE_NOT_PRESENT;
    try_counters_on_device(ring, device, info->sharing, type);
    info->slots = fit_slots(wanted_slots, heap_size(device, type));
    size_t slots_offset = ring->counters.size ? 0 : fit_counters(heap_size(device, type));
    size_t size = slots_offset + ring_whole_units((size_t)info->slots * SLOT_BYTES);
    VkResult result = shared_block_init(&ring->slots, device, info->sharing, NEAR_HOST, size);
    if (result != VK_SUCCESS)
        return result;
    const SharedBlock *counters = ring->counters.size ? &ring->counters : &ring->slots;
    info->counters_size = ring->counters.size ? ring->counters.size : slots_offset;
    info->counters_address = counters->address;
    info->slots_address = ring->slots.address + slots_offset;
    ring->counters_buffer = counters->buffer;
    ring->most_sites = sites_within(info->counters_size);
    ring_init(&ring->shared, counters->shared, ring->slots.shared + slots_offset, info->slots);
    ((Counters *)counters->on_device)->workspace = workspace_address(device);
    if (info->sharing != SHARING_COPY)
        return VK_SUCCESS;
    ring->mirror =
        mirror_create(counters->on_device, ring->slots.on_device + slots_offset, &ring->shared);
    return ring->mirror ? VK_SUCCESS : VK_ERROR_OUT_OF_HOST_MEMORY;
}

static void announce(const MessageRing *ring, const RingInfo *info, uint64_t start) {
    if (ring->counters.size) {
        connection_send_descriptor(MESSAGE_RING_COUNTERS, &(DeviceKey){info->device},
                                   sizeof(DeviceKey), ring->counters.descriptor);
        emit_ring_counters(info->device, ring->counters.size, ring->counters.type.heapIndex);
    }
    connection_send_descriptor(MESSAGE_RING, info, sizeof *info, ring->slots.descriptor);
    if (ring->slots.type.propertyFlags & VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD)
        emit_ring_coherent(info->device);
    emit_ring(info->device, ring->slots.size, info->sharing, event_clock() - start);
}

static VkResult create(Device *device, Sharing sharing, uint32_t wanted_slots) {
    uint64_t start = event_clock();
    MessageRing *ring = calloc(1, sizeof *ring);
    if (!ring)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    RingInfo info = {.device = device->dispatch.device_id, .sharing = sharing};
    VkResult result = set_up(ring, &info, device, wanted_slots);
    if (result == VK_SUCCESS)
        announce(ring, &info, start);
    close_descriptors(ring);
    if (result == VK_SUCCESS) {
        ring->older = device->printing.ring;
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
    const VkMemoryType *type = shared_block_likely_type(device, NEAR_HOST);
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

VkDeviceSize message_ring_bytes_in(const Device *device, uint32_t heap) {
    VkDeviceSize total = workspace_bytes_in(device, heap);
    for (const MessageRing *ring = message_ring_of(device); ring; ring = ring->older) {
        if (ring->counters.type.heapIndex == heap)
            total += ring->counters.size;
        if (ring->slots.type.heapIndex == heap)
            total += ring->slots.size;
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

#include "vulkan/commands/closings.h"

#include <stdlib.h>

#include "vulkan/commands/count_sheet.h"
#include "vulkan/core/barrier.h"
#include "vulkan/core/own_commands.h"

/* A sheet has room for a power of two of sites, so that it is seldom outgrown. */
#define LEAST_SITES 8

/* A sheet, and the closings that are recorded for it. With no fence nothing says when those may be
 * freed, so one that is outgrown stays until the device is destroyed. */
typedef struct Generation {
    struct Generation *older;
    CountSheet sheet;
    struct Closing *idle;
} Generation;

typedef struct Closing {
    struct Closing *next;
    Generation *generation;
    uint32_t number;
    VkCommandBuffer commands;
} Closing;

typedef struct QueueClosings {
    struct QueueClosings *next;
    VkQueue queue;
    VkCommandPool pool;
    /* Where no counters are copied, this one closes every batch. It is for `barrier_ring`. */
    VkCommandBuffer barrier;
    const MessageRing *barrier_ring;
    Generation *generation;
    SeenCounts seen;
    uint32_t last_number;
    /* Its first word is the number of the last closing that has run. */
    Readback progress;
    /* That closing, which cannot be used again while the word has its number. */
    Closing *reached;
    Closing *first_awaited, *last_awaited;
} QueueClosings;

static bool has_local_counters(const MessageRing *ring) {
    return ring && (ring->local.size || has_local_counters(ring->older));
}

/* A processor's caches need no barrier. */
bool closings_are_needed(const Device *device) {
    const MessageRing *ring = device->printing.site_count ? message_ring_of(device) : NULL;
    return ring && (device->type != VK_PHYSICAL_DEVICE_TYPE_CPU || has_local_counters(ring));
}

static QueueClosings *closings_of(Device *device, VkQueue queue, uint32_t family) {
    QueueClosings *own = device->work.closings;
    while (own && own->queue != queue)
        own = own->next;
    if (!own && (own = malloc(sizeof *own))) {
        *own = (QueueClosings){device->work.closings, .queue = queue};
        device->work.closings = own;
    }
    if (own && !own->pool)
        own->pool = own_commands_create_pool(device, family, 0);
    return own;
}

static VkCommandBuffer begin(const Device *device, const QueueClosings *own) {
    VkCommandBuffer commands = own_commands_allocate(device, own->pool);
    /* As far as Vulkan knows, it is still pending when it is submitted again. */
    VkCommandBufferUsageFlags usage = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT;
    return own_commands_begin(device, commands, usage) ? commands : NULL;
}

static void show_slots(const Device *device, const MessageRing *ring, VkCommandBuffer commands) {
    for (; ring; ring = ring->older)
        barrier_on_buffer(device, commands, ring->block.buffer,
                          (Scope){VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_ACCESS_SHADER_WRITE_BIT},
                          (Scope){VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT});
}

static VkCommandBuffer take_barrier(const Device *device, QueueClosings *own,
                                    const MessageRing *ring) {
    if (own->barrier_ring == ring)
        return own->barrier;
    VkCommandBuffer commands = begin(device, own);
    if (!commands)
        return NULL;
    show_slots(device, ring, commands);
    if (device->dispatch.driver.EndCommandBuffer(commands))
        return NULL;
    own->barrier_ring = ring;
    return own->barrier = commands;
}

static Generation *current_generation(const Device *device, QueueClosings *own, MessageRing *ring) {
    uint32_t needed = device->printing.site_count, sites = LEAST_SITES;
    Generation *last = own->generation;
    if (last && last->sheet.newest == ring && last->sheet.sites >= needed)
        return last;
    while (sites < needed)
        sites *= 2;
    Generation *generation = calloc(1, sizeof *generation);
    if (!generation)
        return NULL;
    if (!count_sheet_init(&generation->sheet, device, ring, sites, &own->seen)) {
        count_sheet_deinit(&generation->sheet, device);
        free(generation);
        return NULL;
    }
    generation->older = last;
    return own->generation = generation;
}

static bool prepare_progress(const Device *device, QueueClosings *own) {
    if (own->progress.capacity)
        return true;
    if (!readback_reserve(&own->progress, device, 0))
        return false;
    own->progress.words[0] = 0;
    return true;
}

static bool record(const Device *device, const QueueClosings *own, Closing *closing) {
    const Commands *driver = &device->dispatch.driver;
    const CountSheet *sheet = &closing->generation->sheet;
    VkCommandBuffer commands = closing->commands = begin(device, own);
    if (!commands)
        return false;
    count_sheet_copy(sheet, device, commands);
    show_slots(device, sheet->newest, commands);
    driver->CmdFillBuffer(commands, own->progress.buffer, 0, WORD_BYTES, closing->number);
    /* All commands, so that a semaphore that the batch signals at any stage waits for this. */
    barrier_on_buffer(device, commands, own->progress.buffer, TRANSFER_WRITES,
                      (Scope){VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT,
                              VK_ACCESS_TRANSFER_WRITE_BIT | VK_ACCESS_HOST_READ_BIT});
    return driver->EndCommandBuffer(commands) == VK_SUCCESS;
}

static Closing *take_idle(const Device *device, QueueClosings *own, Generation *generation) {
    Closing *closing = generation->idle;
    if (closing) {
        generation->idle = closing->next;
        closing->next = NULL;
        return closing;
    }
    if (!(closing = malloc(sizeof *closing)))
        return NULL;
    *closing = (Closing){.generation = generation, .number = ++own->last_number};
    if (record(device, own, closing))
        return closing;
    free(closing);
    return NULL;
}

static void say_whether_counts_are_awaited(const Device *device, bool is_awaited) {
    for (MessageRing *ring = message_ring_of(device); ring; ring = ring->older)
        if (ring->local.size)
            SHARED_STORE(ring->host_counters->awaits_counts, is_awaited ? FLAG_SET : 0);
}

static VkCommandBuffer take_copy(const Device *device, QueueClosings *own, MessageRing *ring) {
    Generation *generation = current_generation(device, own, ring);
    Closing *closing =
        generation && prepare_progress(device, own) ? take_idle(device, own, generation) : NULL;
    if (!closing)
        return NULL;
    *(own->first_awaited ? &own->last_awaited->next : &own->first_awaited) = closing;
    own->last_awaited = closing;
    say_whether_counts_are_awaited(device, true);
    return closing->commands;
}

VkCommandBuffer closings_take(Device *device, VkQueue queue, uint32_t family) {
    pthread_mutex_lock(&device->work.lock);
    MessageRing *ring = message_ring_of(device);
    QueueClosings *own = closings_of(device, queue, family);
    VkCommandBuffer commands = NULL;
    if (own && has_local_counters(ring))
        commands = take_copy(device, own, ring);
    else if (own)
        commands = take_barrier(device, own, ring);
    pthread_mutex_unlock(&device->work.lock);
    return commands;
}

static void pass_first_awaited(QueueClosings *own) {
    if (own->reached) {
        own->reached->next = own->reached->generation->idle;
        own->reached->generation->idle = own->reached;
    }
    own->reached = own->first_awaited;
    own->first_awaited = own->reached->next;
}

static void collect(QueueClosings *own) {
    uint32_t number = SHARED_LOAD(*(const uint32_t *)own->progress.words);
    if (number == (own->reached ? own->reached->number : 0))
        return;
    do
        pass_first_awaited(own);
    while (own->first_awaited && own->reached->number != number);
    count_sheet_merge(&own->reached->generation->sheet, &own->seen);
}

void closings_collect(Device *device) {
    if (!has_local_counters(message_ring_of(device)))
        return;
    bool is_awaited = false;
    pthread_mutex_lock(&device->work.lock);
    for (QueueClosings *own = device->work.closings; own; own = own->next) {
        if (own->first_awaited)
            collect(own);
        is_awaited |= own->first_awaited != NULL;
    }
    say_whether_counts_are_awaited(device, is_awaited);
    pthread_mutex_unlock(&device->work.lock);
}

static void free_closings(Closing *closing) {
    while (closing) {
        Closing *next = closing->next;
        free(closing);
        closing = next;
    }
}

static void destroy(const Device *device, QueueClosings *own) {
    device->dispatch.driver.DestroyCommandPool(device->handle, own->pool, NULL);
    while (own->generation) {
        Generation *generation = own->generation;
        own->generation = generation->older;
        count_sheet_deinit(&generation->sheet, device);
        free_closings(generation->idle);
        free(generation);
    }
    free_closings(own->first_awaited);
    free(own->reached);
    seen_counts_deinit(&own->seen);
    readback_deinit(&own->progress, device);
    free(own);
}

void closings_deinit(Device *device) {
    if (!device->work.closings || !message_ring_of(device))
        return;
    VkResult result = device->dispatch.driver.DeviceWaitIdle(device->handle);
    closings_collect(device);
    /* Unless the device is lost, those that have not run by now are of submits that failed. */
    if (result == VK_SUCCESS)
        say_whether_counts_are_awaited(device, false);
    while (device->work.closings) {
        QueueClosings *own = device->work.closings;
        device->work.closings = own->next;
        destroy(device, own);
    }
}

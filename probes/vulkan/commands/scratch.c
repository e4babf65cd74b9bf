#include "vulkan/commands/scratch.h"

#include "common/ring.h"
#include "vulkan/ring/shared_block.h"

/* Each batch in flight has one, so a larger one is not kept for the next. */
#define MOST_KEPT_READBACK (4 << 20)
#define ANY_ACCESS                                                                                 \
    (VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_READ_BIT |        \
     VK_ACCESS_TRANSFER_WRITE_BIT)

typedef struct ScratchBlock {
    SharedBlock block;
    _Atomic uint32_t users;
} ScratchBlock;

typedef struct Scratch {
    ScratchBlock *footprints[LAUNCH_BANKS], *stamps[LAUNCH_BANKS];
    uint32_t most_stamp_bytes;
} Scratch;

static VkDeviceSize largest_own_heap(const Device *device) {
    VkDeviceSize largest = 0;
    for (uint32_t index = 0; index < device->memory.memoryHeapCount; index++) {
        const VkMemoryHeap *heap = &device->memory.memoryHeaps[index];
        if (heap->flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT && heap->size > largest)
            largest = heap->size;
    }
    return largest;
}

/* Takes the lock, which the caller releases. NULL if memory has run out. */
static Scratch *lock_scratch(Device *device) {
    pthread_mutex_lock(&device->work.lock);
    if (!device->work.scratch && (device->work.scratch = calloc(1, sizeof(Scratch)))) {
        VkDeviceSize share = largest_own_heap(device) / STAMPS_HEAP_DIVISOR;
        device->work.scratch->most_stamp_bytes =
            share < MOST_STAMP_BYTES ? share : MOST_STAMP_BYTES;
    }
    return device->work.scratch;
}

uint32_t scratch_most_stamp_bytes(Device *device) {
    const Scratch *scratch = lock_scratch(device);
    uint32_t most = scratch ? scratch->most_stamp_bytes : 0;
    pthread_mutex_unlock(&device->work.lock);
    return most;
}

static void let_go(ScratchBlock **held, const Device *device) {
    if (*held && !--(*held)->users) {
        shared_block_deinit(&(*held)->block, device);
        free(*held);
    }
    *held = NULL;
}

/* Makes the bank's block large enough, and returns it with one more user. */
static ScratchBlock *take(ScratchBlock **of_bank, Device *device, size_t size, bool *is_new) {
    size_t old_size = *of_bank ? (*of_bank)->block.size : 0;
    if ((*is_new = old_size < size)) {
        /* Growth by steps keeps a program whose buffers grow from needing a block for each. */
        size_t grown = old_size + old_size / 4;
        size = ring_whole_units(size < grown && grown <= MOST_STAMP_BYTES ? grown : size);
        let_go(of_bank, device);
        ScratchBlock *made = calloc(1, sizeof *made);
        if (!made || shared_block_init_local(&made->block, device, size, UINT32_MAX)) {
            free(made);
            return NULL;
        }
        made->users = 1;
        *of_bank = made;
    }
    (*of_bank)->users++;
    return *of_bank;
}

static void take_footprints(ScratchUse *use, Device *device, ScratchBlock **of_bank, size_t size) {
    bool is_new;
    if (of_bank && readback_reserve(&use->readback, device, size))
        use->footprints = take(of_bank, device, size, &is_new);
    use->footprint_bytes = size;
    if (!use->footprints)
        connection_report(PROBLEM_NO_FOOTPRINTS, device->dispatch.device_id, size);
}

static void take_stamps(ScratchUse *use, Device *device, Scratch *scratch, uint32_t bank,
                        const TableHead *head) {
    bool is_new;
    use->stamps = scratch ? take(&scratch->stamps[bank], device, head->stamp_bytes, &is_new) : NULL;
    if (!use->stamps) {
        connection_report(PROBLEM_NO_STAMPS, device->dispatch.device_id, head->stamp_bytes);
        if (scratch)
            scratch->most_stamp_bytes = head->stamp_bytes / 2;
        return;
    }
    VkDeviceSize size = use->stamps->block.size;
    bool clears_all = is_new || head->cleared_stamp_bytes > size;
    use->cleared_stamp_bytes = clears_all ? size : head->cleared_stamp_bytes;
}

void scratch_take(ScratchUse *use, Device *device, const Batch *batch) {
    if (!batch->table || !device->checking.memory)
        return;
    TableHead *head = (TableHead *)(batch->table + TABLE_HEAD * WORD_BYTES);
    uint32_t bank = batch_bank(batch);
    Scratch *scratch = lock_scratch(device);
    if (head->footprint_bytes)
        take_footprints(use, device, scratch ? &scratch->footprints[bank] : NULL,
                        head->footprint_bytes);
    if (head->stamp_bytes)
        take_stamps(use, device, scratch, bank, head);
    pthread_mutex_unlock(&device->work.lock);
    head->footprints = use->footprints ? use->footprints->block.address : 0;
    head->stamps = use->stamps ? use->stamps->block.address : 0;
}

static void order(const Device *device, VkCommandBuffer commands, const ScratchBlock *own) {
    VkBufferMemoryBarrier barrier = {VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
                                     .srcAccessMask = ANY_ACCESS,
                                     .dstAccessMask = ANY_ACCESS,
                                     .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                     .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                     .buffer = own->block.buffer,
                                     .size = VK_WHOLE_SIZE};
    const VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    device->dispatch.driver.CmdPipelineBarrier(commands, all, all, 0, 0, NULL, 1, &barrier, 0,
                                               NULL);
}

static void clear(const Device *device, VkCommandBuffer commands, const ScratchBlock *own,
                  VkDeviceSize size) {
    if (!own || !size)
        return;
    order(device, commands, own);
    device->dispatch.driver.CmdFillBuffer(commands, own->block.buffer, 0, size, 0);
    order(device, commands, own);
}

void scratch_clear(const ScratchUse *use, const Device *device, VkCommandBuffer commands) {
    clear(device, commands, use->footprints, use->footprint_bytes);
    clear(device, commands, use->stamps, use->cleared_stamp_bytes);
}

void scratch_end(ScratchUse *use, const Device *device, uint64_t first_launch,
                 VkCommandBuffer commands) {
    if (!(use->is_awaited = use->footprints))
        return;
    use->first_launch = first_launch;
    VkBufferCopy region = {0, READBACK_START, use->footprint_bytes};
    order(device, commands, use->footprints);
    device->dispatch.driver.CmdCopyBuffer(commands, use->footprints->block.buffer,
                                          use->readback.buffer, 1, &region);
    readback_end(&use->readback, device, commands);
}

void scratch_report(ScratchUse *use, const Device *device) {
    const void *words = use->is_awaited ? readback_contents(&use->readback) : NULL;
    if (!words)
        return;
    use->is_awaited = false;
    FootprintsHead head = {use->first_launch, .device = device->dispatch.device_id};
    size_t size;
    connection_send(MESSAGE_FOOTPRINTS, &head, sizeof head, words, use->footprint_bytes);
    /* So that what the program has waited for is judged when a capture ends. */
    connection_ask(MESSAGE_CATCH_UP, NULL, 0, &size);
}

void scratch_release(ScratchUse *use, const Device *device) {
    let_go(&use->footprints, device);
    let_go(&use->stamps, device);
    if (!use->is_awaited && use->readback.capacity > MOST_KEPT_READBACK)
        readback_deinit(&use->readback, device);
}

bool scratch_give_up(Device *device) {
    Scratch *scratch = device->work.scratch;
    bool had_any = false;
    for (uint32_t bank = 0; scratch && bank < LAUNCH_BANKS; bank++) {
        had_any |= scratch->footprints[bank] || scratch->stamps[bank];
        let_go(&scratch->footprints[bank], device);
        let_go(&scratch->stamps[bank], device);
    }
    return had_any;
}

void scratch_use_deinit(ScratchUse *use, const Device *device) {
    scratch_release(use, device);
    readback_deinit(&use->readback, device);
}

void scratch_deinit(Device *device) {
    scratch_give_up(device);
    free(device->work.scratch);
    device->work.scratch = NULL;
}

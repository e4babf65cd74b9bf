#include "vulkan/commands/marks.h"

#include "vulkan/ring/message_ring.h"

#define WORD(name) offsetof(LaunchWords, name)

static void order(const Device *device, VkCommandBuffer commands, const VkBuffer *buffers,
                  uint32_t count, VkDeviceSize start, VkPipelineStageFlags earlier,
                  VkPipelineStageFlags later, VkAccessFlags used) {
    VkBufferMemoryBarrier barriers[count];
    for (uint32_t index = 0; index < count; index++)
        barriers[index] = (VkBufferMemoryBarrier){VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
                                                  .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                                                  .dstAccessMask = used,
                                                  .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                                  .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                                  .buffer = buffers[index],
                                                  .offset = start,
                                                  .size = sizeof(LaunchBank)};
    device->dispatch.driver.CmdPipelineBarrier(commands, earlier, later, 0, 0, NULL, count,
                                               barriers, 0, NULL);
}

static void write_bank(const Device *device, VkCommandBuffer commands, uint32_t bank, size_t offset,
                       const void *words, size_t size) {
    const VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    const VkPipelineStageFlags transfer = VK_PIPELINE_STAGE_TRANSFER_BIT;
    const MessageRing *oldest = device->printing.ring;
    while (oldest->older)
        oldest = oldest->older;
    /* The host reads them too, to tell which launch had begun when a device hangs. So where shaders
     * read them from the device's own memory, they are written twice. */
    const VkBuffer buffers[] = {oldest->block.buffer, oldest->local.buffer};
    uint32_t count = oldest->local.size ? 2 : 1;
    VkDeviceSize start = offsetof(Counters, banks) + bank * sizeof(LaunchBank);
    order(device, commands, buffers, count, start, all, transfer, VK_ACCESS_TRANSFER_WRITE_BIT);
    for (uint32_t index = 0; index < count; index++)
        device->dispatch.driver.CmdUpdateBuffer(commands, buffers[index], start + offset, size,
                                                words);
    order(device, commands, buffers, count, start, transfer, all | VK_PIPELINE_STAGE_HOST_BIT,
          VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_HOST_READ_BIT);
}

static void write_words(const Device *device, VkCommandBuffer commands, uint32_t banks,
                        size_t offset, const void *words, size_t size) {
    for (uint32_t bank = 0; bank < LAUNCH_BANKS; bank++)
        if (banks >> bank & 1)
            write_bank(device, commands, bank, offset, words, size);
}

bool marks_are_on(const Device *device, uint32_t family) {
    return settings.numbers && message_ring_of(device) && device_runs_shaders_on(device, family);
}

static void mark(const Recording *recording, uint32_t banks, size_t offset, uint32_t value) {
    const Contents *now = &recording->now;
    if (marks_are_on(recording->device, recording->family) && !now->in_pass && !now->is_suspended)
        write_words(recording->device, (VkCommandBuffer)(uintptr_t)recording->handle, banks, offset,
                    &value, sizeof value);
}

void mark_launch(const Recording *recording, uint32_t bank, uint32_t ordinal) {
    mark(recording, 1u << bank, WORD(ordinal), ordinal);
}

void mark_offset(const Recording *recording, uint32_t banks, uint32_t offset) {
    mark(recording, banks, WORD(offset), offset);
}

/* A draw is known on the device by the first launch of its render pass. */
static uint64_t start_of_pass(const Recording *recording, uint64_t first, uint64_t launch) {
    for (uint32_t index = 0; index < recording->passes.count; index++) {
        PassSpan span = recording->passes.items[index];
        if (first + span.first <= launch && launch < first + span.end)
            return first + span.first;
    }
    return launch;
}

static bool overlaps(uint64_t first, uint32_t count, uint32_t lowest, uint32_t highest) {
    return lowest < first + count && (first <= highest || highest == LAST_NUMBER);
}

void mark_base(const Device *device, VkCommandBuffer commands, uint32_t banks,
               const Recording *recording, uint64_t first, uint32_t count, uint32_t frame,
               LaunchWords words) {
    bool is_kept = overlaps(frame, 1, settings.first_frame, settings.last_frame) &&
                   overlaps(first, count, settings.first_launch, settings.last_launch);
    if (recording) {
        words.base = first;
        words.directory_base -= words.base;
        words.mask = UINT32_MAX;
        words.first_kept = start_of_pass(recording, first, settings.first_launch);
        words.not_span = ~(uint32_t)(settings.last_launch - words.first_kept);
        /* Until the first mark, the number is that of no launch. */
        words.ordinal = -words.base;
    }
    if (!is_kept) {
        words.first_kept = NONE_KEPT;
        words.not_span = UINT32_MAX;
    }
    write_words(device, commands, banks, WORD(base), &words, sizeof words);
}

void mark_nothing(const Device *device, VkCommandBuffer commands, uint32_t banks) {
    write_words(device, commands, banks, offsetof(LaunchBank, spare), &(uint32_t){0}, WORD_BYTES);
}

void mark_end(const Device *device, VkCommandBuffer commands, uint32_t banks) {
    write_words(device, commands, banks, WORD(base), &(LaunchWords){0}, sizeof(LaunchWords));
}

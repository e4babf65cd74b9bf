#include "vulkan/commands/count_sheet.h"

#include <stdlib.h>

#include "vulkan/core/barrier.h"

/* One ring's part of a sheet. */
typedef struct {
    uint32_t head, refused;
    SiteCounters sites[];
} Counts;

static size_t size_of_counts(const CountSheet *sheet) {
    return sizeof(Counts) + sheet->sites * sizeof(SiteCounters);
}

static size_t offset_of(const CountSheet *sheet, const MessageRing *ring) {
    return READBACK_START + ring->index * size_of_counts(sheet);
}

static uint32_t sites_of(const CountSheet *sheet, const MessageRing *ring) {
    return sheet->sites < ring->most_sites ? sheet->sites : ring->most_sites;
}

bool count_sheet_init(CountSheet *sheet, const Device *device, MessageRing *newest, uint32_t sites,
                      SeenCounts *seen) {
    *sheet = (CountSheet){newest, sites, {0}};
    for (uint32_t index = 0; index <= newest->index; index++) {
        if (seen->of_ring[index])
            continue;
        /* Only the pages of the sites in use are ever touched. */
        if (!(seen->of_ring[index] = calloc(1, sizeof(Counters))))
            return false;
        seen->of_ring[index]->head = FIRST_POSITION;
    }
    return readback_reserve(&sheet->readback, device, (newest->index + 1) * size_of_counts(sheet));
}

static void copy_ring(const CountSheet *sheet, const MessageRing *ring, const Device *device,
                      VkCommandBuffer commands) {
    size_t start = offset_of(sheet, ring);
    VkBufferCopy regions[] = {
        {offsetof(Counters, head), start + offsetof(Counts, head), WORD_BYTES},
        {offsetof(Counters, refused), start + offsetof(Counts, refused), WORD_BYTES},
        {offsetof(Counters, sites), start + offsetof(Counts, sites),
         sites_of(sheet, ring) * sizeof(SiteCounters)},
    };
    barrier_on_buffer(device, commands, ring->local.buffer,
                      (Scope){VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_ACCESS_SHADER_WRITE_BIT},
                      (Scope){VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_READ_BIT});
    device->dispatch.driver.CmdCopyBuffer(commands, ring->local.buffer, sheet->readback.buffer,
                                          sizeof regions / sizeof *regions, regions);
}

void count_sheet_copy(const CountSheet *sheet, const Device *device, VkCommandBuffer commands) {
    /* lavapipe 22.3 skips a barrier that begins a command buffer, so a spare word is cleared. */
    device->dispatch.driver.CmdFillBuffer(commands, sheet->readback.buffer, 0, WORD_BYTES, 0);
    for (const MessageRing *ring = sheet->newest; ring; ring = ring->older)
        if (ring->local.size)
            copy_ring(sheet, ring, device, commands);
    barrier_on_buffer(device, commands, sheet->readback.buffer, TRANSFER_WRITES,
                      (Scope){VK_PIPELINE_STAGE_TRANSFER_BIT | VK_PIPELINE_STAGE_HOST_BIT,
                              VK_ACCESS_TRANSFER_WRITE_BIT | VK_ACCESS_HOST_READ_BIT});
}

/* A counter only rises, but it wraps, and another queue may have brought a later value already.
 * This queue's own values come in order, so both are measured from the last of those. */
static void merge_word(uint32_t *merged, uint32_t *seen, const uint32_t *copied) {
    uint32_t value = __atomic_load_n(copied, __ATOMIC_RELAXED);
    if (value == *seen)
        return;
    if (value - *seen > *merged - *seen)
        SHARED_STORE(*merged, value);
    *seen = value;
}

static void merge_ring(Counters *merged, Counters *seen, const Counts *copied, uint32_t sites) {
    for (uint32_t site = 0; site < sites; site++) {
        merge_word(&merged->sites[site].over_limit, &seen->sites[site].over_limit,
                   &copied->sites[site].over_limit);
        merge_word(&merged->sites[site].dropped, &seen->sites[site].dropped,
                   &copied->sites[site].dropped);
    }
    merge_word(&merged->refused, &seen->refused, &copied->refused);
    merge_word(&merged->head, &seen->head, &copied->head);
}

void count_sheet_merge(const CountSheet *sheet, SeenCounts *seen) {
    for (const MessageRing *ring = sheet->newest; ring; ring = ring->older) {
        const char *copied = (const char *)sheet->readback.words + offset_of(sheet, ring);
        if (ring->local.size)
            merge_ring(ring->host_counters, seen->of_ring[ring->index], (const Counts *)copied,
                       sites_of(sheet, ring));
    }
}

void count_sheet_deinit(CountSheet *sheet, const Device *device) {
    readback_deinit(&sheet->readback, device);
}

void seen_counts_deinit(SeenCounts *seen) {
    for (uint32_t index = 0; index < MOST_RINGS; index++)
        free(seen->of_ring[index]);
}

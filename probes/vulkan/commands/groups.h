/* Parts a batch into groups: command buffers that nothing may come between, since a render pass is
 * suspended at each join. */
#pragma once

#include "vulkan/commands/recordings.h"

typedef struct {
    Recording **recordings; /* some may be NULL */
    uint32_t count;
    uint64_t first_launch;
    uint32_t frame;
    VkQueue queue;
    uint32_t banks; /* a bit for each bank of launch words that it uses */
    char *table;    /* for its shaders, or NULL */
    size_t table_size;
} Batch;

/* No other queue uses one of the batch's banks meanwhile, so what belongs to any of them serves. */
static inline uint32_t batch_bank(const Batch *batch) {
    return batch->banks ? __builtin_ctz(batch->banks) : 0;
}

/* Past the last group, `start` is the batch's count. */
typedef struct {
    uint32_t start, end;
    uint64_t first_launch;
    uint32_t launches;
} Group;

Group group_first(const Batch *batch);
Group group_next(const Batch *batch, Group before);
/* Its one recording, or NULL if its launches can have no numbers on the device. */
const Recording *group_numbered_recording(const Batch *batch, Group group);

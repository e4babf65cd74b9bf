#include "vulkan/commands/recordings.h"

/* Changes whenever a handle may have come to stand for another command buffer. */
static _Atomic uint64_t recordings_freed;

Recording *recording_of(VkCommandBuffer commands) {
    static _Thread_local struct {
        VkCommandBuffer commands;
        uint64_t freed;
        Recording *recording;
    } last;
    uint64_t freed = recordings_freed;
    if (last.commands != commands || last.freed != freed || !last.recording) {
        last.recording = table_find(&device_of(commands)->work.recordings, HANDLE(commands));
        last.commands = commands;
        last.freed = freed;
    }
    return last.recording;
}

bool recording_bears_on_launches(const Recording *recording) {
    const Contents *now = &recording->now;
    return now->count || now->open_labels || now->ends_outer_label;
}

const Recording *recordings_find_launches(Recording *const *recordings, uint32_t count) {
    for (uint32_t index = 0; index < count; index++)
        if (recordings[index] && recordings[index]->now.count)
            return recordings[index];
    return NULL;
}

void recording_destroy(Recording *recording) {
    recordings_freed++;
    free(recording->passes.items);
    free(recording->stopwatches.items);
    free(recording);
}

#include "vulkan/commands/launch_counts.h"

static _Atomic uint64_t submitted, unsubmitted;

static void start_again_in_child(void) {
    submitted = unsubmitted = 0;
}

__attribute__((constructor)) static void watch_for_fork(void) {
    pthread_atfork(NULL, NULL, start_again_in_child);
}

uint64_t launches_take_numbers(uint64_t count) {
    return (submitted += count) - count + 1;
}

uint64_t launches_submitted(void) {
    return submitted;
}

void launches_note_recorded(Recording *recording, uint32_t count) {
    if (settings.cuts) {
        recording->now.unsubmitted += count;
        unsubmitted += count;
    }
}

void launches_note_settled(Recording *recording) {
    /* Two queues may get a command buffer at once. */
    if (settings.cuts)
        unsubmitted -= __atomic_exchange_n(&recording->now.unsubmitted, 0, __ATOMIC_RELAXED);
}

uint64_t launches_unsubmitted(void) {
    return unsubmitted;
}

#include "common/events.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "common/ring.h"

#define SLOT_PAYLOAD_BYTES ((EVENT_SLOT_WORDS - PAYLOAD_START) * WORD_BYTES)

static Ring ring;
static _Atomic bool started;
static _Thread_local uint32_t thread_id;

void events_start(void) {
    int descriptor = ring_create_file(ring_size(EVENT_SLOTS, EVENT_SLOT_WORDS));
    if (descriptor >= 0 && ring_map(&ring, descriptor, EVENT_SLOTS, EVENT_SLOT_WORDS)) {
        connection_send_descriptor(MESSAGE_EVENT_RING, NULL, 0, descriptor);
        started = true;
    } else {
        connection_report(PROBLEM_NO_EVENT_RING, 0, errno);
    }
    if (descriptor >= 0)
        close(descriptor);
}

void events_forget(void) {
    started = false;
    thread_id = 0;
    ring_unmap(&ring);
}

void events_note_unsent_problem(void) {
    if (started)
        SHARED_STORE(ring.counters->has_unsent_problem, 1);
}

/* Tells an exit from a kill. It takes no lock, since a signal handler may have called exit. */
__attribute__((destructor)) static void note_exit(void) {
    if (started)
        SHARED_STORE(ring.counters->has_exited, 1);
}

void events_wait_until_read(void) {
    if (started)
        ring_wait(&ring, SHARED_LOAD(ring.counters->head));
}

uint64_t event_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static bool claim(uint32_t count, uint32_t *position) {
    Counters *counters = ring.counters;
    *position = SHARED_LOAD(counters->head);
    do {
        /* Waiting for half the ring, not just for room, keeps the waits few. */
        if (ring_is_behind(&ring, *position + count - ring.capacity) &&
            !ring_wait(&ring, *position - ring.capacity / 2)) {
            __atomic_fetch_add(&counters->refused, 1, __ATOMIC_RELAXED);
            return false;
        }
    } while (!__atomic_compare_exchange_n(&counters->head, position, *position + count, true,
                                          __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE));
    return true;
}

void event_write(uint32_t kind, uint32_t device, const uint64_t *fields, size_t field_count,
                 const void *trailing, size_t trailing_size) {
    if (!started)
        return;
    if (!thread_id)
        thread_id = syscall(SYS_gettid);
    EventHead head = {event_clock(), thread_id, device, trailing_size};
    size_t fields_size = field_count * sizeof *fields;
    size_t size = sizeof head + fields_size + trailing_size;
    uint32_t count = (size + SLOT_PAYLOAD_BYTES - 1) / SLOT_PAYLOAD_BYTES, first;
    char payload[count * SLOT_PAYLOAD_BYTES];
    memset(payload, 0, sizeof payload);
    char *end = mempcpy(mempcpy(payload, &head, sizeof head), fields, fields_size);
    if (trailing_size)
        memcpy(end, trailing, trailing_size);
    if (!claim(count, &first))
        return;
    for (uint32_t part = 0; part < count; part++) {
        uint32_t *slot = ring.slots + ((first + part) & (ring.capacity - 1)) * EVENT_SLOT_WORDS;
        slot[1] = kind | (count - 1 - part) << REMAINING_SHIFT | (part ? 0 : FIRST_SLOT);
        memcpy(slot + PAYLOAD_START, payload + part * SLOT_PAYLOAD_BYTES, SLOT_PAYLOAD_BYTES);
        SHARED_STORE(slot[0], ring_tag(first + part, slot, EVENT_SLOT_WORDS));
    }
}

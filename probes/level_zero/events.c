/* The program's events, of which those with timestamps serve as stopwatches. */
#include "level_zero/calls.h"
#include "level_zero/handles.h"
#include "level_zero/stopwatches.h"

static void pool_made(Call *call) {
    const EventPoolDesc *description = ARGUMENT(EventPoolDesc *, call, 1);
    uint32_t flags = EVENT_POOL_FLAG_KERNEL_TIMESTAMP | EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP;
    if (description->flags & flags)
        stopwatch_add(
            *ARGUMENT(Handle *, call, 4),
            chain_has(description->pNext, STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC));
}

/* The handle may have been that of an event that went with its pool. */
static void note_new(Handle event) {
    stopwatch_remove(event);
    handle_note(HANDLE_EVENT, event);
}

static void event_made(Call *call) {
    Handle event = *ARGUMENT(Handle *, call, 2);
    note_new(event);
    stopwatch_add_from_pool(event, HANDLE(call, 0));
}

static void counter_made(Call *call) {
    /* Both functions' descriptions have the same flags, in the place where a pool's has its own. */
    const EventPoolDesc *description = ARGUMENT(EventPoolDesc *, call, 2);
    Handle event = *ARGUMENT(Handle *, call, 3);
    /* The loader has no handle for this event then, so the probe could not read it. */
    if (call->has_other_handles)
        return;
    note_new(event);
    if (description && description->flags & (EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP |
                                             EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP))
        stopwatch_add(event, true);
}

static void queried(Call *call) {
    stopwatch_read(HANDLE(call, 0), false);
}

static void resetting(Call *call) {
    stopwatch_read(HANDLE(call, 0), true);
}

static void going(Call *call) {
    stopwatch_read(HANDLE(call, 0), true);
    stopwatch_remove(HANDLE(call, 0));
}

static void signalled(Call *call) {
    stopwatch_skip(HANDLE(call, 0));
}

static void put_in_mutable_list(Call *call) {
    stopwatch_abandon(handle_for_loader(HANDLE(call, 2)));
}

const Hook event_hooks[] = {
    {"zeEventPoolCreate", .succeeded = pool_made},
    {"zeEventPoolDestroy", .before = going},
    {"zeEventCreate", .succeeded = event_made},
    {"zeEventCounterBasedCreate", .succeeded = counter_made},
    {"zexCounterBasedEventCreate2", .succeeded = counter_made, .is_extension = true},
    {"zeEventDestroy", .before = going},
    {"zeEventHostReset", .before = resetting},
    {"zeEventQueryKernelTimestamp", .succeeded = queried},
    {"zeEventHostSignal", queried, .succeeded = signalled},
    {"zeCommandListUpdateMutableCommandSignalEventExp", .before = put_in_mutable_list,
     .is_extension = true},
    {0},
};

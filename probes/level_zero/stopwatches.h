/* A stopwatch is an event that gets a kernel's timestamps. It is the program's own if that has
 * them, and otherwise one of ours. There are none without --timing. The probe never waits for one.
 *
 * An event holds the times of one signal, and does not say which. So a reading counts only if
 *  - just one signal has been submitted since the last reading, and the times have changed; or
 *  - all signals went to one queue, which is known to be past them. It is then of the last.
 *
 * That one of ours is signalled does not mean that the device has finished with it: Intel's driver
 * keeps a list in order by having the device wait for each kernel's event, and a reset just then
 * makes it wait for ever. So the host resets one of ours only
 *  - in an immediate list, once a later one is signalled, or the list is known to be past it;
 *  - in a regular list, once the list is reset or destroyed. Until then the list resets it itself.
 */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

#include "level_zero/api.h"

/* What a queue or an immediate list has been given to signal, in order. */
typedef struct Timeline {
    Handle queue, device;
    TAILQ_HEAD(, Stopwatch) unread;
    Handle held; /* the last of ours that was read, for which the device may yet wait */
    TAILQ_ENTRY(Timeline) link;
} Timeline;

void timeline_init(Timeline *timeline, Handle queue, Handle device);
/* After the queue has been destroyed. */
void timeline_deinit(Timeline *timeline);

/* One of ours that is not signalled, or NULL. One for an immediate list is given back by itself. */
Handle stopwatch_take(Handle context, bool is_for_immediate_list);
/* No list may have it in a command any more. */
void stopwatch_give_back(Handle event);
void stopwatches_leave_context(Handle context);

/* The program's events and pools that have timestamps. An event inherits from its pool. */
void stopwatch_add(Handle event_or_pool, bool is_counter_based);
void stopwatch_add_from_pool(Handle event, Handle pool);
void stopwatch_remove(Handle event_or_pool);

/* The rest do nothing with an event that is no stopwatch. */
bool stopwatch_exists(Handle event);
/* Commands that the probe does not follow may signal it, so it is never read or given back. */
void stopwatch_abandon(Handle event);
/* The host has signalled it, so the times that it holds are no launch's. */
void stopwatch_skip(Handle event);
/* Before and after a call that submits a signal, even one that fails. The fence may be NULL. */
void stopwatch_submitting(Handle event, Timeline *timeline);
void stopwatch_submitted(Handle event, Timeline *timeline, Handle fence);
/* `is_idle` if the call that the program is making demands that the device has finished with it. */
void stopwatch_read(Handle event, bool is_idle);

/* Marks what has been submitted so far. Another thread may submit more during a wait. */
uint64_t stopwatches_mark(void);
/* The program has learnt that this queue, fence or device is past the mark. It may be NULL. */
void stopwatches_read_all(Handle finished, uint64_t mark);

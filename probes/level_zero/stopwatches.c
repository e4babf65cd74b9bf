#include "level_zero/stopwatches.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "common/table.h"
#include "level_zero/calls.h"
#include "level_zero/driver.h"
#include "level_zero/event_pools.h"

/* A program may never wait in a way that can be seen. */
#define SUBMITS_BETWEEN_READINGS 256

/* The signals that have been submitted since the last reading. */
typedef enum { NONE, ONE, SEVERAL, ON_SEVERAL_QUEUES } Signals;

typedef struct Stopwatch {
    uint64_t handle;
    Handle context; /* if it is ours */
    Handle pool;    /* if it is the program's */
    bool is_one_use, is_counter_based, is_abandoned;
    uint64_t start, end; /* as last read */
    Signals signals;
    /* These are of the last signal. The serial is 0 while that is being submitted. */
    Handle queue, fence;
    uint64_t serial;
    Timeline *timeline; /* that has it among the unread */
    TAILQ_ENTRY(Stopwatch) link;
} Stopwatch;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Table stopwatches = EMPTY_TABLE;
static TAILQ_HEAD(, Timeline) timelines = TAILQ_HEAD_INITIALIZER(timelines);
static _Atomic uint64_t last_serial;

/* Returns NULL, or a stopwatch with the lock held. It does not go by the settings, since a
 * stopwatch may outlive the capture that made it, and each of its signals must still be counted. */
static Stopwatch *acquire(Handle event) {
    if (!stopwatch_exists(event))
        return NULL;
    pthread_mutex_lock(&lock);
    Stopwatch *stopwatch = table_find(&stopwatches, ADDRESS(event));
    if (!stopwatch)
        pthread_mutex_unlock(&lock);
    return stopwatch;
}

static void leave_timeline(Stopwatch *stopwatch) {
    if (stopwatch->timeline)
        TAILQ_REMOVE(&stopwatch->timeline->unread, stopwatch, link);
    stopwatch->timeline = NULL;
}

static void discard(uint64_t handle) {
    Stopwatch *stopwatch = table_remove(&stopwatches, handle);
    if (stopwatch)
        leave_timeline(stopwatch);
    free(stopwatch);
}

static void recycle(Handle event) {
    Stopwatch *stopwatch = table_find(&stopwatches, ADDRESS(event));
    if (stopwatch && stopwatch->context && !stopwatch->is_abandoned) {
        event_pools_give_back(stopwatch->context, event);
        discard(stopwatch->handle);
    }
}

/* Intel's driver waits for the timestamps of a counter-based event, so the status comes first. The
 * device may reset the event in mid-query, so two queries must agree. */
static bool fetch_new_times(Stopwatch *stopwatch) {
    Handle event = (Handle)(uintptr_t)stopwatch->handle;
    KernelTimestampResult times[2] = {0};
    for (int index = 0; index < 2; index++)
        if (driver()->zeEventQueryStatus(event) ||
            driver()->zeEventQueryKernelTimestamp(event, &times[index]))
            return false;
    uint64_t start = times[0].global.kernelStart, end = times[0].global.kernelEnd;
    if (start != times[1].global.kernelStart || end != times[1].global.kernelEnd ||
        (start == stopwatch->start && end == stopwatch->end))
        return false;
    stopwatch->start = start;
    stopwatch->end = end;
    return true;
}

/* Returns whether the signals were seen to have happened. */
static bool try_reading(Stopwatch *stopwatch, bool is_idle) {
    if (!stopwatch->signals || !stopwatch->serial || stopwatch->is_abandoned ||
        (stopwatch->signals != ONE && !is_idle) || !fetch_new_times(stopwatch))
        return false;
    if (stopwatch->signals != ON_SEVERAL_QUEUES)
        emit_stopwatch(0, stopwatch->handle, stopwatch->start, stopwatch->end);
    return true;
}

static void settle(Stopwatch *stopwatch) {
    stopwatch->signals = NONE;
    leave_timeline(stopwatch);
}

static void hold(Timeline *timeline, Handle event) {
    recycle(timeline->held);
    timeline->held = event;
}

static void read_timeline(Timeline *timeline, Handle finished, uint64_t mark) {
    bool is_past = finished && (finished == timeline->queue || finished == timeline->device);
    for (Stopwatch *each = TAILQ_FIRST(&timeline->unread), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        bool is_idle = each->serial <= mark && (is_past || (finished && finished == each->fence));
        if (each->signals == ON_SEVERAL_QUEUES && finished != timeline->device)
            is_idle = false;
        if (try_reading(each, is_idle) || is_idle) {
            settle(each);
            if (each->is_one_use)
                hold(timeline, (Handle)(uintptr_t)each->handle);
        } else if (each->signals == ONE && (each->context || each->is_counter_based)) {
            /* Nothing else resets these, so the queue is not here yet. A long one costs a query. */
            break;
        }
    }
}

void timeline_init(Timeline *timeline, Handle queue, Handle device) {
    *timeline = (Timeline){.queue = queue, .device = device};
    TAILQ_INIT(&timeline->unread);
    pthread_mutex_lock(&lock);
    TAILQ_INSERT_TAIL(&timelines, timeline, link);
    pthread_mutex_unlock(&lock);
}

void timeline_deinit(Timeline *timeline) {
    pthread_mutex_lock(&lock);
    read_timeline(timeline, NULL, 0);
    if (TAILQ_EMPTY(&timeline->unread))
        hold(timeline, NULL);
    while (!TAILQ_EMPTY(&timeline->unread))
        leave_timeline(TAILQ_FIRST(&timeline->unread));
    TAILQ_REMOVE(&timelines, timeline, link);
    pthread_mutex_unlock(&lock);
}

Handle stopwatch_take(Handle context, bool is_for_immediate_list) {
    pthread_mutex_lock(&lock);
    Handle event = event_pools_take(context);
    discard(ADDRESS(event));
    Stopwatch ours = {ADDRESS(event), context, .is_one_use = is_for_immediate_list};
    if (event && !table_add_copy(&stopwatches, &ours, sizeof ours))
        event = NULL;
    pthread_mutex_unlock(&lock);
    return event;
}

void stopwatch_give_back(Handle event) {
    Stopwatch *stopwatch = acquire(event);
    if (!stopwatch)
        return;
    bool was_refused = !stopwatch->serial;
    if (was_refused || !stopwatch->signals || try_reading(stopwatch, true))
        recycle(event);
    pthread_mutex_unlock(&lock);
}

static bool forget_ours(Handle event) {
    Stopwatch *stopwatch = table_find(&stopwatches, ADDRESS(event));
    bool is_idle = !stopwatch || !stopwatch->signals || try_reading(stopwatch, true);
    discard(ADDRESS(event));
    Timeline *timeline;
    TAILQ_FOREACH(timeline, &timelines, link) {
        if (timeline->held == event)
            timeline->held = NULL;
    }
    return is_idle;
}

void stopwatches_leave_context(Handle context) {
    pthread_mutex_lock(&lock);
    event_pools_destroy(context, forget_ours);
    pthread_mutex_unlock(&lock);
}

void stopwatch_add(Handle event_or_pool, bool is_counter_based) {
    Stopwatch theirs = {ADDRESS(event_or_pool), .is_counter_based = is_counter_based};
    if (settings.timing)
        table_add_copy(&stopwatches, &theirs, sizeof theirs);
}

void stopwatch_add_from_pool(Handle event, Handle pool) {
    Stopwatch *model = acquire(pool);
    if (!model)
        return;
    Stopwatch theirs = {ADDRESS(event), .pool = pool, .is_counter_based = model->is_counter_based};
    table_add_copy(&stopwatches, &theirs, sizeof theirs);
    pthread_mutex_unlock(&lock);
}

/* A program may destroy a pool and leave its events, which must not be read after that. */
static void leave_pool(Handle pool) {
    Timeline *timeline;
    TAILQ_FOREACH(timeline, &timelines, link) {
        for (Stopwatch *each = TAILQ_FIRST(&timeline->unread), *next; each; each = next) {
            next = TAILQ_NEXT(each, link);
            if (each->pool == pool)
                discard(each->handle);
        }
    }
}

void stopwatch_remove(Handle event_or_pool) {
    Stopwatch *stopwatch = acquire(event_or_pool);
    if (!stopwatch)
        return;
    if (!stopwatch->pool && !stopwatch->serial)
        leave_pool(event_or_pool);
    discard(stopwatch->handle);
    pthread_mutex_unlock(&lock);
}

bool stopwatch_exists(Handle event) {
    return event && table_find(&stopwatches, ADDRESS(event));
}

void stopwatch_abandon(Handle event) {
    Stopwatch *stopwatch = acquire(event);
    if (!stopwatch)
        return;
    try_reading(stopwatch, false);
    settle(stopwatch);
    stopwatch->is_abandoned = true;
    pthread_mutex_unlock(&lock);
}

void stopwatch_skip(Handle event) {
    Stopwatch *stopwatch = acquire(event);
    if (!stopwatch)
        return;
    fetch_new_times(stopwatch);
    if (stopwatch->signals)
        stopwatch->is_abandoned = true;
    settle(stopwatch);
    pthread_mutex_unlock(&lock);
}

void stopwatch_submitting(Handle event, Timeline *timeline) {
    Stopwatch *stopwatch = acquire(event);
    if (!stopwatch)
        return;
    /* A counter-based event stands for its last signal alone. */
    if (try_reading(stopwatch, false) || !stopwatch->signals || stopwatch->is_counter_based)
        stopwatch->signals = ONE;
    else if (stopwatch->queue != timeline->queue)
        stopwatch->signals = ON_SEVERAL_QUEUES;
    else if (stopwatch->signals == ONE)
        stopwatch->signals = SEVERAL;
    leave_timeline(stopwatch);
    stopwatch->queue = timeline->queue;
    stopwatch->serial = 0;
    pthread_mutex_unlock(&lock);
}

void stopwatch_submitted(Handle event, Timeline *timeline, Handle fence) {
    Stopwatch *stopwatch = acquire(event);
    if (!stopwatch)
        return;
    leave_timeline(stopwatch);
    stopwatch->fence = fence;
    stopwatch->serial = ++last_serial;
    if (!stopwatch->is_abandoned) {
        stopwatch->timeline = timeline;
        TAILQ_INSERT_TAIL(&timeline->unread, stopwatch, link);
    }
    if (stopwatch->serial % SUBMITS_BETWEEN_READINGS == 0)
        read_timeline(timeline, NULL, 0);
    pthread_mutex_unlock(&lock);
}

void stopwatch_read(Handle event, bool is_idle) {
    Stopwatch *stopwatch = acquire(event);
    if (!stopwatch)
        return;
    if (try_reading(stopwatch, is_idle) || is_idle)
        settle(stopwatch);
    pthread_mutex_unlock(&lock);
}

uint64_t stopwatches_mark(void) {
    return last_serial;
}

void stopwatches_read_all(Handle finished, uint64_t mark) {
    if (!last_serial)
        return;
    pthread_mutex_lock(&lock);
    Timeline *timeline;
    TAILQ_FOREACH(timeline, &timelines, link) {
        read_timeline(timeline, finished, mark);
    }
    pthread_mutex_unlock(&lock);
}

#include "level_zero/stopwatches.h"

#include "common/table.h"
#include "level_zero/calls.h"
#include "level_zero/devices.h"
#include "level_zero/driver.h"

#define EVENTS_IN_POOL 256
#define CLOCK_PERIOD_NANOSECONDS 100000000

/* Ours in one context. */
typedef struct {
    uint64_t context;
    LIST(Handle) pools, events, idle;
} Stock;

/* One of the program's pools that have timestamps, or an event from one. */
typedef struct {
    uint64_t handle;
    Handle pool;
    bool is_expected; /* and so in `expected` */
    bool is_recorded; /* in a regular list, which may signal it again and again */
} ProgramsOwn;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Table stocks = EMPTY_TABLE;
static Stopwatches *running;
static Table programs = EMPTY_TABLE;
static LIST(ProgramsOwn *) expected;

static Stock *stock_of(Handle context) {
    Stock *stock = table_find(&stocks, ADDRESS(context));
    return stock ? stock
                 : table_add_copy(&stocks, &(Stock){.context = ADDRESS(context)}, sizeof(Stock));
}

static Handle make_event(Stock *stock, Handle context) {
    uint32_t flags = EVENT_POOL_FLAG_HOST_VISIBLE | EVENT_POOL_FLAG_KERNEL_TIMESTAMP;
    EventPoolDesc pool_description = {STRUCTURE_TYPE_EVENT_POOL_DESC, NULL, flags, EVENTS_IN_POOL};
    EventDesc description = {STRUCTURE_TYPE_EVENT_DESC, NULL, stock->events.count % EVENTS_IN_POOL,
                             EVENT_SCOPE_FLAG_HOST, EVENT_SCOPE_FLAG_HOST};
    Handle pool, event;
    if (stock->events.count == stock->pools.count * EVENTS_IN_POOL &&
        (driver()->zeEventPoolCreate(context, &pool_description, 0, NULL, &pool) ||
         !LIST_ADD(stock->pools, pool)))
        return NULL;
    pool = stock->pools.items[stock->pools.count - 1];
    if (driver()->zeEventCreate(pool, &description, &event) || !LIST_ADD(stock->events, event))
        return NULL;
    return event;
}

static void make_idle(Handle context, Handle event) {
    Stock *stock = table_find(&stocks, ADDRESS(context));
    if (stock && !driver()->zeEventHostReset(event))
        (void)LIST_ADD(stock->idle, event);
}

static bool read_event(Handle event) {
    KernelTimestampResult times = {0};
    if (driver()->zeEventQueryKernelTimestamp(event, &times))
        return false;
    emit_stopwatch(0, ADDRESS(event), times.global.kernelStart, times.global.kernelEnd);
    return true;
}

/* Stops at the first that is not ready, so a long queue costs one query. */
static void read_list(Stopwatches *list) {
    Handle *events = list->events.items;
    while (list->read < list->events.count && read_event(events[list->read]))
        list->read++;
    if (!list->are_one_use || !list->read)
        return;
    for (uint32_t index = 0; index < list->read; index++)
        make_idle(list->context, events[index]);
    list->events.count -= list->read;
    memmove(events, events + list->read, list->events.count * sizeof *events);
    list->read = 0;
}

static void start_running(Stopwatches *list) {
    if (!list->are_running) {
        list->are_running = true;
        list->next = running;
        running = list;
    }
}

static void stop_running(Stopwatches *list) {
    if (!list->are_running)
        return;
    read_list(list);
    Stopwatches **link = &running;
    while (*link != list)
        link = &(*link)->next;
    *link = list->next;
    list->are_running = false;
}

Handle stopwatches_take(Handle context) {
    Handle event = NULL;
    pthread_mutex_lock(&lock);
    Stock *stock = stock_of(context);
    if (stock)
        event =
            stock->idle.count ? stock->idle.items[--stock->idle.count] : make_event(stock, context);
    pthread_mutex_unlock(&lock);
    return event;
}

void stopwatches_give_back(Handle context, Handle event) {
    pthread_mutex_lock(&lock);
    make_idle(context, event);
    pthread_mutex_unlock(&lock);
}

void stopwatches_add(Stopwatches *list, Handle context, Handle event, bool is_immediate) {
    pthread_mutex_lock(&lock);
    list->context = context;
    list->are_one_use = is_immediate;
    if (LIST_ADD(list->events, event) && is_immediate) {
        start_running(list);
        /* A program may never wait in a way that can be seen. */
        if (list->events.count % EVENTS_IN_POOL == 0)
            read_list(list);
    }
    pthread_mutex_unlock(&lock);
}

void stopwatches_rewind(Stopwatches *list) {
    if (!list->context)
        return;
    pthread_mutex_lock(&lock);
    stop_running(list);
    for (uint32_t index = 0; index < list->events.count; index++)
        driver()->zeEventHostReset(list->events.items[index]);
    list->read = 0;
    pthread_mutex_unlock(&lock);
}

void stopwatches_start(Stopwatches *list) {
    if (!list->context)
        return;
    pthread_mutex_lock(&lock);
    start_running(list);
    pthread_mutex_unlock(&lock);
}

void stopwatches_release(Stopwatches *list) {
    if (!list->context)
        return;
    pthread_mutex_lock(&lock);
    stop_running(list);
    /* An immediate list may be reset while its kernels run, and those will yet signal. */
    for (uint32_t index = 0; !list->are_one_use && index < list->events.count; index++)
        make_idle(list->context, list->events.items[index]);
    free(list->events.items);
    *list = (Stopwatches){0};
    pthread_mutex_unlock(&lock);
}

void stopwatches_leave_context(Handle context) {
    pthread_mutex_lock(&lock);
    for (Stopwatches *list = running, *next; list; list = next) {
        next = list->next;
        if (list->context == context)
            stop_running(list);
    }
    Stock *stock = table_remove(&stocks, ADDRESS(context));
    pthread_mutex_unlock(&lock);
    if (!stock)
        return;
    for (uint32_t index = 0; index < stock->events.count; index++)
        driver()->zeEventDestroy(stock->events.items[index]);
    for (uint32_t index = 0; index < stock->pools.count; index++)
        driver()->zeEventPoolDestroy(stock->pools.items[index]);
    free(stock->pools.items);
    free(stock->events.items);
    free(stock->idle.items);
    free(stock);
}

void stopwatches_read_clock(Handle device) {
    static _Thread_local Handle last_device;
    static _Thread_local uint64_t last_time;
    if (!settings.timing)
        return;
    uint64_t now = event_clock(), host, ticks = 0;
    if (device == last_device && now - last_time < CLOCK_PERIOD_NANOSECONDS)
        return;
    last_device = device;
    last_time = now;
    uint32_t key = device_key(device);
    if (!driver()->zeDeviceGetGlobalTimestamps(device, &host, &ticks))
        emit_clock(key, ticks);
}

void stopwatches_read_ours(void) {
    if (!settings.timing)
        return;
    pthread_mutex_lock(&lock);
    for (Stopwatches *list = running, *next; list; list = next) {
        next = list->next;
        read_list(list);
        if (list->read == list->events.count)
            stop_running(list);
    }
    pthread_mutex_unlock(&lock);
}

bool stopwatches_is_programs(Handle event) {
    return settings.timing && table_find(&programs, ADDRESS(event));
}

void stopwatches_expect(Handle event, bool is_immediate) {
    pthread_mutex_lock(&lock);
    ProgramsOwn *own = table_find(&programs, ADDRESS(event));
    if (own) {
        own->is_recorded |= !is_immediate;
        own->is_expected = own->is_expected || LIST_ADD(expected, own);
    }
    pthread_mutex_unlock(&lock);
}

static void stop_expecting(uint32_t index) {
    expected.items[index]->is_expected = false;
    expected.items[index] = expected.items[--expected.count];
}

void stopwatches_read_expected(void) {
    if (!settings.timing)
        return;
    pthread_mutex_lock(&lock);
    for (uint32_t index = expected.count; index--;) {
        const ProgramsOwn *own = expected.items[index];
        if (read_event((Handle)(uintptr_t)own->handle) && !own->is_recorded)
            stop_expecting(index);
    }
    pthread_mutex_unlock(&lock);
}

void stopwatches_read_programs(Handle event) {
    if (stopwatches_is_programs(event))
        read_event(event);
}

static void remember(Handle handle, Handle pool) {
    ProgramsOwn own = {.handle = ADDRESS(handle), .pool = pool};
    table_add_copy(&programs, &own, sizeof own);
}

static void pool_made(Call *call) {
    uint32_t flags = EVENT_POOL_FLAG_KERNEL_TIMESTAMP | EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP;
    if (settings.timing && ARGUMENT(EventPoolDesc *, call, 1)->flags & flags)
        remember(*ARGUMENT(Handle *, call, 4), NULL);
}

static void event_made(Call *call) {
    if (stopwatches_is_programs(HANDLE(call, 0)))
        remember(*ARGUMENT(Handle *, call, 2), HANDLE(call, 0));
}

static void read_first_argument(Call *call) {
    stopwatches_read_programs(HANDLE(call, 0));
}

static void forget(Call *call) {
    if (!settings.timing)
        return;
    pthread_mutex_lock(&lock);
    ProgramsOwn *own = table_remove(&programs, ADDRESS(HANDLE(call, 0)));
    for (uint32_t index = 0; own && own->is_expected; index++)
        if (expected.items[index] == own)
            stop_expecting(index);
    pthread_mutex_unlock(&lock);
    free(own);
}

/* A program may destroy a pool and leave its events, which must not be read after that. */
static void pool_going(Call *call) {
    pthread_mutex_lock(&lock);
    for (uint32_t index = expected.count; index--;)
        if (expected.items[index]->pool == HANDLE(call, 0))
            stop_expecting(index);
    pthread_mutex_unlock(&lock);
    forget(call);
}

static void event_going(Call *call) {
    read_first_argument(call);
    forget(call);
}

const Hook stopwatch_hooks[] = {
    {"zeEventPoolCreate", .succeeded = pool_made},
    {"zeEventPoolDestroy", .before = pool_going},
    {"zeEventCreate", .succeeded = event_made},
    {"zeEventDestroy", .before = event_going},
    {"zeEventHostReset", .before = read_first_argument},
    {"zeEventQueryKernelTimestamp", .succeeded = read_first_argument},
    {0},
};

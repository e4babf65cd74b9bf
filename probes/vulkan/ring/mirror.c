#include "vulkan/ring/mirror.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define PERIOD_NANOSECONDS 1000000

struct Mirror {
    Ring source, *shared;
    /* Every slot before this position has been copied whole. */
    uint32_t copied;
    uint32_t site_count;
    pthread_t thread;
    bool stopping;
    pid_t process;
    struct Mirror *next;
};

/* One guards every copy and `stopping`, and the other the list. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, list_lock = PTHREAD_MUTEX_INITIALIZER;
static Mirror *mirrors;

static void copy_slots(Mirror *mirror, uint32_t end, bool past_holes) {
    bool whole_so_far = true;
    for (uint32_t position = mirror->copied; (int32_t)(end - position) > 0; position++) {
        size_t offset = (size_t)(position & (mirror->source.capacity - 1)) * SLOT_WORDS;
        uint32_t slot[SLOT_WORDS];
        memcpy(slot, mirror->source.slots + offset, sizeof slot);
        bool is_whole = slot[0] == ring_tag(position, slot, SLOT_WORDS);
        if (is_whole)
            memcpy(mirror->shared->slots + offset, slot, sizeof slot);
        else if (!past_holes)
            return;
        whole_so_far &= is_whole;
        mirror->copied += whole_so_far;
    }
}

static void copy(Mirror *mirror) {
    Counters *source = mirror->source.counters, *shared = mirror->shared->counters;
    /* Before the counts, which are whole once this is 0. */
    uint32_t awaits_counts = SHARED_LOAD(source->awaits_counts);
    if (awaits_counts)
        SHARED_STORE(shared->awaits_counts, awaits_counts);
    uint32_t tail = SHARED_LOAD(shared->tail), head = SHARED_LOAD(source->head);
    /* The reader skips a hole in the end. */
    if ((int32_t)(tail - mirror->copied) > 0)
        mirror->copied = tail;
    /* `head` is late where it is a copy, so the slots' own tags say where they end. */
    uint32_t before = mirror->copied;
    copy_slots(mirror, tail + mirror->source.capacity, false);
    /* A slot that was being written is whole by now, unless it is a hole. A shader may have written
     * over `head`. The reader sees that and reports it. */
    if (mirror->copied == before && head - mirror->copied <= mirror->source.capacity)
        copy_slots(mirror, head, true);
    memcpy(shared->sites, source->sites, mirror->site_count * sizeof *shared->sites);
    for (uint32_t bank = 0; bank < LAUNCH_BANKS; bank++)
        shared->banks[bank].launch = source->banks[bank].launch;
    shared->running = source->running;
    SHARED_STORE(shared->refused, SHARED_LOAD(source->refused));
    SHARED_STORE(shared->head, head);
    SHARED_STORE(shared->awaits_counts, awaits_counts);
    SHARED_STORE(source->tail, tail);
    SHARED_STORE(source->trap_round, SHARED_LOAD(shared->trap_round));
}

void mirror_update(Mirror *mirror) {
    pthread_mutex_lock(&lock);
    copy(mirror);
    pthread_mutex_unlock(&lock);
}

void mirror_cover_sites(Mirror *mirror, uint32_t count) {
    pthread_mutex_lock(&lock);
    mirror->site_count = count < MAX_SITES ? count : MAX_SITES;
    pthread_mutex_unlock(&lock);
}

static bool copy_unless_stopping(Mirror *mirror) {
    pthread_mutex_lock(&lock);
    bool goes_on = !mirror->stopping;
    if (goes_on)
        copy(mirror);
    pthread_mutex_unlock(&lock);
    return goes_on;
}

static void *keep_copying(void *mirror) {
    while (copy_unless_stopping(mirror))
        nanosleep(&(struct timespec){.tv_nsec = PERIOD_NANOSECONDS}, NULL);
    return NULL;
}

/* Afterwards the thread touches neither ring, though it may not have ended yet. */
static void stop(Mirror *mirror) {
    pthread_mutex_lock(&lock);
    mirror->stopping = true;
    /* Twice, since only a pass that gains nothing looks past a hole. */
    copy(mirror);
    copy(mirror);
    SHARED_STORE(mirror->shared->counters->is_copying, 0);
    pthread_mutex_unlock(&lock);
}

/* A program may exit without destroying its device, and even while a CPU driver compiles or runs
 * its work. That driver's threads crash if they go on for long once its globals are destroyed, so
 * this must not sleep, as a join would. */
static void stop_all(void) {
    pthread_mutex_lock(&list_lock);
    for (Mirror *mirror = mirrors; mirror; mirror = mirror->next)
        if (mirror->process == getpid())
            stop(mirror);
    pthread_mutex_unlock(&list_lock);
}

static void forget_in_child(void) {
    lock = list_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    mirrors = NULL;
}

__attribute__((constructor)) static void watch_for_fork(void) {
    pthread_atfork(NULL, NULL, forget_in_child);
}

Mirror *mirror_create(void *counters, void *slots, Ring *shared) {
    Mirror *mirror = calloc(1, sizeof *mirror);
    if (!mirror)
        return NULL;
    ring_init(&mirror->source, counters, slots, shared->capacity);
    mirror->shared = shared;
    mirror->copied = FIRST_POSITION;
    mirror->process = getpid();
    /* The program's signal handlers must not run on a thread that it does not know of. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&mirror->thread, NULL, keep_copying, mirror);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) {
        free(mirror);
        return NULL;
    }
    SHARED_STORE(shared->counters->is_copying, 1);
    pthread_mutex_lock(&list_lock);
    mirror->next = mirrors;
    mirrors = mirror;
    pthread_mutex_unlock(&list_lock);
    /* Registered after the driver's own handlers, it runs before they can unmap the memory. */
    atexit(stop_all);
    return mirror;
}

void mirror_destroy(Mirror *mirror) {
    pthread_mutex_lock(&list_lock);
    stop(mirror);
    Mirror **link = &mirrors;
    while (*link != mirror)
        link = &(*link)->next;
    *link = mirror->next;
    pthread_mutex_unlock(&list_lock);
    pthread_join(mirror->thread, NULL);
    free(mirror);
}

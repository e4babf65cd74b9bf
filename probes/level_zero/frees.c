#include "level_zero/frees.h"

#include <pthread.h>

#include "common/list.h"
#include "level_zero_events.h"

typedef struct {
    pthread_t thread;
    uint64_t address;
    bool is_handle;
} Free;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Those that have begun and are not yet reported: at most one for each thread. */
static LIST(Free) pending;

static void forget_in_child(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    /* Not freed, since another thread may have been moving it. */
    pending = (__typeof__(pending)){0};
}

__attribute__((constructor)) static void watch_for_fork(void) {
    pthread_atfork(NULL, NULL, forget_in_child);
}

static void settle(uint32_t index, bool has_succeeded) {
    if (has_succeeded)
        emit_free(0, pending.items[index].address, pending.items[index].is_handle);
    pending.items[index] = pending.items[--pending.count];
}

void free_begin(uint64_t address, bool is_handle) {
    pthread_mutex_lock(&lock);
    /* With no memory to wait in, success is the likelier outcome. */
    if (!LIST_ADD(pending, (Free){pthread_self(), address, is_handle}))
        emit_free(0, address, is_handle);
    pthread_mutex_unlock(&lock);
}

void free_end(bool has_succeeded) {
    pthread_mutex_lock(&lock);
    for (uint32_t index = pending.count; index--;)
        if (pthread_equal(pending.items[index].thread, pthread_self()))
            settle(index, has_succeeded);
    pthread_mutex_unlock(&lock);
}

void frees_note_reuse(uint64_t address, bool is_handle) {
    pthread_mutex_lock(&lock);
    for (uint32_t index = pending.count; index--;)
        if (pending.items[index].address == address && pending.items[index].is_handle == is_handle)
            settle(index, true);
    pthread_mutex_unlock(&lock);
}

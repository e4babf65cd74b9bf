/* Forwards the calls that decide what a launch binds. The collector keeps the state.
 *
 * The generated call_* functions append to a device's log, which goes over the socket when it is
 * full and at each submit. gpusonde/wire/vulkan_calls.py lists them. */
#pragma once

#include <pthread.h>
#include <stddef.h>

#include "wire.h"

typedef struct {
    pthread_mutex_t lock; /* recursive */
    struct {
        CallsHead head;
        ForwardedCall calls[MOST_CALLS];
    } message;
    _Atomic uint64_t launches_ahead; /* submitted since the collector last caught up */
    size_t data_size;
    char data[MOST_CALL_DATA];
} CallLog;

void calls_init(CallLog *log, uint32_t device);
void calls_add(CallLog *log, ForwardedCall call, const void *data);
void calls_send(CallLog *log);
/* At a submit of so many launches. Now and then it waits until the earlier rows are taken. */
void calls_pace(CallLog *log, uint64_t launches);

/* No other thread's call comes between these two. */
void calls_lock(CallLog *log);
void calls_unlock(CallLog *log);

#include "vulkan/core/calls.h"

#include <string.h>

#include "common/connection.h"
#include "common/events.h"

/* A command buffer is submitted again in a few bytes, so neither the socket nor the event ring
 * bounds the rows that the collector holds. */
#define MOST_LAUNCHES_AHEAD 8192

void calls_init(CallLog *log, uint32_t device) {
    pthread_mutexattr_t recursive;
    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&log->lock, &recursive);
    log->message.head.device = device;
}

void calls_lock(CallLog *log) {
    pthread_mutex_lock(&log->lock);
}

void calls_unlock(CallLog *log) {
    pthread_mutex_unlock(&log->lock);
}

void calls_send(CallLog *log) {
    calls_lock(log);
    CallsHead *head = &log->message.head;
    if (head->count)
        connection_send(MESSAGE_CALLS, &log->message,
                        sizeof *head + head->count * sizeof(ForwardedCall), log->data,
                        log->data_size);
    head->count = log->data_size = 0;
    calls_unlock(log);
}

void calls_pace(CallLog *log, uint64_t launches) {
    if ((log->launches_ahead += launches) >= MOST_LAUNCHES_AHEAD) {
        log->launches_ahead = 0;
        /* The collector lets go of a batch's rows when it reads the batch's events. */
        events_wait_until_read();
    }
}

void calls_add(CallLog *log, ForwardedCall call, const void *data) {
    if (call.data_size > MOST_CALL_DATA)
        call.data_size = MOST_CALL_DATA;
    calls_lock(log);
    if (log->message.head.count == MOST_CALLS || log->data_size + call.data_size > MOST_CALL_DATA)
        calls_send(log);
    log->message.calls[log->message.head.count++] = call;
    if (call.data_size)
        memcpy(log->data + log->data_size, data, call.data_size);
    log->data_size += call.data_size;
    calls_unlock(log);
}

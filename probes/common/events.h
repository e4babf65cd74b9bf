/* Host events. A probe calls the generated emit_* functions, which test the filter first. */
#pragma once

#include <string.h>

#include "common/connection.h"

/* Makes the process's event ring, and hands it to the collector. */
void events_start(void);
/* A forked child must leave its parent's ring alone. */
void events_forget(void);

/* For when the connection has gone: the collector still reads the ring. */
void events_note_unsent_problem(void);

/* Gives up if the reader is gone or makes no progress. */
void events_wait_until_read(void);

uint64_t event_clock(void);

/* Waits for room while the reader makes progress; otherwise counts the event as dropped. */
void event_write(uint32_t kind, uint32_t device, const uint64_t *fields, size_t field_count,
                 const void *trailing, size_t trailing_size);

static inline size_t event_text_size(const char *text) {
    size_t size = text ? strlen(text) : 0;
    return size < MAX_EVENT_BYTES ? size : MAX_EVENT_BYTES;
}

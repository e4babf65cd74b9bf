/* Command lists and queues. An immediate list is both. */
#pragma once

#include "common/list.h"
#include "level_zero/calls.h"
#include "level_zero/stopwatches.h"

typedef struct {
    uint64_t handle;
    Handle context, device;
    bool is_immediate; /* as a queue is too */
    bool is_queue;
    bool is_changeable;       /* it may be cloned or mutated */
    LIST(Handle) stopwatches; /* that a regular list signals */
    LIST(Handle) ours;        /* those of them that are given back with it */
    Timeline timeline;        /* of a queue or an immediate list */
} CommandList;

/* NULL for a list or queue whose creation was not seen. */
CommandList *list_find(Handle handle);

/* False if a command that is added to it may run at times that the probe does not see. */
bool list_can_be_timed(const CommandList *list);

/* The hooks before and after a command that may signal an event. Its list is the first argument. */
void list_adding(Call *call);
void list_added(Call *call);
/* Reports the return of a call that launches or submits. It comes before list_added. */
void list_call_returned(const Call *call);

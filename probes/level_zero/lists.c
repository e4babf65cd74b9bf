#include "level_zero/lists.h"

#include "common/table.h"
#include "level_zero/devices.h"
#include "level_zero/graphs.h"
#include "level_zero/handles.h"

enum { REGULAR, IMMEDIATE, QUEUE };

static Table lists = EMPTY_TABLE;

CommandList *list_find(Handle handle) {
    return table_find(&lists, ADDRESS(handle));
}

bool list_can_be_timed(const CommandList *list) {
    return !list->is_changeable && !graphs_may_capture(list);
}

static void report_signal(const Call *call, const CommandList *list, Handle signal) {
    if (signal && !call->result)
        emit_signals(0, list->handle, list->is_immediate, ADDRESS(signal), call->is_launch);
}

/* A launch may signal one of our events in place of the program's. */
static Handle event_of(const Call *call) {
    return call->ours ? call->ours : HANDLE(call, call->hook->signal);
}

void list_adding(Call *call) {
    CommandList *list = stopwatch_exists(event_of(call)) ? list_find(HANDLE(call, 0)) : NULL;
    if (!list)
        return;
    if (!call->ours && !list_can_be_timed(list))
        stopwatch_abandon(event_of(call));
    else if (list->is_immediate)
        stopwatch_submitting(event_of(call), &list->timeline);
    else if (!call->ours)
        stopwatch_read(event_of(call), false);
}

void list_added(Call *call) {
    CommandList *list = list_find(HANDLE(call, 0));
    if (!list)
        return;
    Handle event = event_of(call);
    report_signal(call, list, HANDLE(call, call->hook->signal));
    if (!stopwatch_exists(event))
        return;
    if (list->is_immediate && call->result && call->ours)
        stopwatch_give_back(event);
    else if (list->is_immediate)
        stopwatch_submitted(event, &list->timeline, NULL);
    else if (!call->result && !LIST_ADD(list->stopwatches, event))
        stopwatch_abandon(event);
}

void list_call_returned(const Call *call) {
    CommandList *list = call->result ? NULL : list_find(HANDLE(call, 0));
    if (list && !list->is_queue)
        graphs_note_command(list);
    emit_returned(0, call->result);
}

static bool is_changeable(const CommandListDesc *description) {
    return description->flags & COMMAND_LIST_FLAG_EXP_CLONEABLE ||
           chain_has(description->pNext, STRUCTURE_TYPE_MUTABLE_COMMAND_LIST_EXP_DESC);
}

static void made(Call *call) {
    Handle handle = *ARGUMENT(Handle *, call, 3), device = HANDLE(call, 1);
    int kind = call->hook->kind;
    CommandList model = {ADDRESS(handle), HANDLE(call, 0), device, .is_immediate = kind != REGULAR};
    model.is_queue = kind == QUEUE;
    model.is_changeable = kind == REGULAR && is_changeable(ARGUMENT(CommandListDesc *, call, 2));
    CommandList *list = table_add_copy(&lists, &model, sizeof model);
    if (list && list->is_immediate)
        timeline_init(&list->timeline, handle, device);
    if (kind == QUEUE) {
        emit_queue(device_key(device), model.handle);
    } else {
        handle_note(HANDLE_COMMAND_LIST, handle);
        emit_list(device_key(device), model.handle, kind == IMMEDIATE);
    }
}

static void give_back_stopwatches(CommandList *list) {
    list->stopwatches.count = 0;
    while (list->ours.count)
        stopwatch_give_back(list->ours.items[--list->ours.count]);
}

static void was_reset(Call *call) {
    CommandList *list = list_find(HANDLE(call, 0));
    if (list)
        give_back_stopwatches(list);
    emit_list_emptied(0, ADDRESS(HANDLE(call, 0)));
}

/* Before the call, since by its end another list may have the same handle. */
static void destroying(Call *call) {
    emit_list_emptied(0, ADDRESS(HANDLE(call, 0)));
    emit_destroyed(0, ADDRESS(HANDLE(call, 0)), call->name);
    graphs_forget_list(HANDLE(call, 0));
    call->ours = table_remove(&lists, ADDRESS(HANDLE(call, 0)));
}

static void destroy_returned(Call *call) {
    CommandList *list = call->ours;
    if (!list || (call->result && table_add(&lists, list)))
        return;
    if (list->is_immediate)
        timeline_deinit(&list->timeline);
    give_back_stopwatches(list);
    free(list->stopwatches.items);
    free(list->ours.items);
    free(list);
}

static Handle submitted_list(const Call *call, uint32_t index) {
    Handle handle = ARGUMENT(Handle *, call, 2)[index];
    return call->has_other_handles ? handle_for_loader(handle) : handle;
}

static CommandList *queue_of(const Call *call) {
    CommandList *queue = list_find(HANDLE(call, 0));
    return queue && queue->is_immediate && ARGUMENT(Handle *, call, 2) ? queue : NULL;
}

static void executing(Call *call) {
    CommandList *queue = queue_of(call);
    if (!queue)
        return;
    device_read_clock(queue->device);
    list_adding(call);
    for (uint32_t index = 0; index < ARGUMENT(uint32_t, call, 1); index++) {
        Handle handle = submitted_list(call, index);
        CommandList *list = list_find(handle);
        for (uint32_t place = 0; list && place < list->stopwatches.count; place++) {
            if (call->hook->kind == IMMEDIATE && !list_can_be_timed(queue))
                stopwatch_abandon(list->stopwatches.items[place]);
            stopwatch_submitting(list->stopwatches.items[place], &queue->timeline);
        }
        emit_execute(device_key(queue->device), queue->handle, ADDRESS(handle));
    }
}

static void execute_returned(Call *call) {
    list_call_returned(call);
    CommandList *queue = queue_of(call);
    if (!queue)
        return;
    uint32_t count = ARGUMENT(uint32_t, call, 1);
    if (!call->result)
        emit_submit(device_key(queue->device), queue->handle, count, call_duration(call));
    Handle fence = call->hook->kind == QUEUE && !call->result ? event_of(call) : NULL;
    for (uint32_t index = 0; index < count; index++) {
        CommandList *list = list_find(submitted_list(call, index));
        for (uint32_t place = 0; list && place < list->stopwatches.count; place++)
            stopwatch_submitted(list->stopwatches.items[place], &queue->timeline, fence);
    }
    list_added(call);
}

static void unfollowed(Call *call) {
    emit_unfollowed(0, call->name);
}

#define EXECUTE executing, execute_returned
#define EXTENSION(hook) .succeeded = hook, .is_extension = true

const Hook list_hooks[] = {
    {"zeCommandListCreate", .succeeded = made, .kind = REGULAR},
    {"zeCommandListCreateImmediate", .succeeded = made, .kind = IMMEDIATE},
    {"zeCommandQueueCreate", .succeeded = made, .kind = QUEUE},
    {"zeCommandListReset", .succeeded = was_reset},
    {"zeCommandListDestroy", destroying, .after = destroy_returned},
    {"zeCommandQueueDestroy", destroying, .after = destroy_returned},
    {"zeCommandQueueExecuteCommandLists", EXECUTE, .kind = QUEUE, .signal = 3},
    {"zeCommandListImmediateAppendCommandListsExp", EXECUTE, .kind = IMMEDIATE, .signal = 3},
    {"zeCommandListImmediateAppendCommandListsWithParameters", EXECUTE, .kind = IMMEDIATE,
     .signal = 4},
    {"zeCommandListCreateCloneExp", EXTENSION(unfollowed)},
    {"zeCommandListUpdateMutableCommandsExp", EXTENSION(unfollowed)},
    {"zeCommandListUpdateMutableCommandKernelsExp", EXTENSION(unfollowed)},
    {"zexCommandListAppendVariableLaunchKernel", list_adding, list_added, unfollowed, .signal = 3},
    {0},
};

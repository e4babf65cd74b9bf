#include "level_zero/lists.h"

#include "common/table.h"
#include "level_zero/devices.h"

enum { REGULAR, IMMEDIATE, QUEUE };

static Table lists = EMPTY_TABLE;

CommandList *list_find(Handle handle) {
    return table_find(&lists, ADDRESS(handle));
}

void list_note_signal(Call *call) {
    CommandList *list = list_find(HANDLE(call, 0));
    Handle signal = call->hook->signal ? HANDLE(call, call->hook->signal) : NULL;
    if (list && signal)
        emit_signals(0, list->handle, list->is_immediate, ADDRESS(signal));
}

static void made(Call *call) {
    uint64_t handle = ADDRESS(*ARGUMENT(Handle *, call, 3));
    Handle device = HANDLE(call, 1);
    int kind = call->hook->kind;
    CommandList list = {handle, HANDLE(call, 0), device, .is_immediate = kind != REGULAR};
    table_add_copy(&lists, &list, sizeof list);
    if (kind == QUEUE)
        emit_queue(device_key(device), handle);
    else
        emit_list(device_key(device), handle, kind == IMMEDIATE);
}

static void emptying(Call *call) {
    CommandList *list = list_find(HANDLE(call, 0));
    if (list)
        stopwatches_release(&list->stopwatches);
    emit_list_emptied(0, ADDRESS(HANDLE(call, 0)));
}

static void destroying(Call *call) {
    emptying(call);
    emit_destroyed(0, ADDRESS(HANDLE(call, 0)), call->name);
    free(table_remove(&lists, ADDRESS(HANDLE(call, 0))));
}

static void executing(Call *call) {
    CommandList *queue = list_find(HANDLE(call, 0));
    Handle *handles = ARGUMENT(Handle *, call, 2);
    if (!queue || !handles)
        return;
    stopwatches_read_clock(queue->device);
    for (uint32_t index = 0; index < ARGUMENT(uint32_t, call, 1); index++) {
        CommandList *list = list_find(handles[index]);
        if (list)
            stopwatches_rewind(&list->stopwatches);
        emit_execute(device_key(queue->device), queue->handle, ADDRESS(handles[index]));
    }
}

static void execute_returned(Call *call) {
    emit_returned(0, call->result);
}

static void executed(Call *call) {
    CommandList *queue = list_find(HANDLE(call, 0));
    uint32_t count = ARGUMENT(uint32_t, call, 1);
    if (!queue)
        return;
    emit_submit(device_key(queue->device), queue->handle, count, call_duration(call));
    list_note_signal(call);
    for (uint32_t index = 0; index < count; index++) {
        CommandList *list = list_find(ARGUMENT(Handle *, call, 2)[index]);
        if (list)
            stopwatches_start(&list->stopwatches);
    }
}

static void unfollowed(Call *call) {
    emit_unfollowed(0, call->name);
}

#define EXECUTE executing, execute_returned, executed

const Hook list_hooks[] = {
    {"zeCommandListCreate", .succeeded = made, .kind = REGULAR},
    {"zeCommandListCreateImmediate", .succeeded = made, .kind = IMMEDIATE},
    {"zeCommandQueueCreate", .succeeded = made, .kind = QUEUE},
    {"zeCommandListReset", .before = emptying},
    {"zeCommandListDestroy", .before = destroying},
    {"zeCommandQueueDestroy", .before = destroying},
    {"zeCommandQueueExecuteCommandLists", EXECUTE, .signal = 3},
    {"zeCommandListImmediateAppendCommandListsExp", EXECUTE, .signal = 3},
    {"zeCommandListImmediateAppendCommandListsWithParameters", EXECUTE, .signal = 4},
    {"zeCommandListCreateCloneExp", .succeeded = unfollowed},
    {"zeCommandListUpdateMutableCommandsExp", .succeeded = unfollowed},
    {"zeCommandListUpdateMutableCommandKernelsExp", .succeeded = unfollowed},
    {"zeCommandListAppendGraphExt", .succeeded = unfollowed},
    {0},
};

#include "level_zero/graphs.h"

#include <pthread.h>

#include "level_zero/devices.h"
#include "level_zero/driver.h"
#include "level_zero/handles.h"

enum { CORE, EXTENSION };

typedef struct {
    Handle list, context;
    int api;
} Capture;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST(Capture) captures;
static Result (*_Atomic is_captured_by_extension)(Handle drivers_list);

void graphs_find_query(Handle its_driver) {
    void *found = NULL;
    if (!driver()->zeDriverGetExtensionFunctionAddress(
            its_driver, "zeCommandListIsGraphCaptureEnabledExp", &found))
        is_captured_by_extension = found;
}

static Capture capture_in_context(const CommandList *list) {
    Capture found = {0};
    pthread_mutex_lock(&lock);
    for (uint32_t index = 0; list->is_immediate && index < captures.count; index++)
        if (captures.items[index].context == list->context)
            found = captures.items[index];
    pthread_mutex_unlock(&lock);
    return found;
}

bool graphs_may_capture(const CommandList *list) {
    return capture_in_context(list).list;
}

void graphs_note_command(const CommandList *list) {
    Capture capture = capture_in_context(list);
    Handle handle = (Handle)(uintptr_t)list->handle;
    if (!capture.list)
        return;
    Result answer = RESULT_NOT_READY;
    if (capture.api == CORE)
        answer = driver()->zeCommandListIsGraphCaptureEnabledExt(handle);
    else if (is_captured_by_extension)
        answer = is_captured_by_extension(handle_for_driver(HANDLE_COMMAND_LIST, handle));
    if (answer == RESULT_QUERY_TRUE || answer == RESULT_QUERY_TRUE_EXP)
        emit_captured(0, list->handle);
    else if (answer != RESULT_QUERY_FALSE && answer != RESULT_QUERY_FALSE_EXP)
        emit_unfollowed(0, "zeCommandListBeginGraphCapture");
}

void graphs_forget_list(Handle list) {
    pthread_mutex_lock(&lock);
    for (uint32_t index = captures.count; index--;)
        if (captures.items[index].list == list)
            captures.items[index] = captures.items[--captures.count];
    pthread_mutex_unlock(&lock);
}

static void begin(Call *call, Handle graph) {
    CommandList *list = list_find(HANDLE(call, 0));
    pthread_mutex_lock(&lock);
    if (!list || !LIST_ADD(captures, (Capture){HANDLE(call, 0), list->context, call->hook->kind}))
        emit_unfollowed(0, call->name);
    pthread_mutex_unlock(&lock);
    emit_capture_begun(0, ADDRESS(HANDLE(call, 0)), ADDRESS(graph));
}

static void begun(Call *call) {
    begin(call, NULL);
}

static void begun_into_graph(Call *call) {
    begin(call, HANDLE(call, 1));
}

/* The core API has the extension's last two arguments the other way round. */
static uint64_t graph_made(const Call *call) {
    Handle *graph = ARGUMENT(Handle *, call, call->hook->kind == CORE ? 2 : 1);
    return graph ? ADDRESS(*graph) : 0;
}

static void ended(Call *call) {
    graphs_forget_list(HANDLE(call, 0));
    emit_capture_ended(0, ADDRESS(HANDLE(call, 0)), graph_made(call));
}

static void instantiated(Call *call) {
    emit_instantiated(0, ADDRESS(HANDLE(call, 0)), graph_made(call));
}

static void destroying(Call *call) {
    emit_list_emptied(0, ADDRESS(HANDLE(call, 0)));
}

static void appending(Call *call) {
    CommandList *list = list_find(HANDLE(call, 0));
    if (list && list->is_immediate)
        emit_execute(device_key(list->device), list->handle, ADDRESS(HANDLE(call, 1)));
    else
        emit_unfollowed(0, call->name);
    list_adding(call);
}

static void append_returned(Call *call) {
    list_call_returned(call);
    list_added(call);
}

#define OF_EXTENSION .kind = EXTENSION, .is_extension = true

const Hook graph_hooks[] = {
    {"zeCommandListBeginGraphCaptureExt", .succeeded = begun},
    {"zeCommandListBeginGraphCaptureExp", .succeeded = begun, OF_EXTENSION},
    {"zeCommandListBeginCaptureIntoGraphExt", .succeeded = begun_into_graph},
    {"zeCommandListBeginCaptureIntoGraphExp", .succeeded = begun_into_graph, OF_EXTENSION},
    {"zeCommandListEndGraphCaptureExt", .succeeded = ended},
    {"zeCommandListEndGraphCaptureExp", .succeeded = ended, OF_EXTENSION},
    {"zeGraphInstantiateExt", .succeeded = instantiated},
    {"zeCommandListInstantiateGraphExp", .succeeded = instantiated, OF_EXTENSION},
    {"zeGraphDestroyExt", .before = destroying},
    {"zeGraphDestroyExp", .before = destroying, OF_EXTENSION},
    {"zeExecutableGraphDestroyExt", .before = destroying},
    {"zeExecutableGraphDestroyExp", .before = destroying, OF_EXTENSION},
    {"zeCommandListAppendGraphExt", appending, append_returned, .signal = 3},
    {"zeCommandListAppendGraphExp", appending, append_returned, .signal = 3},
    {0},
};

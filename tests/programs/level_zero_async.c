/* A device that keeps work in flight until it is told to go on, and some of Intel's extensions. All
 * else comes from level_zero_faults.c, to which this is linked. It is for one thread.
 *
 * As Intel's driver does in an in-order list, it follows each launch with a wait for that launch's
 * event. It prints "fault:" for whatever would hang a GPU, break a list's order or block the host.
 * The nth kernel to run takes n milliseconds, so no two have the same time. */
#include <level_zero/ze_ddi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "level_zero_tables.h"

#define TICKS_PER_MILLISECOND 19200
#define QUERY_TRUE 0x7fff0000
#define QUERY_FALSE 0x7fff0001

typedef struct {
    const void *tables; /* a new loader looks here */
    bool is_signalled, is_counter_based;
    int uses, signals; /* by commands in flight */
    ze_kernel_timestamp_result_t times;
} Event;

typedef struct {
    enum { LAUNCH, SIGNAL, WAIT, RESET } kind;
    Event *event;
} Command;

typedef struct List {
    const void *tables;
    bool is_immediate;
    struct List *graph; /* into which it is being captured */
    int count;
    Command commands[16];
} List;

static const void *no_tables[64];
/* Everything runs in the order of its submission. */
static Command flight[1 << 14];
static int submitted, done, kernels_run, events_made;
static List *capturing;
static ze_pfnDeviceGetGlobalTimestamps_t read_clock;

static void fault_if(bool is_fault, const char *text) {
    if (is_fault)
        printf("fault: %s\n", text);
}

static void run(Command command) {
    Event *event = command.event;
    kernels_run += command.kind == LAUNCH;
    if (!event)
        return;
    event->uses--;
    if (command.kind == WAIT) {
        fault_if(!event->is_signalled && !event->is_counter_based, "the device waits for ever");
    } else if (command.kind == RESET) {
        event->is_signalled = false;
    } else {
        fault_if(event->is_signalled && !event->is_counter_based, "signalled twice");
        uint64_t host, start;
        read_clock(NULL, &host, &start);
        uint32_t ticks = command.kind == LAUNCH ? kernels_run * TICKS_PER_MILLISECOND : 0;
        event->times.global =
            (ze_kernel_timestamp_data_t){(uint32_t)start, (uint32_t)start + ticks};
        event->is_signalled = !--event->signals || !event->is_counter_based;
    }
}

/* Stops just after the last of these kernels has signalled, before the wait that follows it. */
static ze_result_t run_kernels(int count) {
    for (int last = kernels_run + count; done < submitted && kernels_run < last;)
        run(flight[done++]);
    return 0;
}

static ze_result_t run_all(void) {
    return run_kernels(submitted);
}

static void submit(Command command) {
    flight[submitted++] = command;
    if (!command.event)
        return;
    command.event->uses++;
    if (command.kind == LAUNCH || command.kind == SIGNAL) {
        command.event->signals++;
        command.event->is_signalled &= !command.event->is_counter_based;
    }
}

static ze_result_t append(void *handle, int kind, void *event) {
    List *list = handle;
    if (list->graph)
        list = list->graph;
    if (list->is_immediate)
        submit((Command){kind, event});
    else
        list->commands[list->count++] = (Command){kind, event};
    return 0;
}

/* A list that waits for any event joins the capture. */
static ze_result_t launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                          const ze_group_count_t *groups, ze_event_handle_t event, uint32_t count,
                          ze_event_handle_t *awaited) {
    if (count && capturing)
        ((List *)list)->graph = capturing;
    append(list, LAUNCH, event);
    return append(list, WAIT, event);
}

static ze_result_t barrier(ze_command_list_handle_t list, ze_event_handle_t event, uint32_t count,
                           ze_event_handle_t *awaited) {
    return append(list, SIGNAL, event);
}

static ze_result_t append_reset(ze_command_list_handle_t list, ze_event_handle_t event) {
    return append(list, RESET, event);
}

static List *new_list(bool is_immediate) {
    return memcpy(malloc(sizeof(List)), &(List){no_tables, .is_immediate = is_immediate},
                  sizeof(List));
}

static ze_result_t make_list(ze_context_handle_t context, ze_device_handle_t device,
                             const ze_command_list_desc_t *desc, ze_command_list_handle_t *list) {
    *list = (void *)new_list(false);
    return 0;
}

static ze_result_t make_immediate(ze_context_handle_t context, ze_device_handle_t device,
                                  const ze_command_queue_desc_t *desc,
                                  ze_command_list_handle_t *list) {
    *list = (void *)new_list(true);
    return 0;
}

static ze_result_t reset_list(ze_command_list_handle_t list) {
    ((List *)list)->count = 0;
    return 0;
}

static ze_result_t execute(ze_command_queue_handle_t queue, uint32_t count,
                           ze_command_list_handle_t *lists, ze_fence_handle_t fence) {
    for (List **list = (List **)lists; list < (List **)lists + count; list++)
        for (int index = 0; index < (*list)->count; index++)
            submit((*list)->commands[index]);
    return 0;
}

static ze_result_t await_queue(ze_command_queue_handle_t queue, uint64_t timeout) {
    return run_all();
}

static ze_result_t await_fence(ze_fence_handle_t fence, uint64_t timeout) {
    return run_all();
}

static ze_result_t make_event(ze_event_pool_handle_t pool, const ze_event_desc_t *desc,
                              ze_event_handle_t *event) {
    events_made++;
    *event = memcpy(malloc(sizeof(Event)), &(Event){.tables = no_tables}, sizeof(Event));
    return 0;
}

static ze_result_t destroy_event(ze_event_handle_t event) {
    fault_if(((Event *)event)->uses, "an event in use is destroyed");
    return 0;
}

static ze_result_t reset_event(ze_event_handle_t event) {
    fault_if(((Event *)event)->uses, "an event in use is reset");
    ((Event *)event)->is_signalled = false;
    return 0;
}

static ze_result_t event_status(ze_event_handle_t event) {
    return ((Event *)event)->is_signalled ? 0 : ZE_RESULT_NOT_READY;
}

static ze_result_t await_event(ze_event_handle_t event, uint64_t timeout) {
    while (event_status(event) && done < submitted)
        run(flight[done++]);
    return event_status(event);
}

static ze_result_t get_timestamps(ze_event_handle_t handle, ze_kernel_timestamp_result_t *times) {
    Event *event = (Event *)handle;
    fault_if(event->is_counter_based && !event->is_signalled, "the host blocks in a query");
    *times = event->times;
    return event_status(handle);
}

static ze_result_t destroy_context(ze_context_handle_t context) {
    return 0;
}

static ze_result_t make_counter(void *context, void *device, void *desc, ze_event_handle_t *event) {
    make_event(NULL, NULL, event);
    ((Event *)*event)->is_counter_based = true;
    return 0;
}

static ze_result_t launch_with_arguments(void *list, void *kernel, ze_group_count_t groups,
                                         ze_group_count_t size, void **arguments, void *next,
                                         void *event, uint32_t count, void *awaited) {
    fault_if(size.groupCountZ != 4 || count, "wrong arguments");
    return launch(list, kernel, &groups, event, count, awaited);
}

static ze_result_t append_lists(void *list, uint32_t count, void *lists, void *event) {
    execute(NULL, count, lists, NULL);
    return append(list, SIGNAL, event);
}

static ze_result_t copy(void *list, void *target, void *source, size_t size, void *next,
                        uint32_t count, void *awaited, void *event) {
    return append(list, SIGNAL, event);
}

static ze_result_t fill(void *list, void *target, void *pattern, size_t pattern_size, size_t size,
                        void *next, void *event) {
    return append(list, SIGNAL, event);
}

static ze_result_t begin_capture(List *list) {
    capturing = list->graph = new_list(false);
    return 0;
}

static ze_result_t is_captured(List *list) {
    return list->graph ? QUERY_TRUE : QUERY_FALSE;
}

static ze_result_t end_capture(List *list, List **graph) {
    *graph = list->graph;
    capturing = list->graph = NULL;
    return 0;
}

static ze_result_t instantiate(List *graph, List **executable) {
    *executable = memcpy(new_list(false), graph, sizeof *graph);
    return 0;
}

static ze_result_t append_graph(void *list, void *executable, void *next, void *event) {
    return append_lists(list, 1, &executable, event);
}

static ze_result_t succeed(void) {
    return 0;
}

static ze_result_t count_events(void) {
    return events_made;
}

static long add_up(int a, double b, long c, long d, long e, long f, long g, float h, long i) {
    return a + (long)b + c + d + e + f + g + (long)h + i;
}

static ze_result_t find_extension(ze_driver_handle_t driver, const char *name, void **address) {
    const struct {
        const char *name;
        void *address;
    } all[] = {
        /* The first two are the test's own. gpusonde leaves the tools API alone. */
        {"zetRunKernels", run_kernels},
        {"zetCountEvents", count_events},
        {"zexAddUp", add_up},
        {"zexCounterBasedEventCreate2", make_counter},
        {"zeCommandListAppendLaunchKernelWithArguments", launch_with_arguments},
        {"zeCommandListImmediateAppendCommandListsExp", append_lists},
        {"zexCommandListAppendMemoryCopyWithParameters", copy},
        {"zexCommandListAppendMemoryFillWithParameters", fill},
        {"zexDriverImportExternalPointer", succeed},
        {"zexDriverReleaseImportedPointer", succeed},
        {"zexKernelGetBaseAddress", succeed},
        {"zeCommandListUpdateMutableCommandsExp", succeed},
        {"zeCommandListBeginGraphCaptureExp", begin_capture},
        {"zeCommandListIsGraphCaptureEnabledExp", is_captured},
        {"zeCommandListEndGraphCaptureExp", end_capture},
        {"zeCommandListInstantiateGraphExp", instantiate},
        {"zeCommandListAppendGraphExp", append_graph},
    };
    *address = NULL;
    for (size_t index = 0; index < sizeof all / sizeof *all; index++)
        if (!strcmp(all[index].name, name))
            *address = all[index].address;
    return *address ? 0 : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

REPLACE(Driver, driver, t->pfnGetExtensionFunctionAddress = find_extension)
REPLACE(Device, device, read_clock = t->pfnGetGlobalTimestamps)
REPLACE(Context, context, t->pfnDestroy = destroy_context)
REPLACE(Event, event, t->pfnCreate = make_event, t->pfnDestroy = destroy_event,
        t->pfnHostReset = reset_event, t->pfnHostSynchronize = await_event,
        t->pfnQueryStatus = event_status, t->pfnQueryKernelTimestamp = get_timestamps)
REPLACE(Fence, fence, t->pfnHostSynchronize = await_fence)
REPLACE(CommandList, command_list, t->pfnCreate = make_list, t->pfnCreateImmediate = make_immediate,
        t->pfnReset = reset_list, t->pfnAppendLaunchKernel = launch, t->pfnAppendBarrier = barrier,
        t->pfnAppendEventReset = append_reset)
REPLACE(CommandQueue, command_queue, t->pfnExecuteCommandLists = execute,
        t->pfnSynchronize = await_queue)

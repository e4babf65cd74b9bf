/* The commands that launch kernels. */
#include "common/stack.h"
#include "level_zero/devices.h"
#include "level_zero/driver.h"
#include "level_zero/handles.h"
#include "level_zero/lists.h"

static void report(const Call *call, const CommandList *list, Handle kernel, Handle stopwatch) {
    GroupCount groups = {0}, size = {0};
    switch (call->hook->kind) {
    case COMMAND_KERNEL_WITH_ARGUMENTS:
        groups = ARGUMENT(GroupCount, call, 2);
        size = ARGUMENT(GroupCount, call, 3);
        break;
    case COMMAND_KERNEL_INDIRECT:
    case COMMAND_MULTIPLE_KERNELS_INDIRECT:
        /* Their counts are in the device's memory, and may not be written yet. */
        break;
    default:
        if (ARGUMENT(GroupCount *, call, 2))
            groups = *ARGUMENT(GroupCount *, call, 2);
    }
    Stack stack;
    stack_capture(&stack, emit_library);
    emit_launch(device_key(list->device), list->handle, list->is_immediate, ADDRESS(kernel),
                call->hook->kind, groups.groupCountX, groups.groupCountY, groups.groupCountZ,
                size.groupCountX, size.groupCountY, size.groupCountZ, ADDRESS(stopwatch),
                stack.frames, stack.size);
}

/* The event that will hold the kernel's timestamps. A launch signals only one, so ours takes the
 * place of the program's, unless that has timestamps too. */
static Handle choose_stopwatch(Call *call, CommandList *list) {
    Handle *signal = &HANDLE(call, call->hook->signal);
    if (list->is_immediate)
        device_read_clock(list->device);
    if (stopwatch_exists(*signal))
        return *signal;
    /* The barrier goes through the loader, which may have no handle for the program's event. */
    if (*signal && call->has_other_handles)
        return NULL;
    Handle ours = stopwatch_take(list->context, list->is_immediate);
    if (!ours)
        return NULL;
    /* The list may be submitted again while it runs, so only the device knows when to reset. */
    if (!list->is_immediate &&
        (!LIST_ADD(list->ours, ours) ||
         driver()->zeCommandListAppendEventReset(HANDLE(call, 0), ours) ||
         driver()->zeCommandListAppendBarrier(HANDLE(call, 0), NULL, 0, NULL)))
        return NULL;
    call->theirs = *signal;
    *signal = call->ours = ours;
    return ours;
}

static void launching(Call *call) {
    CommandList *list = list_find(HANDLE(call, 0));
    call->is_launch = true;
    if (list && settings.events[EVENT_LAUNCH])
        report(call, list, HANDLE(call, 1),
               settings.timing && list_can_be_timed(list) ? choose_stopwatch(call, list) : NULL);
    list_adding(call);
}

/* They share one event, so none has a time of its own. */
static void launching_several(Call *call) {
    CommandList *list = list_find(HANDLE(call, 0));
    Handle *kernels = ARGUMENT(Handle *, call, 2);
    for (uint32_t index = 0; list && kernels && index < ARGUMENT(uint32_t, call, 1); index++)
        report(call, list, handle_for_loader(kernels[index]), NULL);
    list_adding(call);
}

static void launch_returned(Call *call) {
    list_call_returned(call);
    Handle list = HANDLE(call, 0);
    if (call->ours)
        HANDLE(call, call->hook->signal) = call->theirs;
    /* It waits for all before it, so that no command of ours waits for our event. */
    if (call->theirs && !call->result &&
        driver()->zeCommandListAppendBarrier(list, call->theirs, 0, NULL))
        driver()->zeCommandListAppendSignalEvent(list, call->theirs);
    list_added(call);
}

#define LAUNCH launching, launch_returned

const Hook launch_hooks[] = {
    {"zeCommandListAppendLaunchKernel", LAUNCH, .kind = COMMAND_KERNEL, .signal = 3},
    {"zeCommandListAppendLaunchKernelWithParameters", LAUNCH,
     .kind = COMMAND_KERNEL_WITH_PARAMETERS, .signal = 4},
    {"zeCommandListAppendLaunchKernelWithArguments", LAUNCH, .kind = COMMAND_KERNEL_WITH_ARGUMENTS,
     .signal = 6},
    {"zeCommandListAppendLaunchCooperativeKernel", LAUNCH, .kind = COMMAND_COOPERATIVE_KERNEL,
     .signal = 3},
    {"zeCommandListAppendLaunchKernelIndirect", LAUNCH, .kind = COMMAND_KERNEL_INDIRECT,
     .signal = 3},
    {"zeCommandListAppendLaunchMultipleKernelsIndirect", launching_several, launch_returned,
     .kind = COMMAND_MULTIPLE_KERNELS_INDIRECT, .signal = 5},
    {0},
};

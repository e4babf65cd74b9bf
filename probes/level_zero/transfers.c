/* The commands other than launches: copies, fills, barriers and signals. */
#include "common/stack.h"
#include "level_zero/devices.h"
#include "level_zero/driver.h"
#include "level_zero/lists.h"

static MemoryKind kind_of(const CommandList *list, const void *address) {
    MemoryAllocationProperties properties = {.stype = STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
    driver()->zeMemGetAllocProperties(list->context, address, &properties, NULL);
    return properties.type <= MEMORY_SHARED ? properties.type : MEMORY_HOST;
}

/* The list that the command went to, if this event is wanted. */
static CommandList *added(Call *call, int event) {
    return settings.events[event] ? list_find(HANDLE(call, 0)) : NULL;
}

static void report_copy(Call *call, const void *source, uint64_t size) {
    CommandList *list = added(call, EVENT_COPY);
    if (!list)
        return;
    const void *target = ARGUMENT(void *, call, 1);
    Stack stack;
    stack_capture(&stack, emit_library);
    emit_copy(device_key(list->device), list->handle, list->is_immediate, size, ADDRESS(source),
              kind_of(list, source), ADDRESS(target), kind_of(list, target), stack.frames,
              stack.size);
}

/* The kind is the argument that is the source, and the size follows it. */
static void copied(Call *call) {
    int source = call->hook->kind;
    report_copy(call, ARGUMENT(void *, call, source), ARGUMENT(size_t, call, source + 1));
}

static void region_copied(Call *call) {
    const CopyRegion *region = ARGUMENT(CopyRegion *, call, 2);
    uint64_t slices = region->depth ? region->depth : 1;
    report_copy(call, ARGUMENT(void *, call, 5), slices * region->height * region->width);
}

static void filled(Call *call) {
    CommandList *list = added(call, EVENT_FILL);
    if (!list)
        return;
    const void *target = ARGUMENT(void *, call, 1);
    Stack stack;
    stack_capture(&stack, emit_library);
    emit_fill(device_key(list->device), list->handle, list->is_immediate, ARGUMENT(size_t, call, 4),
              ADDRESS(target), kind_of(list, target), stack.frames, stack.size);
}

static void image_copied(Call *call) {
    CommandList *list = added(call, EVENT_IMAGE_COPY);
    if (list)
        emit_image_copy(device_key(list->device), list->handle, list->is_immediate, call->name);
}

static void barrier_added(Call *call) {
    CommandList *list = added(call, EVENT_BARRIER);
    if (list)
        emit_barrier(device_key(list->device), list->handle, list->is_immediate);
}

#define APPEND(name) "zeCommandListAppend" #name
#define SIGNALS list_adding, list_added

const Hook transfer_hooks[] = {
    {APPEND(MemoryCopy), SIGNALS, copied, .kind = 2, .signal = 4},
    {APPEND(MemoryCopyWithParameters), SIGNALS, copied, .kind = 2, .signal = 5},
    {APPEND(MemoryCopyFromContext), SIGNALS, copied, .kind = 3, .signal = 5},
    {APPEND(MemoryCopyRegion), SIGNALS, region_copied, .signal = 9},
    {APPEND(MemoryFill), SIGNALS, filled, .signal = 5},
    {APPEND(MemoryFillWithParameters), SIGNALS, filled, .signal = 6},
    {APPEND(ImageCopy), SIGNALS, image_copied, .signal = 3},
    {APPEND(ImageCopyRegion), SIGNALS, image_copied, .signal = 5},
    {APPEND(ImageCopyToMemory), SIGNALS, image_copied, .signal = 4},
    {APPEND(ImageCopyFromMemory), SIGNALS, image_copied, .signal = 4},
    {APPEND(ImageCopyToMemoryExt), SIGNALS, image_copied, .signal = 6},
    {APPEND(ImageCopyFromMemoryExt), SIGNALS, image_copied, .signal = 6},
    {APPEND(Barrier), SIGNALS, barrier_added, .signal = 1},
    {APPEND(MemoryRangesBarrier), SIGNALS, barrier_added, .signal = 4},
    {APPEND(SignalEvent), SIGNALS, .signal = 1},
    {APPEND(WriteGlobalTimestamp), SIGNALS, .signal = 2},
    {APPEND(QueryKernelTimestamps), SIGNALS, .signal = 5},
    {APPEND(SignalExternalSemaphoreExt), SIGNALS, .signal = 4},
    {APPEND(WaitExternalSemaphoreExt), SIGNALS, .signal = 4},
    {APPEND(HostFunction), SIGNALS, .signal = 4},
    {"zeRTASBuilderCommandListAppendCopyExt", SIGNALS, .signal = 4},
    {"zexCommandListAppendMemoryCopyWithParameters", SIGNALS, copied, .kind = 2, .signal = 7},
    {"zexCommandListAppendMemoryFillWithParameters", SIGNALS, filled, .signal = 6},
    {"zexCommandListAppendWaitOnMemory", SIGNALS, .signal = 4},
    {"zexCommandListAppendWaitOnMemory64", SIGNALS, .signal = 4},
    {0},
};

/* The null driver, with what it cannot do by itself: run out of memory, refuse a module, hang, and
 * let time pass. A launch takes a millisecond for each group in x. All else comes from the null
 * driver, to which this is linked. It is for one thread. */
#include <level_zero/ze_ddi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "level_zero_tables.h"

#define LARGEST_ALLOCATION (1 << 20)
#define MEMORY (4 << 20)
#define TICKS_PER_SECOND 19200000
#define ENDLESS 666
/* See `overtaken` in level_zero.c. */
#define SLOW_SIZE 13
#define BUILD_LOG "error: undefined reference to `helper'\n\033[31mbuild failed\n"

typedef struct {
    bool has_timestamps, is_signalled;
    ze_kernel_timestamp_result_t times;
} Event;

typedef struct {
    Event *event;
    uint32_t groups;
    bool is_reset;
} Command;

typedef struct {
    bool is_immediate;
    int count;
    Command commands[16];
} List;

static size_t held;
static void *slow_block, *spare_block;
static int pools, events, logs;
static bool is_hung;

/* Its 32 bits wrap between the first reading and the first kernel. */
static uint64_t ticks(void) {
    static uint64_t first;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t value = (now.tv_sec + now.tv_nsec * 1e-9) * TICKS_PER_SECOND;
    first = first ? first : value;
    return value - first + UINT32_MAX;
}

static ze_result_t get_properties(ze_device_handle_t device, ze_device_properties_t *properties) {
    strcpy(properties->name, "Faulty Device");
    properties->maxMemAllocSize = LARGEST_ALLOCATION;
    properties->kernelTimestampValidBits = 32;
    bool is_rate = properties->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
    properties->timerResolution = is_rate ? TICKS_PER_SECOND : 52;
    return 0;
}

static ze_result_t get_memory(ze_device_handle_t device, uint32_t *count,
                              ze_device_memory_properties_t *properties) {
    *count = 1;
    if (properties)
        properties->totalSize = MEMORY;
    return 0;
}

static ze_result_t get_clock(ze_device_handle_t device, uint64_t *host, uint64_t *own) {
    *own = ticks();
    return 0;
}

static ze_result_t allocate(ze_context_handle_t context, const ze_device_mem_alloc_desc_t *desc,
                            size_t size, size_t alignment, ze_device_handle_t device, void **at) {
    if (size > LARGEST_ALLOCATION && !desc->pNext)
        return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
    if (held + size > MEMORY)
        return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    held += size;
    *at = spare_block ? spare_block : malloc(size);
    slow_block = size == SLOW_SIZE ? *at : slow_block;
    return 0;
}

static ze_result_t free_block(ze_context_handle_t context, void *block) {
    if (block != slow_block)
        return 0;
    pthread_barrier_t *handshake = *(pthread_barrier_t **)block;
    spare_block = block;
    pthread_barrier_wait(handshake);
    pthread_barrier_wait(handshake);
    return 0;
}

static ze_result_t build(ze_context_handle_t context, ze_device_handle_t device,
                         const ze_module_desc_t *desc, ze_module_handle_t *module,
                         ze_module_build_log_handle_t *log) {
    *module = malloc(1);
    if (log) {
        *log = (void *)strdup(desc->inputSize == 1 ? BUILD_LOG : "");
        logs++;
    }
    return desc->inputSize == 1 ? ZE_RESULT_ERROR_MODULE_BUILD_FAILURE : 0;
}

static ze_result_t get_log(ze_module_build_log_handle_t log, size_t *size, char *text) {
    if (text)
        memcpy(text, log, *size);
    *size = strlen((char *)log) + 1;
    return 0;
}

static ze_result_t destroy_log(ze_module_build_log_handle_t log) {
    logs--;
    free(log);
    return 0;
}

static ze_result_t make_pool(ze_context_handle_t context, const ze_event_pool_desc_t *desc,
                             uint32_t count, ze_device_handle_t *devices,
                             ze_event_pool_handle_t *pool) {
    Event *model = calloc(1, sizeof *model);
    model->has_timestamps = desc->flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP;
    *pool = (void *)model;
    pools++;
    return 0;
}

static ze_result_t destroy_pool(ze_event_pool_handle_t pool) {
    pools--;
    free(pool);
    return 0;
}

static ze_result_t make_event(ze_event_pool_handle_t pool, const ze_event_desc_t *desc,
                              ze_event_handle_t *event) {
    *event = memcpy(malloc(sizeof(Event)), pool, sizeof(Event));
    events++;
    return 0;
}

static ze_result_t destroy_event(ze_event_handle_t event) {
    events--;
    free(event);
    return 0;
}

static ze_result_t reset_event(ze_event_handle_t event) {
    ((Event *)event)->is_signalled = false;
    return 0;
}

static ze_result_t await_event(ze_event_handle_t event, uint64_t timeout) {
    if (((Event *)event)->is_signalled)
        return 0;
    if (!is_hung)
        abort();
    while (timeout == UINT64_MAX)
        pause();
    usleep(timeout / 1000);
    return ZE_RESULT_NOT_READY;
}

static ze_result_t get_timestamps(ze_event_handle_t handle, ze_kernel_timestamp_result_t *times) {
    Event *event = (Event *)handle;
    if (!event->has_timestamps)
        abort();
    *times = event->times;
    return event->is_signalled ? 0 : ZE_RESULT_NOT_READY;
}

static ze_result_t destroy_context(ze_context_handle_t context) {
    return pools || events || logs ? ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE : 0;
}

static void run(Command command) {
    is_hung |= command.groups == ENDLESS;
    if (!command.event || is_hung)
        return;
    if (command.is_reset) {
        command.event->is_signalled = false;
        return;
    }
    if (command.event->is_signalled)
        abort();
    uint32_t start = ticks() + 100;
    command.event->is_signalled = true;
    command.event->times.global.kernelStart = start;
    command.event->times.global.kernelEnd = start + command.groups * (TICKS_PER_SECOND / 1000);
}

static ze_result_t append(ze_command_list_handle_t handle, ze_event_handle_t event, uint32_t x) {
    List *list = (List *)handle;
    Command command = {(Event *)event, x, false};
    if (list->is_immediate)
        run(command);
    else
        list->commands[list->count++] = command;
    return 0;
}

static ze_result_t launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                          const ze_group_count_t *groups, ze_event_handle_t event, uint32_t count,
                          ze_event_handle_t *awaited) {
    return append(list, event, groups->groupCountX);
}

static ze_result_t barrier(ze_command_list_handle_t list, ze_event_handle_t event, uint32_t count,
                           ze_event_handle_t *awaited) {
    return append(list, event, 0);
}

static ze_result_t append_reset(ze_command_list_handle_t handle, ze_event_handle_t event) {
    List *list = (List *)handle;
    list->commands[list->count++] = (Command){(Event *)event, .is_reset = true};
    return 0;
}

static ze_result_t make_list(ze_context_handle_t context, ze_device_handle_t device,
                             const ze_command_list_desc_t *desc, ze_command_list_handle_t *list) {
    *list = calloc(1, sizeof(List));
    return 0;
}

static ze_result_t make_immediate(ze_context_handle_t context, ze_device_handle_t device,
                                  const ze_command_queue_desc_t *desc,
                                  ze_command_list_handle_t *list) {
    make_list(context, device, NULL, list);
    ((List *)*list)->is_immediate = true;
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
            run((*list)->commands[index]);
    return 0;
}

REPLACE(Device, device, t->pfnGetProperties = get_properties,
        t->pfnGetMemoryProperties = get_memory, t->pfnGetGlobalTimestamps = get_clock)
REPLACE(Context, context, t->pfnDestroy = destroy_context)
REPLACE(Mem, mem, t->pfnAllocDevice = allocate, t->pfnFree = free_block)
REPLACE(Module, module, t->pfnCreate = build)
REPLACE(ModuleBuildLog, module_build_log, t->pfnGetString = get_log, t->pfnDestroy = destroy_log)
REPLACE(EventPool, event_pool, t->pfnCreate = make_pool, t->pfnDestroy = destroy_pool)
REPLACE(Event, event, t->pfnCreate = make_event, t->pfnDestroy = destroy_event,
        t->pfnHostReset = reset_event, t->pfnHostSynchronize = await_event,
        t->pfnQueryKernelTimestamp = get_timestamps)
REPLACE(CommandList, command_list, t->pfnCreate = make_list, t->pfnCreateImmediate = make_immediate,
        t->pfnReset = reset_list, t->pfnAppendLaunchKernel = launch,
        t->pfnAppendLaunchKernelIndirect = launch, t->pfnAppendBarrier = barrier,
        t->pfnAppendEventReset = append_reset)
REPLACE(CommandQueue, command_queue, t->pfnExecuteCommandLists = execute)

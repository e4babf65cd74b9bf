/* An OMPT tool, which serves every plugin of LLVM Offload through the one interface. */
#include <pthread.h>
#include <stdlib.h>

#include "common/stack.h"
#include "openmp/allocations.h"
#include "openmp/tracing.h"
#include "openmp_events.h"

#define ADDRESS(pointer) ((uintptr_t)(pointer))
#define NO_DURATION UINT64_MAX
/* The type of the host plugin's devices. Every other plugin only enqueues a kernel. */
#define HOST_PLUGIN "generic-64bit"
/* OpenMP 6.0's copies, which LLVM's header lacks. Their devices give their direction. */
enum { TRANSFER = 7, TRANSFER_RECT = 9, TRANSFER_ASYNC = 23, TRANSFER_RECT_ASYNC = 25 };

typedef struct {
    uint64_t launch, start;
    unsigned teams;
    bool is_enqueued; /* and not yet reported */
} Kernel;

typedef struct {
    uint64_t caller, start;
    int device;
    ompt_target_t kind;
    Kernel kernel;
} Region;

/* The runtime reports all of a region on the thread that runs it. */
static _Thread_local Region region;
static _Atomic int device_count;
static _Atomic uint64_t launch_count;
static bool has_callbacks;
static bool runs_in_the_call[MAX_DEVICES];
static ompt_get_task_info_t get_task_info;

/* A forked child inherits its devices, and the runtime does not start them again. */
static char *device_types[MAX_DEVICES];
static bool is_child;
static pthread_once_t rejoined;

static uint64_t caller_of(const void *return_address) {
    return stack_caller(return_address, emit_library);
}

static uint64_t clock_for_log(void) {
    return settings.durations ? event_clock() : 0;
}

static bool follows_regions(void) {
    return settings.durations || settings.events[EVENT_LAUNCH];
}

static bool only_enqueues(int number) {
    return number < 0 || number >= MAX_DEVICES || !runs_in_the_call[number];
}

/* The probe connects only here, so an OpenMP program that offloads nothing is left alone. */
static void announce(int number, const char *type) {
    if (!connection_open(RUNTIME_OPENMP))
        return;
    if (!has_callbacks)
        connection_report(PROBLEM_NO_TARGET_CALLBACKS, 0, 0);
    connection_send(MESSAGE_DEVICE, &(DeviceKey){DEVICE(number)}, sizeof(DeviceKey), NULL, 0);
    const char *threshold = getenv(THRESHOLD_VARIABLE);
    uint64_t cached = threshold ? strtoull(threshold, NULL, 10) : DEFAULT_THRESHOLD;
    emit_device(DEVICE(number), cached, type);
}

static void announce_inherited(void) {
    for (int number = 0; number < MAX_DEVICES; number++)
        if (device_types[number])
            announce(number, device_types[number]);
}

static void rejoin_in_child(void) {
    if (is_child)
        pthread_once(&rejoined, announce_inherited);
}

static void note_fork(void) {
    is_child = true;
    rejoined = (pthread_once_t)PTHREAD_ONCE_INIT;
    launch_count = 0;
    /* A flush would wait for threads that the child does not have. */
    for (int number = 0; number < MAX_DEVICES; number++)
        tracing_forget(number);
}

__attribute__((constructor)) static void watch_for_fork(void) {
    pthread_atfork(NULL, NULL, note_fork);
}

static void device_started(int number, const char *type, ompt_device_t *device,
                           ompt_function_lookup_t lookup, const char *documentation) {
    (void)documentation;
    rejoin_in_child();
    device_count = number < device_count ? device_count : number + 1;
    if (number >= 0 && number < MAX_DEVICES && !device_types[number]) {
        device_types[number] = strdup(type ? type : "");
        runs_in_the_call[number] = type && !strcmp(type, HOST_PLUGIN);
    }
    announce(number, type);
    if (settings.events[EVENT_ALLOCATE] || settings.events[EVENT_ALLOCATE_FAILED])
        allocations_find_runtime();
    if (settings.timing && only_enqueues(number))
        tracing_start(number, device, lookup);
}

static void device_ended(int number) {
    tracing_forget(number);
    emit_device_ended(DEVICE(number));
}

static void image_loaded(int number, const char *file, int64_t offset, void *address_in_file,
                         size_t bytes, void *host, void *address, uint64_t module) {
    (void)file, (void)offset, (void)address_in_file, (void)address, (void)module;
    allocations_note_image();
    emit_image(DEVICE(number), ADDRESS(host), bytes);
}

/* LLVM reports a nowait region as a plain one, so only its task tells. That is a target task, and
 * untied, which is the only sign from a runtime that does not mark target tasks. */
static bool may_not_wait(void) {
    int flags = 0;
    if (get_task_info)
        get_task_info(0, &flags, NULL, NULL, NULL, NULL);
    return region.kind == ompt_target_nowait || flags & (ompt_task_target | ompt_task_untied);
}

static void report_kernel(uint64_t duration) {
    Kernel *kernel = &region.kernel;
    emit_kernel(DEVICE(region.device), region.caller, kernel->teams, kernel->launch,
                kernel->is_enqueued, duration);
    kernel->is_enqueued = false;
}

static void end_enqueued_kernel(void) {
    if (may_not_wait()) {
        report_kernel(NO_DURATION);
        return;
    }
    report_kernel(event_clock() - region.kernel.start);
    /* Otherwise the record could miss the end of its capture, or be lost in a kill. */
    tracing_flush(region.device);
}

static void on_region(ompt_target_t kind, ompt_scope_endpoint_t endpoint, int number,
                      ompt_data_t *task, ompt_data_t *target_task, ompt_data_t *target,
                      const void *return_address) {
    (void)task, (void)target_task, (void)target;
    rejoin_in_child();
    if (!follows_regions())
        return;
    if (endpoint & ompt_scope_begin)
        region = (Region){caller_of(return_address), event_clock(), number, kind, {0}};
    if (!(endpoint & ompt_scope_end))
        return;
    if (region.kernel.is_enqueued)
        end_enqueued_kernel();
    emit_region(DEVICE(region.device), region.caller, kind, event_clock() - region.start);
}

/* The id is the launch's number, which comes back in the device's trace. */
static void on_kernel(ompt_scope_endpoint_t endpoint, ompt_data_t *target, ompt_id_t *id,
                      unsigned teams) {
    (void)target;
    if (!follows_regions())
        return;
    if (endpoint & ompt_scope_begin) {
        *id = ++launch_count;
        emit_launch(DEVICE(region.device), region.caller, teams, *id, tracing_is_on(region.device));
        region.kernel = (Kernel){*id, event_clock(), teams, only_enqueues(region.device)};
    }
    if (endpoint & ompt_scope_end && !region.kernel.is_enqueued)
        report_kernel(event_clock() - region.kernel.start);
}

/* The host's number is -1 or the number of devices, by the runtime's version. */
static bool is_device(int number) {
    return number >= 0 && number < device_count;
}

/* An operation's id is the tool's to choose, so it holds the time at which that began. */
static void on_data(ompt_scope_endpoint_t endpoint, ompt_data_t *target_task, ompt_data_t *target,
                    ompt_id_t *start, ompt_target_data_op_t operation, void *source_pointer,
                    int source_number, void *destination_pointer, int destination_number,
                    size_t bytes, const void *return_address) {
    (void)target_task, (void)target;
    rejoin_in_child();
    uint64_t source = ADDRESS(source_pointer), destination = ADDRESS(destination_pointer);
    uint32_t from = DEVICE(source_number), to = DEVICE(destination_number);
    if (operation == ompt_target_data_delete || operation == ompt_target_data_delete_async) {
        /* By the end, another thread may have been given the same address. */
        if (!(endpoint & ompt_scope_begin))
            return;
        /* OpenMP 6.0 gives the device's side second, and LLVM first. */
        emit_free(destination ? to : from, caller_of(return_address),
                  destination ? destination : source);
        return;
    }
    if (endpoint & ompt_scope_begin)
        *start = clock_for_log();
    if (endpoint == ompt_scope_begin)
        return;
    uint64_t duration = clock_for_log() - *start, caller = caller_of(return_address);
    /* A copy back may wait for the kernel before it, so its time would be the kernel's. */
    uint64_t duration_back = region.kernel.is_enqueued ? NO_DURATION : duration;
    switch ((int)operation) {
    case ompt_target_data_alloc:
    case ompt_target_data_alloc_async: {
        Allocation kind = allocation_kind(source_pointer, return_address);
        if (destination)
            emit_allocate(to, caller, destination, bytes, source, duration, kind);
        else if (bytes)
            emit_allocate_failed(to, caller, bytes, kind);
        break;
    }
    case ompt_target_data_transfer_to_device:
    case ompt_target_data_transfer_to_device_async:
        allocations_note_copy(false, return_address);
        emit_to_device(to, caller, destination, bytes, source, duration);
        break;
    case TRANSFER_RECT:
    case TRANSFER_RECT_ASYNC:
        /* These point to descriptions of subvolumes, not to the data. */
        source = destination = 0;
        __attribute__((fallthrough));
    case TRANSFER:
    case TRANSFER_ASYNC:
        if (!is_device(source_number)) {
            if (is_device(destination_number))
                emit_to_device(to, caller, destination, bytes, source, duration);
            break;
        }
        __attribute__((fallthrough));
    case ompt_target_data_transfer_from_device:
    case ompt_target_data_transfer_from_device_async:
        allocations_note_copy(!is_device(destination_number), return_address);
        if (is_device(destination_number))
            emit_between_devices(from, caller, destination_number, bytes, duration);
        else
            emit_from_device(from, caller, source, bytes, destination, duration_back);
        break;
    case ompt_target_data_associate:
        emit_associate(to, caller, destination, bytes, source);
        break;
    case ompt_target_data_disassociate:
        emit_disassociate(to, caller, source);
        break;
    default:
        break;
    }
}

#define SET(event, callback)                                                                       \
    (set(ompt_callback_##event, (ompt_callback_t)(callback)) == ompt_set_always)

static int initialize(ompt_function_lookup_t lookup, int initial_device, ompt_data_t *tool) {
    (void)initial_device, (void)tool;
    ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
    get_task_info = (ompt_get_task_info_t)lookup("ompt_get_task_info");
    has_callbacks = set && SET(device_initialize, device_started) &&
                    SET(device_finalize, device_ended) && SET(device_load, image_loaded) &&
                    SET(target_emi, on_region) && SET(target_data_op_emi, on_data) &&
                    SET(target_submit_emi, on_kernel);
    return 1;
}

static void finalize(ompt_data_t *tool) {
    (void)tool;
}

extern void __tsan_init(void) __attribute__((weak));

__attribute__((visibility("default"))) ompt_start_tool_result_t *
ompt_start_tool(unsigned version, const char *runtime) {
    (void)version, (void)runtime;
    static ompt_start_tool_result_t tool = {initialize, finalize, {0}};
    if (!secure_getenv(SOCKET_VARIABLE))
        return NULL;
    /* The runtime's last choice is Archer, without which ThreadSanitizer reports false races. */
    if (__tsan_init && connection_open(RUNTIME_OPENMP))
        connection_report(PROBLEM_THREAD_SANITIZER, 0, 0);
    return __tsan_init ? NULL : &tool;
}

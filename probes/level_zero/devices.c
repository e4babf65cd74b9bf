#include "level_zero/devices.h"

#include <pthread.h>
#include <unistd.h>

#include "level_zero/calls.h"
#include "level_zero/driver.h"
#include "level_zero/handles.h"
#include "level_zero/stopwatches.h"

#define MOST_DEVICES 1024
#define MOST_MEMORIES 16
#define CLOCK_PERIOD_NANOSECONDS 100000000

static pthread_mutex_t announcing = PTHREAD_MUTEX_INITIALIZER;
/* A device's key is its place here, from 1. */
static Handle devices[MOST_DEVICES];
static _Atomic uint32_t device_count;
static _Atomic(Handle) first_listed, first_driver;

static void forget_in_child(void) {
    announcing = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    device_count = 0;
}

__attribute__((constructor)) static void watch_for_fork(void) {
    pthread_atfork(NULL, NULL, forget_in_child);
}

static uint64_t memory_size(Handle device) {
    DeviceMemoryProperties memories[MOST_MEMORIES];
    uint32_t count = MOST_MEMORIES;
    for (uint32_t index = 0; index < count; index++)
        memories[index] =
            (DeviceMemoryProperties){.stype = STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES};
    if (driver()->zeDeviceGetMemoryProperties(device, &count, memories))
        return 0;
    uint64_t size = 0;
    for (uint32_t index = 0; index < count && index < MOST_MEMORIES; index++)
        size += memories[index].totalSize;
    return size;
}

static void announce(uint32_t key, Handle device) {
    /* With this type the timer's resolution is in ticks a second, and not in whole nanoseconds. */
    DeviceProperties properties = {.stype = STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2};
    driver()->zeDeviceGetProperties(device, &properties);
    properties.name[sizeof properties.name - 1] = 0;
    uint64_t host_memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    connection_send(MESSAGE_DEVICE, &(DeviceKey){key}, sizeof(DeviceKey), properties.name,
                    strlen(properties.name));
    emit_device(key, memory_size(device), properties.maxMemAllocSize, host_memory,
                properties.timerResolution, properties.kernelTimestampValidBits, properties.name);
}

static uint32_t find(Handle device) {
    for (uint32_t index = 0, count = device_count; index < count; index++)
        if (devices[index] == device || !device)
            return index + 1;
    return 0;
}

/* A program may allocate host memory before it lists any device. In a driver's default context it
 * need not even have listed the driver. */
static Handle first_device(void) {
    Handle device, its_driver = first_driver;
    uint32_t count = 1;
    if (first_listed)
        return first_listed;
    if (!its_driver && (driver()->zeDriverGet(&count, &its_driver) || !count))
        return NULL;
    count = 1;
    return driver()->zeDeviceGet(its_driver, &count, &device) || !count ? NULL : device;
}

uint32_t device_key(Handle device) {
    uint32_t key = find(device);
    if (!key && !device)
        device = first_device();
    if (key || !device)
        return key;
    pthread_mutex_lock(&announcing);
    key = find(device);
    if (!key && device_count < MOST_DEVICES) {
        key = device_count + 1;
        devices[key - 1] = device;
        announce(key, device);
        device_count = key;
    }
    pthread_mutex_unlock(&announcing);
    return key;
}

void device_read_clock(Handle device) {
    static _Thread_local Handle last_device;
    static _Thread_local uint64_t last_time;
    if (!settings.timing)
        return;
    uint64_t now = event_clock(), host, ticks = 0;
    if (device == last_device && now - last_time < CLOCK_PERIOD_NANOSECONDS)
        return;
    last_device = device;
    last_time = now;
    uint32_t key = device_key(device);
    if (!driver()->zeDeviceGetGlobalTimestamps(device, &host, &ticks))
        emit_clock(key, ticks);
}

static void started(Call *call) {
    /* The loader calls zeInit too, once for each driver. */
    static _Atomic bool has_started;
    if (!__atomic_exchange_n(&has_started, true, __ATOMIC_RELAXED))
        emit_init(0, call->name);
}

static void drivers_listed(Call *call) {
    Handle *drivers = ARGUMENT(Handle *, call, 1);
    if (!first_driver && drivers && *ARGUMENT(uint32_t *, call, 0))
        first_driver = drivers[0];
    started(call);
}

static void listed(Call *call) {
    Handle *listed_devices = ARGUMENT(Handle *, call, 2);
    if (!first_listed && listed_devices && *ARGUMENT(uint32_t *, call, 1))
        first_listed = listed_devices[0];
}

/* Host memory in this context must not go to another driver's device. */
static void context_made(Call *call) {
    Handle device;
    uint32_t count = 1;
    if (!first_listed && !driver()->zeDeviceGet(HANDLE(call, 0), &count, &device) && count)
        first_listed = device;
    Handle context = *ARGUMENT(Handle *, call, call->hook->kind);
    handle_note(HANDLE_CONTEXT, context);
    emit_context(0, ADDRESS(context));
}

static void context_going(Call *call) {
    stopwatches_leave_context(HANDLE(call, 0));
}

static void context_gone(Call *call) {
    emit_context_destroyed(0, ADDRESS(HANDLE(call, 0)));
}

const Hook device_hooks[] = {
    {"zeInit", .succeeded = started},
    {"zeInitDrivers", .succeeded = drivers_listed},
    {"zeDriverGet", .succeeded = drivers_listed},
    {"zeDeviceGet", .succeeded = listed},
    /* The kind is the argument that gets the context. */
    {"zeContextCreate", .succeeded = context_made, .kind = 2},
    {"zeContextCreateEx", .succeeded = context_made, .kind = 4},
    {"zeContextDestroy", context_going, .succeeded = context_gone},
    {0},
};

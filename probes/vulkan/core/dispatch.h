/* Routes calls through the layer.
 *
 * The layer is six tiers, each a set of hooks that calls the tier below:
 *   results   logs every failing VkResult, and reports those that leave work undone
 *   events    logs what the program does
 *   state     forwards what decides a launch's bindings
 *   fills     puts a pattern into new memory
 *   launches  numbers and times dispatches, draws and ray traces
 *   printing  swaps shaders and keeps the ring
 * So no hook knows of another, and what printing does for itself is never logged as the program's.
 * A hook is left out unless the collector wants what it does. */
#pragma once

#include <stdbool.h>

#include "vulkan_commands.h"
#include "vulkan_events.h"

#define MAX_ADDED_EXTENSIONS 16

/* The first member of both an Instance and a Device. */
typedef struct {
    uint32_t device_id; /* 0 for an instance */
    /* Extensions that only the layer enabled. Their commands are hidden from the program. */
    const char *added[MAX_ADDED_EXTENSIONS];
    uint32_t added_count;
    bool has_descriptor_memory; /* descriptor buffers or heaps are enabled */
    Commands below_results;
    Commands below_events;
    Commands below_state;
    Commands below_fills;
    Commands below_launches;
    Commands driver;
} Dispatch;

typedef struct {
    size_t slot;
    PFN_vkVoidFunction function;
    const uint8_t *wanted;
} Hook;

#define SLOT(command) (offsetof(Commands, command) / sizeof(PFN_vkVoidFunction))
/* The conditional makes the compiler check the function's type. */
#define HOOK(command, function, wanted)                                                            \
    {SLOT(command), (PFN_vkVoidFunction)(1 ? function : (PFN_vk##command)0), wanted}
#define ON(event) &settings.events[EVENT_##event]
#define HANDLE(handle) ((uint64_t)(uintptr_t)(handle))

typedef enum { LEVEL_INSTANCE, LEVEL_DEVICE, LEVEL_DEVICE_OF_INSTANCE_EXTENSION } CommandLevel;

typedef struct {
    const char *name;
    size_t slot;
    CommandLevel level;
    const char *alias_extension; /* set if this is an extension's name for another command */
    const char *only_extension;  /* set if nothing else provides this name */
} CommandName;

/* Sorted by name. */
extern const CommandName command_names[];
extern const size_t command_name_count;

typedef struct {
    const char *const *names;
    uint32_t count;
} Extensions;

bool extensions_contain(Extensions extensions, const char *name);

/* Where the next layer's commands come from. `device` is null for an instance's. */
typedef struct {
    VkInstance instance;
    PFN_vkGetInstanceProcAddr get_instance_proc;
    VkDevice device;
    PFN_vkGetDeviceProcAddr get_device_proc;
    Extensions enabled;
} CommandSource;

/* Fills `driver` and makes `dispatch` the owner of `handle`. False if memory runs out. */
bool dispatch_init(Dispatch *dispatch, const void *handle, const CommandSource *source);
void dispatch_deinit(Dispatch *dispatch);
Dispatch *dispatch_of(const void *handle);

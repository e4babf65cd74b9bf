#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "common/list.h"
#include "common/table.h"
#include "vulkan/core/instance.h"
#include "vulkan_calls.h"

typedef struct {
    /* Why no shader can print on this device; reported when the first one tries. */
    Notice obstacle;
    VkShaderStageFlags silent_stages;
    bool can_share[SHARING_COPY + 1];
    bool has_coherent_memory, has_long_atomics;
    bool saves_pipelines;
    _Atomic bool has_instrumented_library;
    /* Guards `obstacle`, the making of the ring, and what `modules` holds. */
    pthread_mutex_t lock;
    struct MessageRing *_Atomic ring;
    uint32_t most_slots_tried;
    _Atomic uint32_t site_count; /* no shader of this device has a site past these */
    Table modules, plain_objects;
} Printing;

/* What it takes to follow launches. */
typedef struct {
    Table pools, recordings, multiviews, pipelines, shader_objects, templates;
    bool can_time, can_calibrate;
    float timestamp_period;
    /* Guards the next four. */
    pthread_mutex_t lock;
    struct QueryBlock *spare_blocks;
    struct QueueBrackets *brackets;
    struct QueueClosings *closings;
    struct QueueClock *clocks;
    _Atomic uint32_t most_targets; /* of any shader's digests; raised under `printing.lock` */
    pthread_mutex_t recipe_lock;
    struct Recipe *recipes;
    struct Scratch *scratch;   /* guarded by `lock` too */
    pthread_mutex_t twin_lock; /* held while a twin for the second bank is made */
} Work;

typedef struct {
    VkSemaphore semaphore;
    bool is_signalled; /* or will be, by what has been submitted */
} BankTurn;

/* A wait for a timeline value that nothing had promised to signal. */
typedef struct {
    VkQueue queue;
    VkSemaphore semaphore;
    uint64_t value;
} OpenWait;

/* See commands/turns.h. */
typedef struct {
    Table timelines;
    _Atomic bool has_lost_a_wait; /* for lack of memory, so no submit takes a turn */
    _Atomic bool has_skipped_a_turn;
    /* Guards the rest, and is held throughout a submit, so that turns are in the driver's order. */
    pthread_mutex_t lock;
    BankTurn banks[LAUNCH_BANKS];
    LIST(OpenWait) open_waits;
} Turns;

/* What the checks of shaders need. */
typedef struct {
    Table buffers, render_passes;
    /* Guards the rest. */
    pthread_mutex_t lock;
    bool has_tried;
    struct WorkspaceMemory *_Atomic memory;
    struct Uploads *_Atomic uploads;
} Checking;

/* See commands/snapshots.h. */
typedef struct {
    _Atomic bool is_finished, has_mirror;
    VkFence late_fence; /* of a queue that did not drain in time; guarded by the calls' lock */
    /* Guards the rest. */
    pthread_mutex_t lock;
    struct Snapshot *snapshots;
    struct HeldObject *held;
    bool has_thread;
    pthread_t thread;
} Cutting;

typedef struct {
    Dispatch dispatch;
    VkDevice handle;
    PFN_vkGetDeviceProcAddr get_proc;
    Instance *instance;
    VkPhysicalDevice physical;
    /* The lower of what the program asked for and what the device offers. */
    uint32_t api_version;
    uint32_t vendor;
    VkPhysicalDeviceType type;
    VkPhysicalDeviceMemoryProperties memory;
    VkExtensionProperties *supported;
    uint32_t supported_count;
    uint32_t *families;
    uint32_t family_count, queue_count;
    /* Whether its queue families with compute alone have launch words of their own. */
    bool has_second_bank;
    bool changes_subgroup_size;
    uint32_t shared_banks; /* a bit for each that several queues may use */
    /* Of all the families that the device has, where `families` are those in use. */
    VkQueueFamilyProperties *family_properties;
    pid_t process;
    Printing printing;
    Work work;
    Turns turns;
    Checking checking;
    Cutting cutting;
    struct Fills *fills;
    CallLog calls;
} Device;

/* Takes a device, a queue or a command buffer. */
static inline Device *device_of(const void *handle) {
    return (Device *)dispatch_of(handle);
}

bool device_supports(const Device *device, const char *extension);
bool device_runs_shaders_on(const Device *device, uint32_t family);
/* Which bank of launch words, and which sheet of digests, is that family's own. */
uint32_t device_bank_of(const Device *device, uint32_t family);
/* Fills one feature structure. Needs `instance->has_queries2`. */
void device_query_features(const Device *device, void *features);

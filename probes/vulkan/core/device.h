#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "common/table.h"
#include "vulkan/core/instance.h"

typedef struct {
    /* Why no shader can print on this device; reported when the first one tries. */
    Notice obstacle;
    VkShaderStageFlags silent_stages;
    bool can_share[SHARING_COPY + 1];
    bool has_coherent_memory;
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
    Table pools, recordings, multiviews, pipelines, shader_objects;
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
} Work;

/* What the checks of shaders need. */
typedef struct {
    Table buffers, render_passes;
    /* Guards the rest. */
    pthread_mutex_t lock;
    bool has_tried;
    struct WorkspaceMemory *_Atomic memory;
    struct Uploads *_Atomic uploads;
} Checking;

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
    /* Of all the families that the device has, where `families` are those in use. */
    VkQueueFamilyProperties *family_properties;
    pid_t process;
    Printing printing;
    Work work;
    Checking checking;
} Device;

/* Takes a device, a queue or a command buffer. */
static inline Device *device_of(const void *handle) {
    return (Device *)dispatch_of(handle);
}

bool device_supports(const Device *device, const char *extension);
bool device_runs_shaders_on(const Device *device, uint32_t family);
/* Fills one feature structure. Needs `instance->has_queries2`. */
void device_query_features(const Device *device, void *features);

/* What each command buffer holds, as far as launches go.
 *
 * A launch is known by its recording's serial number and its ordinal there. It gets its number
 * only when the command buffer is submitted. */
#pragma once

#include "common/list.h"
#include "vulkan/core/device.h"

static inline Point point_of(VkPipelineBindPoint point) {
    return point == VK_PIPELINE_BIND_POINT_GRAPHICS          ? POINT_GRAPHICS
           : point == VK_PIPELINE_BIND_POINT_COMPUTE         ? POINT_COMPUTE
           : point == VK_PIPELINE_BIND_POINT_RAY_TRACING_KHR ? POINT_RAYS
                                                             : POINT_NONE;
}

typedef struct {
    uint64_t handle;
    bool is_shader_object;
    uint32_t bank; /* of launch words, which its shaders read */
} Bound;

/* The ordinals of a render pass's launches, from `first` up to `end`. */
typedef struct {
    uint32_t first, end;
} PassSpan;

/* A launch's timestamps: one for each view before it, then as many after it. */
typedef struct {
    uint32_t ordinal;
    VkQueryPool pool;
    uint32_t query, views;
} Stopwatch;

/* The places of VkShaderStageFlagBits, from the vertex stage to the mesh stage. */
#define STAGE_PLACES 8

typedef struct {
    uint64_t serial;
    VkCommandBufferUsageFlags usage;
    uint32_t count;
    uint32_t unsubmitted; /* see launch_counts.h */
    uint32_t banks; /* a bit for its family's own, and for each other that its launches read */
    Bound bound[POINT_NONE + 1];
    /* The graphics shader objects that are bound, and the stages that no draw has used since. */
    uint64_t objects[STAGE_PLACES];
    VkShaderStageFlags new_stages;
    /* In a render pass no transfer may be recorded, nor while one is suspended. */
    bool in_pass, is_suspending, is_suspended;
    /* It goes on with a pass that the command buffer before it suspended. */
    bool resumes;
    uint32_t pass; /* 1 + the ordinal at which the open pass began, or 0 */
    const uint8_t *subpass_views;
    uint32_t views;
    /* The device would give some of its launches a wrong number. */
    bool is_unnumbered;
    /* It may run twice in one primary, where nothing could reset its queries in between, or on two
     * queues at once, where one could reset the queries that the other waits for. */
    bool is_untimed;
    bool has_secondaries;
    bool is_conditional;
    bool binds_descriptor_memory; /* a descriptor buffer or a heap, itself or in a secondary */
    /* A debug label may end in a later command buffer of its queue. */
    uint32_t open_labels;
    bool ends_outer_label;
} Contents;

typedef struct Recording {
    uint64_t handle;
    Device *device;
    struct CommandPool *pool;
    struct Recording *previous, *next; /* in its pool */
    uint32_t family;
    bool is_secondary;
    Contents now;
    LIST(PassSpan) passes;
    LIST(Stopwatch) stopwatches;
    struct QueryBlock *blocks;
    struct Snapshot *snapshots;
} Recording;

/* NULL if memory ran out when the command buffer was allocated. */
Recording *recording_of(VkCommandBuffer commands);
/* Whether it has launches, or changes the labels of those that are submitted after it. */
bool recording_bears_on_launches(const Recording *recording);
/* One of them that has launches, or NULL. Some may be NULL. */
const Recording *recordings_find_launches(Recording *const *recordings, uint32_t count);
void recording_destroy(Recording *recording);

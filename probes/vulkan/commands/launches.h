/* For the generated hooks on every command that launches shaders. */
#pragma once

#include "vulkan/commands/recordings.h"

typedef struct {
    uint32_t command; /* its place in the list of launch commands */
    Point point;
    int event; /* the one that stands for it in the log */
    bool has_size;
    uint64_t x, y, z;
    uint32_t base[3];
    VkBuffer buffer; /* of an indirect command, with at most `count` draws */
    VkDeviceSize offset;
    uint32_t count;
} Launch;

/* What is to be recorded after a launch. */
typedef struct {
    const Recording *recording;
    bool is_timed;
    const struct Snapshot *snapshot;
} BegunLaunch;

BegunLaunch launch_begin(VkCommandBuffer commands, const Launch *launch, const void *caller);
void launch_end(BegunLaunch begun);

/* The sum of a multi-draw's counts, the first of which is at `counts`. */
uint64_t launch_total(uint32_t draws, const uint32_t *counts, uint32_t stride);

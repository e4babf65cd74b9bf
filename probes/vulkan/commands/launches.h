/* For the generated hooks on every command that launches shaders. */
#pragma once

#include "vulkan/commands/launch.h"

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

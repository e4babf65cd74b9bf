/* The shaders that --replace puts in place of the program's. The collector chooses and checks them.
 * From then on each is treated as if the program had supplied it. */
#pragma once

#include "common/arena.h"
#include "vulkan/shaders/shaders.h"

typedef struct {
    Shader shader; /* with no key, if the stage is to stay as it is */
    /* Without its prints, so that the driver can run it where it is not instrumented. */
    const uint32_t *plain;
    size_t plain_size;
} Substitute;

/* Returns one for each stage of a pipeline, or NULL if there is nothing to replace. The caller must
 * deinit their shaders. `obstacle` is why this pipeline must stay as it is, if it must. */
Substitute *substitutes_ask(Device *device, Arena *arena, uint32_t count,
                            const VkPipelineShaderStageCreateInfo *stages, const Shader *shaders,
                            Problem obstacle);

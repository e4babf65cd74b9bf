/* What it takes to make a compute pipeline again: should --kernel want it by a later name, or
 * should it be bound for a queue family that has the second bank of launch words. */
#pragma once

#include "vulkan/shaders/shaders.h"

typedef struct Recipe Recipe;

/* NULL if `info` has more in it than can be kept. */
Recipe *recipe_create(Device *device, const VkComputePipelineCreateInfo *info,
                      const Shader *shader);
/* Sets `twin` to the instrumented pipeline, unless the shader needs none. `kernel` is its kernel's
 * id. False if the program has destroyed the layout, or the driver refuses the twin. */
bool recipe_make_twin(Recipe *recipe, Device *device, uint32_t kernel, uint32_t bank,
                      _Atomic VkPipeline *twin);
void recipe_destroy(Recipe *recipe, Device *device);

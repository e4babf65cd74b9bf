/* Forwards how a kernel with descriptor heaps maps its shaders' bindings. */
#pragma once

#include "vulkan/shaders/kernels.h"

/* One call for each stage and then each library, in the order of the kernel's parts. `chain` is the
 * stage's pNext. The kernel may be NULL. */
void mappings_add_stage(const Kernel *kernel, const void *chain);
void mappings_add_library(const Kernel *kernel, VkPipeline library);

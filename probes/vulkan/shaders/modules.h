/* Shader modules. Each reaches the driver unchanged, and gets an instrumented twin when a
 * pipeline first uses it: by then it has its debug name, and an unused one costs nothing. */
#pragma once

#include "vulkan/shaders/substitutes.h"

/* The module to use in place of `module` for this stage, which may be `module` itself. */
VkShaderModule modules_choose(Device *device, VkShaderModule module, VkShaderStageFlagBits stage);
Shader modules_shader(Device *device, VkShaderModule module);
/* Makes a module that is like one of the program's own, and takes the substitute's shader over. */
VkResult modules_create_substitute(Device *device, Substitute *substitute, VkShaderModule *module);
void modules_destroy_substitute(Device *device, VkShaderModule module);
void modules_deinit(Device *device);

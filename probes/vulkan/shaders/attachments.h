/* Tells a checked fragment shader which components of its outputs the pipeline uses. An unset
 * component is a bug only if it is one of those. */
#pragma once

#include "common/arena.h"
#include "vulkan/core/device.h"

/* Adds the two specialisation constants of wire/workspace.py to the stage, unless the pipeline
 * leaves the answer to a library or to dynamic state. */
void attachments_specialise(Device *device, Arena *arena, const VkGraphicsPipelineCreateInfo *info,
                            VkPipelineShaderStageCreateInfo *fragment);

/* Generated. All four for a format that is newer than this build. */
VkColorComponentFlags format_components(VkFormat format);

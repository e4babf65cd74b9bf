/* Render passes, inside which nothing can be marked and a timestamp takes a query for each view. */
#pragma once

#include "vulkan/commands/recordings.h"

/* For a secondary command buffer that goes on with its primary's pass. */
void render_pass_inherit(Recording *recording, const VkCommandBufferInheritanceInfo *info);

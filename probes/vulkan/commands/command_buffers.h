/* Keeps a recording for each command buffer, from its allocation to its end. */
#pragma once

#include "vulkan/commands/recordings.h"

void command_buffers_deinit(Device *device);

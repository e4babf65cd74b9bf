/* What a device must enable, beyond what the program asks for, so that shaders can print. */
#pragma once

#include "common/arena.h"
#include "vulkan/core/device.h"

/* Adds a name unless it is there. The list is copied, not changed. */
bool extensions_add(Arena *arena, Extensions *extensions, const char *name);

/* Changes `info`, a shallow copy, and notes in `device->printing` what the device can then do. */
void features_enable(Device *device, Arena *arena, VkDeviceCreateInfo *info);

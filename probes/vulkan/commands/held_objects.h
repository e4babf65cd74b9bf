/* Puts off the end of a buffer, an image or memory for as long as a snapshot copies from it. */
#pragma once

#include "vulkan/core/device.h"

/* Destroys those that the program has destroyed, and that no snapshot holds any more. */
void held_objects_release(Device *device);

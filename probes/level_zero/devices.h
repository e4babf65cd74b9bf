/* Devices, each announced when the program first uses it. */
#pragma once

#include "level_zero/api.h"

/* The probe's id for the device, or 0 if there is none. What belongs to no device, as host memory
 * does, goes with the first device that the program used, or else the first that it listed. */
uint32_t device_key(Handle device);

/* With --timing, ties the device's clock to the host's, unless this thread has done so lately. */
void device_read_clock(Handle device);

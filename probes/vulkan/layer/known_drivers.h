/* Names the drivers whose faults a pass works around. */
#pragma once

#include "vulkan/core/device.h"

/* Sends the name as one more capability of the device, if it is such a driver. */
void known_drivers_report(const Device *device);

bool known_drivers_is_swiftshader(const Device *device);

/* What the collector needs to find a device and its driver again, in a process of its own, where
 * it tries the checks on planted bugs. */
#pragma once

#include "vulkan/core/device.h"

/* Call it when the instance is new: a program may set the variables that choose its driver just
 * before, and unset them after. */
void identity_report_environment(const Instance *instance);

void identity_report_device(const Device *device);

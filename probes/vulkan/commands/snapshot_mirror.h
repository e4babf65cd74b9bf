/* Where a device shares no memory with the collector, a thread copies each snapshot to it. */
#pragma once

#include "vulkan/core/device.h"

/* Hold the lock of `device->cutting`. */
void snapshot_mirror_start(Device *device);
/* Copies now, without waiting for the thread. */
void snapshot_mirror_update(Device *device);
void snapshot_mirror_stop(Device *device);

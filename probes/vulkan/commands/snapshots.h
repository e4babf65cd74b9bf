/* Makes and arms snapshots. Each lives as long as the recording that fills it. */
#pragma once

#include "vulkan/commands/snapshot.h"

/* Call it once the launch has been forwarded. NULL if the collector wants none of it. */
const Snapshot *snapshot_plan(Recording *recording, const Launch *launch);
/* Hold the lock of the device's calls, which have told of a batch that the driver has yet to get.
 */
void snapshots_arm(Device *device, VkQueue queue, uint64_t submit);
void snapshots_release(Recording *recording);

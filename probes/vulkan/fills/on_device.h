/* Memory that cannot be mapped is filled by the device, before the program's next submit.
 *
 * A fill that ran late would destroy data. So it goes only to a queue that has drained, where
 * nothing can hold it up, and the host waits for it. That also puts it before every other queue. */
#pragma once

#include "vulkan/fills/fills.h"

/* Runs the fills that are due, and returns the tier below. Call it before anything that may let the
 * device write. With no queue, the fills are given up, which is a gap. */
const Commands *device_fills_settle(const Device *device, VkQueue queue);

/* Memory that can be mapped is filled as it is allocated, since the host may write to it at any
 * time after that, even before a buffer is bound. */
#pragma once

#include "vulkan/fills/fills.h"

/* False if it has left the memory as it was. */
bool host_fill(const Device *device, FilledMemory *allocation);
/* Hold the lock. Turns what is left of the pattern in this range into zeros. */
void host_fill_undo(const Device *device, const FilledMemory *allocation, Range range);

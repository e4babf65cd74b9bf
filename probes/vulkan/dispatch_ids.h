/* --dispatch-ids: each dispatch is preceded by a fill of the ring's `dispatch` word. */
#pragma once

#include "vulkan/device.h"

/* Records the fill and its barriers. Returns the id, or 0 if this dispatch needs none. */
uint32_t dispatch_ids_record(VkCommandBuffer commands);

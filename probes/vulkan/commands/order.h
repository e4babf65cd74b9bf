/* Forwards what each batch waits for and signals, for the check of hazards. */
#pragma once

#include "vulkan/core/device.h"

/* `batch` is a VkSubmitInfo, a VkSubmitInfo2, a VkBindSparseInfo or NULL. Hold the log's lock until
 * the batch's table has been asked for. */
void order_begin_batch(CallLog *log, VkQueue queue, const void *batch, VkFence fence);
/* For one that has no command buffers. */
void order_forward_empty_batch(Device *device, VkQueue queue, const void *batch, VkFence fence);

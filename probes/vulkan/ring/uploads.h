/* What the host writes to device memory that it cannot map.
 *
 * The layer may use a queue only during one of the program's submits. So the writes wait until the
 * next submit that has launches, and go before it in a submit of their own.
 *
 * Uploads must run in order, and before the launches of every queue. A submit to another queue
 * therefore waits, on the host, until the last upload has run. A semaphore could deadlock instead,
 * since that upload may lie behind a batch that waits for this very submit. */
#pragma once

#include "vulkan/core/device.h"

typedef struct {
    VkBuffer buffer;
    VkDeviceSize offset, size;
    /* Read at the submit, under `device->checking.lock`. NULL stands for zeros, which go first. */
    const void *source;
} Upload;

/* Hold `device->checking.lock`. It replaces any earlier upload of its source. False if memory runs
 * out, which it cannot for one that replaces another. */
bool uploads_add(Device *device, Upload upload);
/* Hold `device->checking.lock`. For a buffer that no submit has used yet. */
void uploads_cancel(Device *device, VkBuffer buffer);

/* Call it while the program's submit holds the queue. After a failure, no instrumented shader may
 * run, since it would take whatever the memory holds for an address. */
VkResult uploads_submit(Device *device, VkQueue queue, uint32_t family);
/* Whether a wait has run out, so that uploads may have run twice or out of order. */
bool uploads_are_in_doubt(const Device *device);
/* The device must be idle. */
void uploads_destroy(Device *device);

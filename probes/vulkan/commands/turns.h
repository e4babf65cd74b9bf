/* Makes queues that share a bank of launch words take turns with it.
 *
 * Nothing tells a shader which queue of a family it runs on, so those cannot have a bank each. A
 * submit with launches waits for the bank's semaphore, and signals it when it has ended.
 *
 * Vulkan lets a driver run submits in their order, so this cannot deadlock a valid program, with
 * one exception: a submit may wait for a timeline value that only later work or the host signals.
 * Such a submit takes no turn, nor does one behind it on its queue. The collector sees if that
 * lets two overlap. */
#pragma once

#include "vulkan/core/device.h"

/* One call that submits. Call these in their order. */
typedef struct {
    Device *device; /* NULL if its waits do not matter, and after `turn_take` if it is blocked */
    VkQueue queue;
    bool is_blocked;
    uint32_t banks; /* a bit for each that it uses, and after `turn_take` for each that it has */
} Turn;

Turn turn_begin(Device *device, VkQueue queue);
/* For each of its batches: the waits, and then the signals. */
void turn_note_wait(Turn *turn, VkSemaphore semaphore, uint64_t value);
void turn_note_signal(const Turn *turn, VkSemaphore semaphore, uint64_t value);
void turn_take(Turn *turn);
/* Tells the collector that the queue's next batch is the last of the call. */
void turn_report_last_batch(const Turn *turn);
void turn_end(const Turn *turn);

void turns_deinit(Device *device);

/* Tells shaders which launch they are, through the `LaunchWords` beside the counters of the
 * device's first ring. Those of every ring read them there, since a later ring may be made inside a
 * render pass, where nothing can be written to it.
 *
 * There are two banks of them, so that a queue family with compute alone can run beside the one
 * with graphics. `banks` has a bit for each that is to be written.
 *
 * Each change is a transfer between two barriers, so launches run one after another. All of these
 * do nothing unless launch numbers are on and the device has a ring. */
#pragma once

#include "vulkan/commands/recordings.h"

bool marks_are_on(const Device *device, uint32_t family);

/* In the program's command buffer: the next launch's ordinal, or where a secondary's begin. */
void mark_launch(const Recording *recording, uint32_t bank, uint32_t ordinal);
void mark_offset(const Recording *recording, uint32_t banks, uint32_t offset);

/* In the layer's own: what holds for the `count` launches that follow, the first of which has the
 * number `first`. They have numbers on the device only with a `recording`. `words` has the places
 * of the sheet and the table, and the directory's entry for the first launch. */
void mark_base(const Device *device, VkCommandBuffer commands, uint32_t banks,
               const Recording *recording, uint64_t first, uint32_t count, uint32_t frame,
               LaunchWords words);
void mark_end(const Device *device, VkCommandBuffer commands, uint32_t banks);
/* Writes a word that nothing reads, for the sake of the barrier after it. */
void mark_nothing(const Device *device, VkCommandBuffer commands, uint32_t banks);

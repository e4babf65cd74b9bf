/* Takes the collector's table of a batch's descriptors to the device, for the bounds check.
 * gpusonde/wire/descriptor_tables.py has its layout. */
#pragma once

#include "vulkan/commands/groups.h"

/* Sets the batch's table, for the caller to free, if it needs one. No other batch's calls may come
 * between this batch's and this. */
void descriptor_table_ask(Device *device, Batch *batch, bool is_held_back);
/* The word of the workspace at which it will begin, or 0 if there is none. */
uint32_t descriptor_table_start(const Device *device, const Batch *batch);
void descriptor_table_write(Device *device, const Batch *batch, VkCommandBuffer commands);

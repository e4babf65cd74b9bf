/* Device memory for the checks and digests of shaders, and the list of live buffers in it.
 * gpusonde/wire/workspace.py has the layout. */
#pragma once

#include "vulkan/core/device.h"

/* Makes it at the first call. 0 if no check needs it, or if it cannot be made, which is reported.
 */
VkDeviceAddress workspace_address(Device *device);
VkBuffer workspace_buffer(Device *device);
/* Where the slots of digests begin. */
VkDeviceSize workspace_sheet_offset(uint32_t bank);
/* Where the table of descriptors begins. */
VkDeviceSize workspace_table_offset(const Device *device, uint32_t bank);
VkDeviceSize workspace_bytes_in(const Device *device, uint32_t heap);
/* The device must be idle. */
void workspace_destroy(Device *device);

/* Logs allocations, and what is bound to them. */
#pragma once

#include "vulkan/core/device.h"

/* A budget query can take milliseconds, so it is made only on request. */
void memory_report_heaps(const Device *device, bool with_budgets);

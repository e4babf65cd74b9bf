/* Stacks the hooks of every folder into the tiers that core/dispatch.h describes. */
#pragma once

#include "vulkan/core/dispatch.h"

/* Does `dispatch_init`, and fills the tables above the driver's. False if memory runs out. */
bool tiers_init(Dispatch *dispatch, const void *handle, const CommandSource *source);

/* The topmost hook on a command that the next layer offers as `next`, or else `next`. */
PFN_vkVoidFunction tiers_intercept(const Dispatch *dispatch, const char *name,
                                   PFN_vkVoidFunction next);

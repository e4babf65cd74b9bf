/* The probe's own events, which have timestamps. The caller keeps these calls apart with a lock. */
#pragma once

#include <stdbool.h>

#include "level_zero/api.h"

/* One that is not signalled, or NULL if the driver gives none. */
Handle event_pools_take(Handle context);
/* Resets the event, so the device must have finished with it. */
void event_pools_give_back(Handle context, Handle event);
/* `forget` is called for each event, and returns whether the device has finished with it. Unless
 * that holds for all, they are left to the driver. */
void event_pools_destroy(Handle context, bool (*forget)(Handle event));

/* The way of sharing that always works: a thread copies the device's ring to the collector's.
 * What it has not copied when the process is killed is lost. */
#pragma once

#include "common/ring.h"

typedef struct Mirror Mirror;

/* Takes the device's ring: zeroed, and as large as `shared`. */
Mirror *mirror_create(void *counters, void *slots, Ring *shared);
/* Copies now, without waiting for the thread. */
void mirror_update(Mirror *mirror);
/* Counters are copied for this many sites. */
void mirror_cover_sites(Mirror *mirror, uint32_t count);
void mirror_destroy(Mirror *mirror);

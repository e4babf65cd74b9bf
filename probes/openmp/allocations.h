/* Tells what an allocation is. OMPT reports pinned host memory, and a table that LLVM's runtime
 * makes for itself, just as it does the program's device memory. */
#pragma once

#include <stdbool.h>

#include "wire.h"

/* Call when a device starts. It uses the dynamic loader, whose lock a later callback must not take:
 * the thread that holds it may be waiting for this one, in a library's constructor. */
void allocations_find_runtime(void);

/* Call these for each image that is loaded, and at the end of each copy. */
void allocations_note_image(void);
void allocations_note_copy(bool is_to_host, const void *return_address);

/* Call at the end of each allocation. `host` is the data that it maps, if any. */
Allocation allocation_kind(const void *host, const void *return_address);

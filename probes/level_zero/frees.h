/* Reports a free only once it has succeeded, and yet before its address is used again.
 *
 * Another thread may be given the address before the free returns. That proves that it succeeded,
 * so the other thread reports the free, ahead of its own allocation. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Around the calling thread's free. Handles and addresses may be equal, and are kept apart. */
void free_begin(uint64_t address, bool is_handle);
void free_end(bool has_succeeded);

/* Call before reporting an allocation. */
void frees_note_reuse(uint64_t address, bool is_handle);

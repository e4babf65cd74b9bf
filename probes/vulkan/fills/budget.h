/* Bounds how much of the host's memory is filled at one time. A fill makes the kernel commit pages
 * that the program may never have touched. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* False, and nothing is taken, if that would pass the budget. */
bool fill_budget_take(uint64_t bytes);
void fill_budget_return(uint64_t bytes);

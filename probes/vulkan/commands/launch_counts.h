/* How many launches this process has submitted, and how many it has only recorded. */
#pragma once

#include "vulkan/commands/recordings.h"

/* Counts so many as submitted, and returns the number of the first. */
uint64_t launches_take_numbers(uint64_t count);
uint64_t launches_submitted(void);

/* These count only while launches are cut. */
void launches_note_recorded(Recording *recording, uint32_t count);
/* It has been submitted, or never will be. */
void launches_note_settled(Recording *recording);
uint64_t launches_unsubmitted(void);

/* pNext chains. The program's structures may be read-only, so every change is made to a copy. */
#pragma once

#include "common/arena.h"
#include "vulkan_core.h"

const void *chain_find(const void *chain, VkStructureType type);

/* Copies `*chain` as far as the structure of `type`, which must be in it, and returns that copy.
 * Returns NULL, with the type of the culprit in `*unknown`, if a structure cannot be copied. */
void *chain_edit(Arena *arena, const void **chain, VkStructureType type, VkStructureType *unknown);

/* Generated. Zero for a type that is newer than this build. */
size_t chain_registered_size(VkStructureType type);

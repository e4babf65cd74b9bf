/* What a command that launches shaders was given. */
#pragma once

#include "vulkan/commands/recordings.h"

typedef struct {
    uint32_t command; /* its place in the list of launch commands */
    Point point;
    int event; /* the one that stands for it in the log */
    bool has_size;
    uint64_t x, y, z;
    uint32_t base[3];
    VkBuffer buffer; /* of an indirect command, with at most `count` draws */
    VkDeviceSize offset;
    uint32_t count;
} Launch;

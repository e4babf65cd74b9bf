/* For the hooks that forward what commands access, and what orders them. */
#pragma once

#include "common/stack.h"
#include "vulkan/state/forwarded.h"

#define FOR_HAZARDS &settings.hazards
#define EACH(count, forward)                                                                       \
    for (uint32_t index = 0; index < (count); index++)                                             \
    forward

static inline void begin_command(CallLog *log, VkCommandBuffer commands, Recorded kind) {
    if (!settings.hazards)
        return;
    Stack stack;
    stack_capture(&stack, emit_library);
    call_command(log, HANDLE(commands), kind, stack.frames, stack.size);
}

static inline ImageBox box_of_range(const VkImageSubresourceRange *range) {
    return (ImageBox){range->aspectMask,     range->baseMipLevel, range->levelCount,
                      range->baseArrayLayer, range->layerCount,   .width = UINT32_MAX,
                      .height = UINT32_MAX,  .depth = UINT32_MAX};
}

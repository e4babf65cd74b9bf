/* For the generated hooks of the results tier. */
#pragma once

#include "vulkan/core/dispatch.h"

/* `problem` is what this command's failure means, if the collector must know of it. */
static inline void failed(const Dispatch *owner, VkResult result, const char *command,
                          Problem problem) {
    emit_failed(owner->device_id, result, command);
    if (result == VK_ERROR_DEVICE_LOST && owner->device_id) {
        connection_report(PROBLEM_DEVICE_LOST, owner->device_id, result);
        emit_device_lost(owner->device_id);
    } else if (problem && settings.messages) {
        connection_report(problem, owner->device_id, result);
    }
}

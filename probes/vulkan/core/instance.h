#pragma once

#include "vulkan/core/dispatch.h"

typedef struct {
    Dispatch dispatch;
    VkInstance handle;
    PFN_vkGetInstanceProcAddr get_proc;
    uint32_t api_version;
    bool can_name_objects;
    /* Whether the queries of Vulkan 1.1 may be used, by that version or by extensions. */
    bool has_queries2;
} Instance;

static inline Instance *instance_of(const void *handle) {
    return (Instance *)dispatch_of(handle);
}

/* For hooks of the state tier. */
#pragma once

#include "vulkan/core/device.h"

#define WANTED &settings.bindings

/* Declares `device`; `log`, which every call_* takes first; and `next`, the tier below. */
#define ENTER(handle)                                                                              \
    Device *device = device_of(handle);                                                            \
    __attribute__((unused)) CallLog *log = &device->calls;                                         \
    const Commands *next = &device->dispatch.below_state

/* An object is forwarded after it is made and before it is destroyed, so that a handle which
 * another thread gets back at once is never seen in use twice. */
#define CREATE(name, command, Info, Handle, forward)                                               \
    static VkResult name(VkDevice handle, const Info *info,                                        \
                         const VkAllocationCallbacks *allocator, Handle *made) {                   \
        ENTER(handle);                                                                             \
        VkResult result = next->command(handle, info, allocator, made);                            \
        if (result == VK_SUCCESS)                                                                  \
            forward;                                                                               \
        return result;                                                                             \
    }

#define DESTROY(name, command, Handle, type)                                                       \
    static void name(VkDevice handle, Handle object, const VkAllocationCallbacks *allocator) {     \
        ENTER(handle);                                                                             \
        call_destroy(log, type, HANDLE(object));                                                   \
        next->command(handle, object, allocator);                                                  \
    }

/* `arguments` begins with `handle`. */
#define FORWARDED(name, command, parameters, arguments, forward)                                   \
    static void name parameters {                                                                  \
        ENTER(handle);                                                                             \
        forward;                                                                                   \
        next->command arguments;                                                                   \
    }

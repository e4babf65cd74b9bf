/* For hooks of the events tier. */
#pragma once

#include "common/stack.h"
#include "vulkan/core/device.h"

/* The first arguments of a recorded command's event, without and with the program's call site. */
#define COMMANDS id, HANDLE(handle)
#define CALLED id, stack_caller(__builtin_return_address(0), emit_library), HANDLE(handle)

/* Declares `id`, which every emit_* takes first, and `next`, the tier below. */
#define ENTER(handle)                                                                              \
    const Dispatch *dispatch = dispatch_of(handle);                                                \
    const uint32_t id = dispatch->device_id;                                                       \
    const Commands *next = &dispatch->below_events

/* A hook that logs a command and passes it on. `arguments` begins with `handle`. */
#define LOGGED(name, command, parameters, arguments, log)                                          \
    static void name parameters {                                                                  \
        ENTER(handle);                                                                             \
        log;                                                                                       \
        next->command arguments;                                                                   \
    }

#define DESTROY(name, command, Handle, emit)                                                       \
    LOGGED(name, command,                                                                          \
           (VkDevice handle, Handle object, const VkAllocationCallbacks *allocator),               \
           (handle, object, allocator), if (object) emit(id, HANDLE(object)))

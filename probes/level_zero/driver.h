/* The functions that the probe calls itself, from inside a hook. */
#pragma once

#include "level_zero/api.h"

// clang-format off
#define DRIVER_FUNCTIONS(Do)                                                                       \
    Do(zeDriverGet, uint32_t *, Handle *)                                                          \
    Do(zeDriverGetExtensionFunctionAddress, Handle, const char *, void **)                         \
    Do(zeDeviceGet, Handle, uint32_t *, Handle *)                                                  \
    Do(zeDeviceGetProperties, Handle, DeviceProperties *)                                          \
    Do(zeDeviceGetMemoryProperties, Handle, uint32_t *, DeviceMemoryProperties *)                  \
    Do(zeDeviceGetGlobalTimestamps, Handle, uint64_t *, uint64_t *)                                \
    Do(zeMemGetAllocProperties, Handle, const void *, MemoryAllocationProperties *, Handle *)      \
    Do(zeModuleBuildLogGetString, Handle, size_t *, char *)                                        \
    Do(zeModuleBuildLogDestroy, Handle)                                                            \
    Do(zeEventPoolCreate, Handle, const EventPoolDesc *, uint32_t, Handle *, Handle *)             \
    Do(zeEventPoolDestroy, Handle)                                                                 \
    Do(zeEventCreate, Handle, const EventDesc *, Handle *)                                         \
    Do(zeEventDestroy, Handle)                                                                     \
    Do(zeEventHostReset, Handle)                                                                   \
    Do(zeEventQueryStatus, Handle)                                                                 \
    Do(zeEventQueryKernelTimestamp, Handle, KernelTimestampResult *)                               \
    Do(zeCommandListAppendBarrier, Handle, Handle, uint32_t, Handle *)                             \
    Do(zeCommandListAppendEventReset, Handle, Handle)                                              \
    Do(zeCommandListIsGraphCaptureEnabledExt, Handle)                                              \
    Do(zelLoaderTranslateHandle, HandleType, Handle, Handle *)                                     \
    Do(zeCommandListAppendSignalEvent, Handle, Handle)
// clang-format on

#define DECLARE_FUNCTION(name, ...) Result (*name)(__VA_ARGS__);
typedef struct {
    DRIVER_FUNCTIONS(DECLARE_FUNCTION)
} Driver;

/* A function that the loader lacks fails when it is called. */
const Driver *driver(void);

/* What the probe needs of Level Zero's API, so that building it needs no headers.
 * A test holds these against ze_api.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint32_t Result;
typedef void *Handle;

enum {
    RESULT_SUCCESS = 0,
    RESULT_NOT_READY = 1,
    RESULT_ERROR_OUT_OF_HOST_MEMORY = 0x70000002,
    RESULT_ERROR_OUT_OF_DEVICE_MEMORY = 0x70000003,
    RESULT_ERROR_UNSUPPORTED_SIZE = 0x78000009,
    RESULT_QUERY_TRUE = 0x78000022,
    RESULT_QUERY_FALSE = 0x78000023,
    RESULT_QUERY_TRUE_EXP = 0x7fff0000, /* these two are Intel's, from zex_graph.h */
    RESULT_QUERY_FALSE_EXP = 0x7fff0001,

    STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES = 0x7,
    STRUCTURE_TYPE_EVENT_POOL_DESC = 0x10,
    STRUCTURE_TYPE_EVENT_DESC = 0x11,
    STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES = 0x17,
    STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD = 0x19,
    STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 = 0x20006,
    STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC = 0x20014,
    STRUCTURE_TYPE_MUTABLE_COMMAND_LIST_EXP_DESC = 0x20016,
    STRUCTURE_TYPE_PITCHED_IMAGE_EXP_DESC = 0x2001f,
    STRUCTURE_TYPE_EXTERNAL_MEMMAP_SYSMEM_EXT_DESC = 0x20037,

    EVENT_POOL_FLAG_HOST_VISIBLE = 1,
    EVENT_POOL_FLAG_KERNEL_TIMESTAMP = 4,
    EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP = 8,
    EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP = 16,
    EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP = 32,
    COMMAND_LIST_FLAG_EXP_CLONEABLE = 16,
    EVENT_SCOPE_FLAG_HOST = 4,
    PHYSICAL_MEM_FLAG_ALLOCATE_ON_HOST = 2,
    MODULE_FORMAT_NATIVE = 1,

    IMAGE_TYPE_1DARRAY = 1,
    IMAGE_TYPE_2D = 2,
    IMAGE_TYPE_2DARRAY = 3,
    IMAGE_TYPE_3D = 4,
    IMAGE_TYPE_BUFFER = 5,
};

/* The loader's zel_handle_type_t. */
typedef enum {
    HANDLE_CONTEXT = 2,
    HANDLE_COMMAND_LIST = 4,
    HANDLE_EVENT = 7,
    HANDLE_KERNEL = 11,
} HandleType;

typedef struct BaseDesc {
    uint32_t stype;
    const struct BaseDesc *pNext;
} BaseDesc;

static inline bool chain_has(const BaseDesc *chain, uint32_t stype) {
    while (chain && chain->stype != stype)
        chain = chain->pNext;
    return chain;
}

typedef struct {
    uint32_t stype;
    const BaseDesc *pNext;
    uint32_t commandQueueGroupOrdinal, flags;
} CommandListDesc;

typedef struct {
    uint32_t stype;
    void *pNext;
    uint32_t unused[6];
    uint64_t maxMemAllocSize;
    uint32_t also_unused[7];
    uint64_t timerResolution;
    uint32_t timestampValidBits, kernelTimestampValidBits;
    uint8_t uuid[16];
    char name[256];
} DeviceProperties;

typedef struct {
    uint32_t stype;
    void *pNext;
    uint32_t unused[3];
    uint64_t totalSize;
    char name[256];
} DeviceMemoryProperties;

typedef struct {
    uint32_t stype;
    void *pNext;
    uint32_t type;
    uint64_t id, pageSize;
} MemoryAllocationProperties;

typedef struct {
    uint32_t stype;
    const BaseDesc *pNext;
    uint32_t flags;
    size_t size;
} PhysicalMemDesc;

typedef struct {
    uint32_t layout;
    uint32_t unused[5];
} ImageFormat;

typedef struct {
    uint32_t stype;
    const BaseDesc *pNext;
    uint32_t flags, type;
    ImageFormat format;
    uint64_t width;
    uint32_t height, depth, arraylevels, miplevels;
} ImageDesc;

typedef struct {
    uint32_t stype;
    const void *pNext;
    uint32_t format;
    size_t inputSize;
    const uint8_t *pInputModule;
    const char *pBuildFlags;
    const void *unused[1];
} ModuleDesc;

enum { STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC = 0x00020002 };

typedef struct {
    uint32_t stype;
    const void *pNext;
    uint32_t count;
    const size_t *inputSizes;
    const uint8_t *const *pInputModules;
    const char *const *pBuildFlags;
    const void *unused[1];
} ModuleProgramExpDesc;

typedef struct {
    uint32_t stype;
    const void *pNext;
    uint32_t flags;
    const char *pKernelName;
} KernelDesc;

typedef struct {
    uint32_t stype;
    const void *pNext;
    uint32_t flags, count;
} EventPoolDesc;

typedef struct {
    uint32_t stype;
    const void *pNext;
    uint32_t index, signal, wait;
} EventDesc;

typedef struct {
    uint32_t groupCountX, groupCountY, groupCountZ;
} GroupCount;

typedef struct {
    uint32_t originX, originY, originZ, width, height, depth;
} CopyRegion;

typedef struct {
    struct {
        uint64_t kernelStart, kernelEnd;
    } global, context;
} KernelTimestampResult;

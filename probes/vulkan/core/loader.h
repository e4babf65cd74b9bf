/* The part of the loader's layer interface that a layer needs. The registry does not describe it.
 */
#pragma once

#include "vulkan_core.h"

#define LOADER_INTERFACE_VERSION 2
/* The value of `function` in the structure that carries the links. */
#define LOADER_LINK_INFO 0

typedef struct {
    int type;
    void *next;
    uint32_t version;
    PFN_vkGetInstanceProcAddr get_instance_proc;
    PFN_vkGetDeviceProcAddr get_device_proc;
    PFN_vkVoidFunction get_physical_device_proc;
} LoaderNegotiation;

/* A link tells one layer about the next. */
typedef struct LoaderLink {
    struct LoaderLink *next;
    PFN_vkGetInstanceProcAddr get_instance_proc;
    PFN_vkGetDeviceProcAddr get_device_proc; /* only in a device's chain */
} LoaderLink;

/* The loader puts these at the head of the pNext chain of an instance or a device. */
typedef struct {
    VkStructureType sType;
    const void *pNext;
    int function;
    LoaderLink *link;
    void *second_callback; /* only in an instance's chain */
} LoaderCreateInfo;

/* Returns the loader's own structure, in which each layer must move `link` on. */
static inline LoaderCreateInfo *loader_find_links(const void *chain, VkStructureType type) {
    const LoaderCreateInfo *each = chain;
    while (each && !(each->sType == type && each->function == LOADER_LINK_INFO))
        each = each->pNext;
    return (LoaderCreateInfo *)each;
}

/* Makes a command buffer that the layer has allocated usable by the layers below. */
static inline void loader_adopt(VkCommandBuffer commands, VkDevice device) {
    *(void **)commands = *(void **)device;
}

/* An instance shares this with its physical devices, and a device with its queues and commands. */
static inline void *loader_key(const void *handle) {
    return *(void *const *)handle;
}

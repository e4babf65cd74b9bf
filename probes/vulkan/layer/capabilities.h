/* Tells the collector what a device lets its shaders use, so that a replacement can be checked,
 * and so that the bounds check knows of robust access. */
#pragma once

#include <stddef.h>

#include "vulkan/core/device.h"

/* One way to have a SPIR-V capability, extension or version. Each sets one kind of condition. */
typedef struct {
    const char *name;
    uint32_t version;
    const char *extension;
    VkSubgroupFeatureFlags subgroup_operation;
    /* A feature, in VkPhysicalDeviceFeatures or in a structure of the chain. */
    bool is_basic;
    VkStructureType structure;
    size_t offset;
} Enabler;

/* Generated. The last has no name. */
extern const Enabler enablers[];

/* `info` is what the driver was given. */
void capabilities_report(const Device *device, const VkDeviceCreateInfo *info);

/* Names the stages in which the ring's writer may use subgroup ballots. Vulkan 1.0 has none. */
void capabilities_report_ballots(const Device *device);
void capabilities_report_atomics(const Device *device);

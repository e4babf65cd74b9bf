/* Tells the collector what each pipeline and shader object is made of, so that it can name it.
 *
 * Under --kernel only those with a fitting name are instrumented. A pipeline may get its name after
 * it is made, and then an instrumented twin is bound in its place. */
#pragma once

#include "vulkan/shaders/shaders.h"

typedef struct Kernel {
    uint64_t handle;
    uint32_t id;
    Device *device;
    _Atomic uint32_t renames;
    _Atomic bool is_wanted, was_bound;
    /* It runs as the program supplied it, unless it has a twin and is wanted. */
    bool is_plain;
    bool has_libraries;
    _Atomic VkPipeline twin;
    /* For a queue family with the second bank of launch words. It is made at its first use there.
     */
    _Atomic VkPipeline second_twin;
    _Atomic bool has_tried_second_bank, can_use_second_bank;
    struct Recipe *recipe; /* for making either twin, if that has been put off */
} Kernel;

/* All of these take a kernel that is NULL because memory ran out. */
Kernel *kernel_create(Device *device);
void kernel_add_stage(const Kernel *kernel, uint64_t shader, VkShaderStageFlagBits stage,
                      const char *entry, const VkSpecializationInfo *constants);
/* Tells what a case needs of a compute stage. The flags are those of a pipeline's stage. */
void kernel_add_compute_facts(const Kernel *kernel, VkPipelineShaderStageCreateFlags flags,
                              const void *stage_chain, const void *pipeline_chain);
void kernel_add_library(Kernel *kernel, VkPipeline library);
/* After its last part. Returns whether --kernel keeps it, by the names that it has so far. */
bool kernel_declare(Kernel *kernel);
/* Takes the kernel over. With no handle, its creation has failed. */
void kernel_made(Kernel *kernel, VkObjectType type, uint64_t handle);

/* Says what this thread has the driver compile until `kernels_compiled`. Any may be NULL. */
void kernels_compiling(const Device *device, Kernel *const *kernels, uint32_t count);
void kernels_compiled(const Device *device);
void kernels_rename(Device *device, const VkDebugUtilsObjectNameInfoEXT *info);
void kernels_forget(Device *device, VkObjectType type, uint64_t handle);
void kernels_deinit(Device *device);

/* The pipeline to bind in place of the program's. `bank` is the one that the command buffer's
 * family has, and becomes the one that the pipeline reads. */
VkPipeline kernel_choose_pipeline(Device *device, VkPipeline pipeline, uint32_t *bank);

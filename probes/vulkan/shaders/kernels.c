#include "vulkan/shaders/kernels.h"

#include <stdlib.h>

#include "vulkan/core/chain.h"
#include "vulkan/shaders/recipes.h"

static Table *table_of(Device *device, VkObjectType type) {
    if (type == VK_OBJECT_TYPE_PIPELINE)
        return &device->work.pipelines;
    return type == VK_OBJECT_TYPE_SHADER_EXT ? &device->work.shader_objects : NULL;
}

Kernel *kernel_create(Device *device) {
    static _Atomic uint32_t last_id;
    Kernel *kernel = malloc(sizeof *kernel);
    if (kernel)
        *kernel = (Kernel){.id = ++last_id, .device = device};
    return kernel;
}

static void release(void *entry) {
    Kernel *kernel = entry;
    if (kernel->twin)
        kernel->device->dispatch.driver.DestroyPipeline(kernel->device->handle, kernel->twin, NULL);
    if (kernel->second_twin)
        kernel->device->dispatch.driver.DestroyPipeline(kernel->device->handle, kernel->second_twin,
                                                        NULL);
    if (kernel->recipe)
        recipe_destroy(kernel->recipe, kernel->device);
    free(kernel);
}

void kernel_add_stage(const Kernel *kernel, uint64_t shader, VkShaderStageFlagBits stage,
                      const char *entry, const VkSpecializationInfo *constants) {
    if (!kernel)
        return;
    KernelPart part = {shader, kernel->id, stage, 0, kernel->device->dispatch.device_id};
    connection_send(MESSAGE_KERNEL_PART, &part, sizeof part, entry, event_text_size(entry));
    uint32_t count = shader && constants ? constants->mapEntryCount : 0;
    for (uint32_t index = 0; index < count; index++) {
        const VkSpecializationMapEntry *each = &constants->pMapEntries[index];
        if (each->offset < constants->dataSize && each->size <= constants->dataSize - each->offset)
            connection_send(MESSAGE_KERNEL_CONSTANT,
                            &(KernelConstant){kernel->id, each->constantID}, sizeof(KernelConstant),
                            (const char *)constants->pData + each->offset, each->size);
    }
}

void kernel_add_compute_facts(const Kernel *kernel, VkPipelineShaderStageCreateFlags flags,
                              const void *stage_chain, const void *pipeline_chain) {
    if (!kernel || !settings.cuts)
        return;
    const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo *required = chain_find(
        stage_chain, VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO);
    VkStructureType type = VK_STRUCTURE_TYPE_PIPELINE_ROBUSTNESS_CREATE_INFO;
    const VkPipelineRobustnessCreateInfo as_device = {0}, *robust = chain_find(stage_chain, type);
    robust = robust ? robust : chain_find(pipeline_chain, type);
    robust = robust ? robust : &as_device;
    call_compute_facts(&kernel->device->calls, kernel->id,
                       required ? required->requiredSubgroupSize : 0,
                       !!(flags & VK_PIPELINE_SHADER_STAGE_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT),
                       !!(flags & VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT),
                       robust->storageBuffers, robust->uniformBuffers, robust->images);
}

void kernel_add_library(Kernel *kernel, VkPipeline handle) {
    const Kernel *library =
        kernel ? table_find(&kernel->device->work.pipelines, HANDLE(handle)) : NULL;
    if (!library)
        return;
    kernel->has_libraries = true;
    connection_send(MESSAGE_KERNEL_PART,
                    &(KernelPart){.kernel = kernel->id, .library = library->id}, sizeof(KernelPart),
                    NULL, 0);
}

/* Waits for the collector only where its answer matters. */
static bool tell(Kernel *kernel, Message kind, const char *name) {
    KernelKey key = {kernel->id};
    connection_send(kind, &key, sizeof key, name, event_text_size(name));
    if (!settings.selects_kernels)
        return true;
    size_t size;
    void *answer = connection_ask(MESSAGE_IS_KERNEL_WANTED, &key, sizeof key, &size);
    /* With no answer, go on to instrument it, which reports that the collector has gone. */
    bool is_wanted = !answer || *(const uint8_t *)answer;
    free(answer);
    return is_wanted;
}

bool kernel_declare(Kernel *kernel) {
    return !kernel || (kernel->is_wanted = tell(kernel, MESSAGE_KERNEL, NULL));
}

/* What can get no other name is left alone, though its libraries were not. */
static bool runs_plain(const Kernel *kernel) {
    bool is_left_alone = !kernel->device->instance->can_name_objects && !kernel->has_libraries;
    return !kernel->is_wanted && (kernel->is_plain || is_left_alone);
}

void kernel_made(Kernel *kernel, VkObjectType type, uint64_t handle) {
    if (!kernel)
        return;
    kernel->handle = handle;
    if (handle)
        emit_kernel(kernel->device->dispatch.device_id, type, handle, kernel->id, 0,
                    runs_plain(kernel));
    if (!handle || !table_add(table_of(kernel->device, type), kernel))
        release(kernel);
}

void kernels_compiling(const Device *device, Kernel *const *kernels, uint32_t count) {
    for (uint32_t index = 0; kernels && index < count; index++)
        if (kernels[index])
            emit_compiling(device->dispatch.device_id, kernels[index]->id);
}

void kernels_compiled(const Device *device) {
    emit_compiling(device->dispatch.device_id, 0);
}

static bool make_twin(const Kernel *kernel, uint32_t bank, _Atomic VkPipeline *twin) {
    return kernel->recipe &&
           recipe_make_twin(kernel->recipe, kernel->device, kernel->id, bank, twin);
}

void kernels_rename(Device *device, const VkDebugUtilsObjectNameInfoEXT *info) {
    Table *table = table_of(device, info->objectType);
    Kernel *kernel = table ? table_find(table, info->objectHandle) : NULL;
    if (!kernel)
        return;
    if (tell(kernel, MESSAGE_KERNEL_NAME, info->pObjectName) && !kernel->is_wanted) {
        bool can_run = !kernel->is_plain || kernel->twin || make_twin(kernel, 0, &kernel->twin);
        if (!can_run || (kernel->is_plain && kernel->was_bound))
            connection_report(PROBLEM_NAMED_TOO_LATE, device->dispatch.device_id, 0);
        kernel->is_wanted = true;
    }
    emit_kernel(device->dispatch.device_id, info->objectType, kernel->handle, kernel->id,
                ++kernel->renames, runs_plain(kernel));
}

void kernels_forget(Device *device, VkObjectType type, uint64_t handle) {
    Kernel *kernel = table_remove(table_of(device, type), handle);
    if (kernel) {
        emit_kernel(device->dispatch.device_id, type, handle, 0, 0, false);
        release(kernel);
    }
}

void kernels_deinit(Device *device) {
    table_deinit(&device->work.pipelines, release);
    table_deinit(&device->work.shader_objects, release);
}

static bool provide_second_bank(Kernel *kernel) {
    if (!kernel->has_tried_second_bank) {
        pthread_mutex_lock(&kernel->device->work.twin_lock);
        if (!kernel->has_tried_second_bank)
            kernel->can_use_second_bank = make_twin(kernel, 1, &kernel->second_twin);
        kernel->has_tried_second_bank = true;
        pthread_mutex_unlock(&kernel->device->work.twin_lock);
    }
    return kernel->can_use_second_bank;
}

VkPipeline kernel_choose_pipeline(Device *device, VkPipeline pipeline, uint32_t *bank) {
    bool may_have_twin = settings.selects_kernels || *bank;
    Kernel *kernel = may_have_twin ? table_find(&device->work.pipelines, HANDLE(pipeline)) : NULL;
    if (!kernel) {
        *bank = 0;
        return pipeline;
    }
    kernel->was_bound = true;
    if (kernel->is_plain && !kernel->is_wanted)
        return pipeline;
    if (*bank && provide_second_bank(kernel))
        return kernel->second_twin ? kernel->second_twin : pipeline;
    *bank = 0;
    return kernel->is_wanted && kernel->twin ? kernel->twin : pipeline;
}

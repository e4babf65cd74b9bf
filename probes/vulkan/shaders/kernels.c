#include "vulkan/shaders/kernels.h"

#include <stdlib.h>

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
    if (kernel->recipe)
        recipe_destroy(kernel->recipe, kernel->device);
    free(kernel);
}

void kernel_add_stage(const Kernel *kernel, uint64_t shader, VkShaderStageFlagBits stage,
                      const char *entry, const VkSpecializationInfo *constants) {
    if (!kernel)
        return;
    connection_send(MESSAGE_KERNEL_PART, &(KernelPart){shader, kernel->id, stage, 0},
                    sizeof(KernelPart), entry, event_text_size(entry));
    uint32_t count = shader && constants ? constants->mapEntryCount : 0;
    for (uint32_t index = 0; index < count; index++) {
        const VkSpecializationMapEntry *each = &constants->pMapEntries[index];
        if (each->offset < constants->dataSize && each->size <= constants->dataSize - each->offset)
            connection_send(MESSAGE_KERNEL_CONSTANT,
                            &(KernelConstant){kernel->id, each->constantID}, sizeof(KernelConstant),
                            (const char *)constants->pData + each->offset, each->size);
    }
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

/* False if there is no recipe, or its layout is gone. A recipe serves once. */
static bool make_twin(Kernel *kernel) {
    if (!kernel->recipe)
        return false;
    bool has_layout = recipe_make_twin(kernel->recipe, kernel->device, kernel->id, &kernel->twin);
    recipe_destroy(kernel->recipe, kernel->device);
    kernel->recipe = NULL;
    return has_layout;
}

void kernels_rename(Device *device, const VkDebugUtilsObjectNameInfoEXT *info) {
    Table *table = table_of(device, info->objectType);
    Kernel *kernel = table ? table_find(table, info->objectHandle) : NULL;
    if (!kernel)
        return;
    if (tell(kernel, MESSAGE_KERNEL_NAME, info->pObjectName) && !kernel->is_wanted) {
        bool can_run = !kernel->is_plain || kernel->twin || make_twin(kernel);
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

VkPipeline kernel_choose_pipeline(Device *device, VkPipeline pipeline) {
    Kernel *kernel =
        settings.selects_kernels ? table_find(&device->work.pipelines, HANDLE(pipeline)) : NULL;
    if (!kernel)
        return pipeline;
    kernel->was_bound = true;
    return kernel->is_wanted && kernel->twin ? kernel->twin : pipeline;
}

#include "vulkan/shaders/modules.h"

#include <stdlib.h>

#include "vulkan/shaders/kernels.h"

typedef struct {
    uint64_t handle;
    Device *device;
    /* A driver may return one handle for equal modules. */
    uint32_t uses;
    Shader shader;
    VkShaderModule twin;
} Module;

/* Takes the lock, which the caller releases. */
static Module *lock_and_find(Device *device, uint64_t handle) {
    pthread_mutex_lock(&device->printing.lock);
    return table_find(&device->printing.modules, handle);
}

static void release(void *context) {
    Module *module = context;
    Device *device = module->device;
    if (module->twin)
        device->dispatch.driver.DestroyShaderModule(device->handle, module->twin, NULL);
    shader_deinit(&module->shader);
    free(module);
}

static void remember(Device *device, uint64_t handle, Shader *shader) {
    Module *module = lock_and_find(device, handle);
    if (module) {
        module->uses++;
        shader_deinit(shader);
    } else {
        Module made = {handle, device, 1, *shader, VK_NULL_HANDLE};
        if (!table_add_copy(&device->printing.modules, &made, sizeof made)) {
            shader_deinit(shader);
            connection_report(PROBLEM_OUT_OF_MEMORY, device->dispatch.device_id, 0);
        }
    }
    pthread_mutex_unlock(&device->printing.lock);
}

/* Takes the shader over. */
static VkResult create(Device *device, const VkShaderModuleCreateInfo *info,
                       const VkAllocationCallbacks *allocator, Shader *shader,
                       VkShaderModule *module) {
    VkResult result =
        device->dispatch.driver.CreateShaderModule(device->handle, info, allocator, module);
    if (result == VK_SUCCESS && shader->key)
        remember(device, HANDLE(*module), shader);
    else
        shader_deinit(shader);
    return result;
}

static VkResult create_module(VkDevice handle, const VkShaderModuleCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkShaderModule *module) {
    /* Sent first, so that a module which crashes the driver has been looked at. */
    Shader shader;
    shader_init(&shader, info->pCode, info->codeSize);
    return create(device_of(handle), info, allocator, &shader, module);
}

static void destroy_module(VkDevice handle, VkShaderModule original,
                           const VkAllocationCallbacks *allocator) {
    Device *device = device_of(handle);
    Module *module = lock_and_find(device, HANDLE(original));
    if (module && !--module->uses)
        release(table_remove(&device->printing.modules, module->handle));
    pthread_mutex_unlock(&device->printing.lock);
    device->dispatch.driver.DestroyShaderModule(handle, original, allocator);
}

VkResult modules_create_substitute(Device *device, Substitute *substitute, VkShaderModule *module) {
    VkShaderModuleCreateInfo info = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                     .codeSize = substitute->plain_size,
                                     .pCode = substitute->plain};
    return create(device, &info, NULL, &substitute->shader, module);
}

void modules_destroy_substitute(Device *device, VkShaderModule module) {
    destroy_module(device->handle, module, NULL);
}

static VkResult name_object(VkDevice handle, const VkDebugUtilsObjectNameInfoEXT *info) {
    Device *device = device_of(handle);
    if (info->objectType == VK_OBJECT_TYPE_SHADER_MODULE) {
        Module *module = lock_and_find(device, info->objectHandle);
        if (module)
            shader_set_name(&module->shader, info->pObjectName);
        pthread_mutex_unlock(&device->printing.lock);
    }
    kernels_rename(device, info);
    return device->dispatch.driver.SetDebugUtilsObjectNameEXT(handle, info);
}

static void create_twin(Device *device, Module *module) {
    InstrumentedCode instrumented = shader_instrument(&module->shader, device);
    VkShaderModuleCreateInfo info = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                     .codeSize = instrumented.size, .pCode = instrumented.code};
    if (instrumented.answer) {
        VkShaderModule twin;
        VkResult result =
            device->dispatch.driver.CreateShaderModule(device->handle, &info, NULL, &twin);
        if (result == VK_SUCCESS)
            module->twin = twin;
        else
            connection_report(PROBLEM_DRIVER_REFUSED_SHADER, device->dispatch.device_id, result);
    }
    module->shader.may_change = module->twin;
    free(instrumented.answer);
}

VkShaderModule modules_choose(Device *device, VkShaderModule original,
                              VkShaderStageFlagBits stage) {
    VkShaderModule chosen = original;
    Module *module = lock_and_find(device, HANDLE(original));
    if (module && module->shader.may_change && shader_stage_can_print(device, stage)) {
        if (!module->twin)
            create_twin(device, module);
        if (module->twin)
            chosen = module->twin;
    }
    pthread_mutex_unlock(&device->printing.lock);
    return chosen;
}

Shader modules_shader(Device *device, VkShaderModule original) {
    Module *module = lock_and_find(device, HANDLE(original));
    Shader shader = module ? module->shader : (Shader){0};
    pthread_mutex_unlock(&device->printing.lock);
    return shader;
}

void modules_deinit(Device *device) {
    table_deinit(&device->printing.modules, release);
    table_deinit(&device->printing.plain_objects, free);
}

const Hook module_hooks[] = {
    HOOK(CreateShaderModule, create_module, &settings.launches),
    HOOK(DestroyShaderModule, destroy_module, &settings.launches),
    HOOK(SetDebugUtilsObjectNameEXT, name_object, &settings.launches),
    {0},
};

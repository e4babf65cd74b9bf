/* Shader objects. The program gets instrumented ones, and each keeps its plain twin, whose binary
 * is the one to save: the instrumented binary would hold the ring's address. The same goes for the
 * substitutes of --replace. */
#include <stdlib.h>

#include "common/arena.h"
#include "vulkan/shaders/kernels.h"
#include "vulkan/shaders/mappings.h"
#include "vulkan/shaders/substitutes.h"

typedef struct {
    uint64_t handle;
    VkShaderEXT plain;
} Twin;

/* Gives the shader that is to run, for `swap_code`. Returns whether that is a substitute. */
static bool choose_shader(Device *device, Arena *arena, VkShaderCreateInfoEXT *info,
                          Shader *shader) {
    bool is_spirv = info->codeType == VK_SHADER_CODE_TYPE_SPIRV_EXT;
    shader_init(shader, is_spirv ? info->pCode : NULL, info->codeSize);
    if (!is_spirv && settings.replaces)
        connection_report(PROBLEM_NO_CODE_TO_REPLACE, device->dispatch.device_id, 0);
    VkPipelineShaderStageCreateInfo stage = {.stage = info->stage,
                                             .pName = info->pName,
                                             .pSpecializationInfo = info->pSpecializationInfo};
    const Substitute *substitute = substitutes_ask(device, arena, 1, &stage, shader, PROBLEM_NONE);
    if (!substitute)
        return false;
    shader_deinit(shader);
    *shader = substitute->shader;
    info->pCode = substitute->plain;
    info->codeSize = substitute->plain_size;
    return true;
}

static VkPipelineShaderStageCreateFlags as_stage_flags(VkShaderCreateFlagsEXT flags) {
    VkPipelineShaderStageCreateFlags own = 0;
    if (flags & VK_SHADER_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT_EXT)
        own |= VK_PIPELINE_SHADER_STAGE_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT;
    if (flags & VK_SHADER_CREATE_REQUIRE_FULL_SUBGROUPS_BIT_EXT)
        own |= VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    return own;
}

/* Takes the shader over. */
static bool swap_code(Device *device, Arena *arena, VkShaderCreateInfoEXT *info, Shader shader,
                      Kernel *kernel) {
    bool is_spirv = info->codeType == VK_SHADER_CODE_TYPE_SPIRV_EXT;
    if (info->flags & VK_SHADER_CREATE_DESCRIPTOR_HEAP_BIT_EXT)
        mappings_add_stage(kernel, info->pNext);
    kernel_add_stage(kernel, shader.key, info->stage, is_spirv ? info->pName : NULL,
                     info->pSpecializationInfo);
    if (info->stage == VK_SHADER_STAGE_COMPUTE_BIT)
        kernel_add_compute_facts(kernel, as_stage_flags(info->flags), info->pNext, NULL);
    /* It may get a fitting name later, when it could no longer be swapped. */
    bool is_wanted = kernel_declare(kernel) || device->instance->can_name_objects;
    if (is_wanted && !is_spirv && settings.messages)
        connection_report(PROBLEM_SHADER_BINARY, device->dispatch.device_id, 0);
    InstrumentedCode instrumented = {0};
    if (is_wanted && shader.may_change && shader_stage_can_print(device, info->stage)) {
        pthread_mutex_lock(&device->printing.lock);
        instrumented = shader_instrument(&shader, device);
        pthread_mutex_unlock(&device->printing.lock);
    }
    shader_deinit(&shader);
    void *code =
        instrumented.answer ? arena_copy(arena, instrumented.code, instrumented.size) : NULL;
    free(instrumented.answer);
    if (code) {
        info->pCode = code;
        info->codeSize = instrumented.size;
    }
    return code;
}

/* Linked shaders only work with those of the same call, so the whole call is made again. */
static VkResult replace_all(Device *device, uint32_t count, const VkShaderCreateInfoEXT *infos,
                            const VkAllocationCallbacks *allocator, VkShaderEXT *shaders,
                            VkShaderEXT *instrumented) {
    const Commands *driver = &device->dispatch.driver;
    memset(instrumented, 0, count * sizeof *instrumented);
    VkResult result =
        driver->CreateShadersEXT(device->handle, count, infos, allocator, instrumented);
    for (uint32_t index = 0; index < count && result == VK_SUCCESS; index++) {
        Twin twin = {HANDLE(instrumented[index]), shaders[index]};
        if (!table_add_copy(&device->printing.plain_objects, &twin, sizeof twin))
            result = VK_ERROR_OUT_OF_HOST_MEMORY;
    }
    for (uint32_t index = 0; index < count; index++) {
        if (result == VK_SUCCESS) {
            shaders[index] = instrumented[index];
        } else if (instrumented[index]) {
            free(table_remove(&device->printing.plain_objects, HANDLE(instrumented[index])));
            driver->DestroyShaderEXT(device->handle, instrumented[index], allocator);
        }
    }
    return result;
}

static VkResult create_shaders(VkDevice handle, uint32_t count, const VkShaderCreateInfoEXT *infos,
                               const VkAllocationCallbacks *allocator, VkShaderEXT *shaders) {
    Device *device = device_of(handle);
    VkResult result =
        device->dispatch.driver.CreateShadersEXT(handle, count, infos, allocator, shaders);
    if (result != VK_SUCCESS)
        return result;
    Arena arena = {0};
    VkShaderCreateInfoEXT *copies = arena_copy(&arena, infos, count * sizeof *infos);
    VkShaderCreateInfoEXT *plain = arena_copy(&arena, infos, count * sizeof *infos);
    VkShaderEXT *instrumented = arena_allocate(&arena, count * sizeof *shaders);
    Kernel **kernels = arena_allocate(&arena, count * sizeof *kernels);
    bool swapped = false, has_substitute = false;
    for (uint32_t index = 0; !arena.has_failed && index < count; index++) {
        kernels[index] = kernel_create(device);
        Shader shader;
        has_substitute |= choose_shader(device, &arena, &plain[index], &shader);
        copies[index] = plain[index];
        swapped |= swap_code(device, &arena, &copies[index], shader, kernels[index]);
    }
    uint32_t id = device->dispatch.device_id;
    if (swapped) {
        kernels_compiling(device, kernels, count);
        result = replace_all(device, count, copies, allocator, shaders, instrumented);
        kernels_compiled(device);
    }
    if (result != VK_SUCCESS)
        connection_report(PROBLEM_DRIVER_REFUSED_SHADER, id, result);
    if (has_substitute && (!swapped || result != VK_SUCCESS)) {
        result = replace_all(device, count, plain, allocator, shaders, instrumented);
        if (result != VK_SUCCESS)
            connection_report(PROBLEM_REPLACEMENT_FAILED, id, result);
    }
    for (uint32_t index = 0; kernels && index < count; index++)
        kernel_made(kernels[index], VK_OBJECT_TYPE_SHADER_EXT, HANDLE(shaders[index]));
    if (arena.has_failed)
        connection_report(PROBLEM_OUT_OF_MEMORY, id, 0);
    if (arena.has_failed && settings.replaces)
        connection_report(PROBLEM_REPLACEMENT_FAILED, id, VK_ERROR_OUT_OF_HOST_MEMORY);
    arena_deinit(&arena);
    return VK_SUCCESS;
}

static void destroy_shader(VkDevice handle, VkShaderEXT shader,
                           const VkAllocationCallbacks *allocator) {
    Device *device = device_of(handle);
    kernels_forget(device, VK_OBJECT_TYPE_SHADER_EXT, HANDLE(shader));
    Twin *twin = table_remove(&device->printing.plain_objects, HANDLE(shader));
    if (twin)
        device->dispatch.driver.DestroyShaderEXT(handle, twin->plain, allocator);
    free(twin);
    device->dispatch.driver.DestroyShaderEXT(handle, shader, allocator);
}

static VkResult get_binary(VkDevice handle, VkShaderEXT shader, size_t *size, void *data) {
    Device *device = device_of(handle);
    const Twin *twin = table_find(&device->printing.plain_objects, HANDLE(shader));
    return device->dispatch.driver.GetShaderBinaryDataEXT(handle, twin ? twin->plain : shader, size,
                                                          data);
}

const Hook shader_object_hooks[] = {
    HOOK(CreateShadersEXT, create_shaders, &settings.launches),
    HOOK(DestroyShaderEXT, destroy_shader, &settings.launches),
    HOOK(GetShaderBinaryDataEXT, get_binary, &settings.launches),
    {0},
};

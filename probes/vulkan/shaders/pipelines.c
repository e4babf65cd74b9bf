/* Swaps instrumented shaders into pipelines.
 *
 * They hold the ring's address, which would fault in a later run. So they never go into a
 * pipeline cache, or into a pipeline whose binary the program may save. Nor do the substitutes of
 * --replace, which are swapped in first. */
#include <stdlib.h>

#include "vulkan/core/chain.h"
#include "vulkan/shaders/attachments.h"
#include "vulkan/shaders/kernels.h"
#include "vulkan/shaders/mappings.h"
#include "vulkan/shaders/modules.h"
#include "vulkan/shaders/recipes.h"

#define SHADER_PARTS                                                                               \
    (VK_GRAPHICS_PIPELINE_LIBRARY_PRE_RASTERIZATION_SHADERS_BIT_EXT |                              \
     VK_GRAPHICS_PIPELINE_LIBRARY_FRAGMENT_SHADER_BIT_EXT)

typedef struct OwnModule {
    struct OwnModule *next;
    VkShaderModule handle;
} OwnModule;

/* One call that creates pipelines. */
typedef struct {
    Device *device;
    VkPipelineBindPoint point;
    VkDeferredOperationKHR deferred;
    const VkAllocationCallbacks *allocator;
    uint32_t count;
    VkPipeline *pipelines;
    Kernel **kernels;
    Arena arena;
    bool swapped;
    bool hides_identifier;
    bool links_instrumented;
    /* The modules of substitutes, and what the program passed before they were swapped in. */
    OwnModule *substitutes;
    const void *supplied;
} Call;

/* What one pipeline is made of. The stages are copies, which may be changed. */
typedef struct {
    const void *chain;
    VkPipelineCreateFlags2 flags;
    uint32_t stage_count;
    VkPipelineShaderStageCreateInfo *stages;
    Shader *shaders; /* of each stage */
    const VkPipelineLibraryCreateInfoKHR *libraries;
    const VkGraphicsPipelineCreateInfo *graphics; /* NULL for another kind */
} Parts;

static void report(const Call *call, Problem problem, int64_t detail) {
    connection_report(problem, call->device->dispatch.device_id, detail);
}

static bool swap_inline_code(Call *call, VkPipelineShaderStageCreateInfo *stage,
                             const Shader *shader) {
    pthread_mutex_lock(&call->device->printing.lock);
    InstrumentedCode instrumented = shader_instrument(shader, call->device);
    pthread_mutex_unlock(&call->device->printing.lock);
    if (!instrumented.answer)
        return false;
    const uint32_t *code = arena_copy(&call->arena, instrumented.code, instrumented.size);
    free(instrumented.answer);
    VkStructureType unknown = 0;
    VkShaderModuleCreateInfo *info = chain_edit(
        &call->arena, &stage->pNext, VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, &unknown);
    if (!code || !info) {
        report(call, PROBLEM_UNKNOWN_STRUCTURE, unknown);
        return false;
    }
    info->pCode = code;
    info->codeSize = instrumented.size;
    return true;
}

/* `obstacle` is why this pipeline must stay as it is, if it must. */
static bool swap_stage(Call *call, VkPipelineShaderStageCreateInfo *stage, const Shader *shader,
                       Problem obstacle) {
    if (!stage->module && !shader->key) {
        report(call, obstacle ? obstacle : PROBLEM_MODULE_IDENTIFIER, 0);
        return false;
    }
    if (shader->may_change && obstacle)
        report(call, obstacle, 0);
    if (!shader->may_change || obstacle)
        return false;
    if (!stage->module)
        return shader_stage_can_print(call->device, stage->stage) &&
               swap_inline_code(call, stage, shader);
    VkShaderModule original = stage->module;
    stage->module = modules_choose(call->device, original, stage->stage);
    return stage->module != original;
}

static Problem obstacle_of(const Call *call, const Parts *parts) {
    const VkPipelineBinaryInfoKHR *binaries =
        chain_find(parts->chain, VK_STRUCTURE_TYPE_PIPELINE_BINARY_INFO_KHR);
    if (binaries && binaries->binaryCount)
        return PROBLEM_PIPELINE_BINARY;
    bool is_library = parts->flags & VK_PIPELINE_CREATE_2_LIBRARY_BIT_KHR;
    if (parts->flags & VK_PIPELINE_CREATE_2_CAPTURE_DATA_BIT_KHR ||
        (is_library && call->device->printing.saves_pipelines))
        return PROBLEM_PIPELINE_CAPTURED;
    return PROBLEM_NONE;
}

static void swap_stages(Call *call, const Parts *parts) {
    Problem obstacle = obstacle_of(call, parts);
    for (uint32_t index = 0; settings.messages && index < parts->stage_count; index++)
        if (swap_stage(call, &parts->stages[index], &parts->shaders[index], obstacle)) {
            call->swapped = true;
            if (parts->graphics && parts->stages[index].stage == VK_SHADER_STAGE_FRAGMENT_BIT)
                attachments_specialise(call->device, &call->arena, parts->graphics,
                                       &parts->stages[index]);
            if (parts->flags & VK_PIPELINE_CREATE_2_LIBRARY_BIT_KHR)
                call->device->printing.has_instrumented_library = true;
        }
}

/* Whether the stage has only an identifier, for which the driver may now find no code. */
static bool hide_identifier(Call *call, VkPipelineShaderStageCreateInfo *stage) {
    VkStructureType type =
        VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_MODULE_IDENTIFIER_CREATE_INFO_EXT;
    VkStructureType unknown;
    const VkPipelineShaderStageModuleIdentifierCreateInfoEXT *given =
        chain_find(stage->pNext, type);
    bool is_silent = call->device->printing.silent_stages & stage->stage;
    if (!given || !given->identifierSize || (is_silent && !settings.replaces))
        return false;
    uint8_t *bytes = arena_copy(&call->arena, given->pIdentifier, given->identifierSize);
    VkPipelineShaderStageModuleIdentifierCreateInfoEXT *hidden =
        bytes ? chain_edit(&call->arena, &stage->pNext, type, &unknown) : NULL;
    if (!hidden)
        return false;
    for (uint32_t index = 0; index < given->identifierSize; index++)
        bytes[index] = ~bytes[index];
    hidden->pIdentifier = bytes;
    return true;
}

static bool can_print(Device *device) {
    pthread_mutex_lock(&device->printing.lock);
    bool has_obstacle = device->printing.obstacle.problem;
    pthread_mutex_unlock(&device->printing.lock);
    return !has_obstacle && connection_alive();
}

/* An identifier does not tell whether its shader prints, so the program must supply the code. Any
 * identifier is valid, and an unknown one gives VK_PIPELINE_COMPILE_REQUIRED. Leaving that answer
 * to the driver keeps its rules for the other pipelines of the call. */
static bool demand_code(Call *call, const Parts *parts) {
    if (!(parts->flags & VK_PIPELINE_CREATE_2_FAIL_ON_PIPELINE_COMPILE_REQUIRED_BIT) ||
        obstacle_of(call, parts))
        return false;
    if (!settings.replaces && !(settings.messages && can_print(call->device)))
        return false;
    bool is_hidden = false;
    for (uint32_t index = 0; index < parts->stage_count; index++)
        is_hidden |= hide_identifier(call, &parts->stages[index]);
    call->swapped |= is_hidden;
    call->hides_identifier |= is_hidden;
    return is_hidden;
}

static bool links(const VkPipelineLibraryCreateInfoKHR *libraries) {
    return libraries && libraries->libraryCount;
}

static VkPipelineCreateFlags2 flags_of(const void *chain, VkPipelineCreateFlags flags) {
    const VkPipelineCreateFlags2CreateInfo *wide =
        chain_find(chain, VK_STRUCTURE_TYPE_PIPELINE_CREATE_FLAGS_2_CREATE_INFO);
    return wide ? wide->flags : flags;
}

/* Sends any code that is given inline to the collector. Call `close_parts` afterwards. */
static Parts open_parts(Call *call, const void *chain, VkPipelineCreateFlags flags, uint32_t count,
                        const VkPipelineShaderStageCreateInfo *stages,
                        const VkPipelineLibraryCreateInfoKHR *libraries) {
    Parts parts = {chain, flags_of(chain, flags), .libraries = libraries};
    call->links_instrumented |= links(libraries) && call->device->printing.has_instrumented_library;
    if (!count || !stages)
        return parts;
    parts.stages = arena_copy(&call->arena, stages, count * sizeof *stages);
    parts.shaders = arena_allocate(&call->arena, count * sizeof *parts.shaders);
    parts.stage_count = parts.stages && parts.shaders ? count : 0;
    for (uint32_t index = 0; index < parts.stage_count; index++) {
        const VkShaderModuleCreateInfo *code =
            chain_find(stages[index].pNext, VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO);
        const VkDebugUtilsObjectNameInfoEXT *name =
            chain_find(stages[index].pNext, VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT);
        if (stages[index].module) {
            parts.shaders[index] = modules_shader(call->device, stages[index].module);
        } else if (code) {
            shader_init(&parts.shaders[index], code->pCode, code->codeSize);
            if (name)
                shader_set_name(&parts.shaders[index], name->pObjectName);
        }
    }
    return parts;
}

static Parts open_graphics(Call *call, const VkGraphicsPipelineCreateInfo *info) {
    const VkPipelineLibraryCreateInfoKHR *libraries =
        chain_find(info->pNext, VK_STRUCTURE_TYPE_PIPELINE_LIBRARY_CREATE_INFO_KHR);
    const VkGraphicsPipelineLibraryCreateInfoEXT *built =
        chain_find(info->pNext, VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO_EXT);
    bool is_library = flags_of(info->pNext, info->flags) & VK_PIPELINE_CREATE_2_LIBRARY_BIT_KHR;
    /* Where no shader part is being built, pStages is ignored and may be garbage. */
    bool has_stages = built ? built->flags & SHADER_PARTS : !links(libraries) && !is_library;
    if ((settings.messages || settings.replaces) &&
        chain_find(info->pNext, VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_SHADER_GROUPS_CREATE_INFO_NV))
        report(call, PROBLEM_UNKNOWN_PIPELINE, 0);
    Parts parts = open_parts(call, info->pNext, info->flags, has_stages ? info->stageCount : 0,
                             info->pStages, libraries);
    parts.graphics = info;
    return parts;
}

static Parts open_info(Call *call, const void *info) {
    const VkComputePipelineCreateInfo *compute = info;
    const VkRayTracingPipelineCreateInfoKHR *rays = info;
    if (call->point == VK_PIPELINE_BIND_POINT_COMPUTE)
        return open_parts(call, compute->pNext, compute->flags, 1, &compute->stage, NULL);
    if (call->point == VK_PIPELINE_BIND_POINT_GRAPHICS)
        return open_graphics(call, info);
    return open_parts(call, rays->pNext, rays->flags, rays->stageCount, rays->pStages,
                      rays->pLibraryInfo);
}

/* `info` is a copy of the structure that the parts were opened from. They must have a stage. */
static void put_stages(const Call *call, const Parts *parts, void *info) {
    if (call->point == VK_PIPELINE_BIND_POINT_COMPUTE)
        ((VkComputePipelineCreateInfo *)info)->stage = *parts->stages;
    else if (call->point == VK_PIPELINE_BIND_POINT_GRAPHICS)
        ((VkGraphicsPipelineCreateInfo *)info)->pStages = parts->stages;
    else
        ((VkRayTracingPipelineCreateInfoKHR *)info)->pStages = parts->stages;
}

static void close_parts(const Parts *parts) {
    for (uint32_t index = 0; index < parts->stage_count; index++)
        if (!parts->stages[index].module)
            shader_deinit(&parts->shaders[index]);
}

static void substitute_stage(Call *call, const Parts *parts, uint32_t index,
                             Substitute *substitute) {
    OwnModule *own = arena_allocate(&call->arena, sizeof *own);
    if (!own) {
        shader_deinit(&substitute->shader);
        return;
    }
    VkResult result = modules_create_substitute(call->device, substitute, &own->handle);
    if (result != VK_SUCCESS) {
        report(call, PROBLEM_REPLACEMENT_FAILED, result);
        return;
    }
    own->next = call->substitutes;
    call->substitutes = own;
    /* A stage that has a module ignores any inline code. */
    if (!parts->stages[index].module)
        shader_deinit(&parts->shaders[index]);
    parts->stages[index].module = own->handle;
    if (parts->flags & VK_PIPELINE_CREATE_2_LIBRARY_BIT_KHR)
        call->device->printing.has_instrumented_library = true;
}

/* Puts what --replace has for a pipeline into `copy`, a copy of the program's `info`. */
static void substitute_stages(Call *call, const void *info, void *copy) {
    Parts parts = open_info(call, info);
    Problem obstacle = obstacle_of(call, &parts);
    Substitute *substitutes = substitutes_ask(call->device, &call->arena, parts.stage_count,
                                              parts.stages, parts.shaders, obstacle);
    for (uint32_t index = 0; index < parts.stage_count; index++) {
        if (substitutes && substitutes[index].shader.key)
            substitute_stage(call, &parts, index, &substitutes[index]);
        /* With no obstacle it is an identifier, and the program will be asked for the code. */
        if (obstacle && !parts.shaders[index].key)
            report(call, PROBLEM_NO_CODE_TO_REPLACE, 0);
    }
    if (substitutes)
        put_stages(call, &parts, copy);
    close_parts(&parts);
}

static void forward_mappings(const Kernel *kernel, const Parts *parts) {
    for (uint32_t index = 0; index < parts->stage_count; index++)
        mappings_add_stage(kernel, parts->stages[index].pNext);
    for (uint32_t index = 0; parts->libraries && index < parts->libraries->libraryCount; index++)
        mappings_add_library(kernel, parts->libraries->pLibraries[index]);
}

/* Returns the kernel if --kernel does not want it so far, and otherwise NULL. */
static Kernel *declare(Call *call, uint32_t place, const Parts *parts) {
    Kernel *kernel = call->kernels ? call->kernels[place] = kernel_create(call->device) : NULL;
    if (parts->flags & VK_PIPELINE_CREATE_2_DESCRIPTOR_HEAP_BIT_EXT)
        forward_mappings(kernel, parts);
    for (uint32_t index = 0; index < parts->stage_count; index++)
        kernel_add_stage(kernel, parts->shaders[index].key, parts->stages[index].stage,
                         parts->stages[index].pName, parts->stages[index].pSpecializationInfo);
    if (call->point == VK_PIPELINE_BIND_POINT_COMPUTE && parts->stage_count)
        kernel_add_compute_facts(kernel, parts->stages->flags, parts->stages->pNext, parts->chain);
    for (uint32_t index = 0; parts->libraries && index < parts->libraries->libraryCount; index++)
        kernel_add_library(kernel, parts->libraries->pLibraries[index]);
    return kernel_declare(kernel) ? NULL : kernel;
}

/* Whether an unwanted pipeline may yet be wanted: by its own name, or by one that links it. */
static bool may_be_wanted(const Call *call, const Parts *parts) {
    return call->device->instance->can_name_objects ||
           parts->flags & VK_PIPELINE_CREATE_2_LIBRARY_BIT_KHR;
}

static VkResult create_below(const Call *call, VkDeferredOperationKHR deferred,
                             VkPipelineCache cache, const void *infos) {
    const Commands *driver = &call->device->dispatch.driver;
    VkDevice device = call->device->handle;
    if (call->point == VK_PIPELINE_BIND_POINT_COMPUTE)
        return driver->CreateComputePipelines(device, cache, call->count, infos, call->allocator,
                                              call->pipelines);
    if (call->point == VK_PIPELINE_BIND_POINT_GRAPHICS)
        return driver->CreateGraphicsPipelines(device, cache, call->count, infos, call->allocator,
                                               call->pipelines);
    return driver->CreateRayTracingPipelinesKHR(device, deferred, cache, call->count, infos,
                                                call->allocator, call->pipelines);
}

static void destroy_all(const Call *call) {
    for (uint32_t index = 0; index < call->count; index++)
        call->device->dispatch.driver.DestroyPipeline(call->device->handle, call->pipelines[index],
                                                      call->allocator);
}

/* For structures of the layer's own. It is never deferred: they must be freed, and a failure must
 * be seen in time to retry. */
static VkResult create_uncached(const Call *call, const void *infos) {
    for (uint32_t index = 0; index < call->count; index++)
        call->pipelines[index] = VK_NULL_HANDLE;
    VkResult result = create_below(call, VK_NULL_HANDLE, VK_NULL_HANDLE, infos);
    if (result < 0)
        destroy_all(call);
    return result;
}

static VkResult as_not_deferred(const Call *call, VkResult result) {
    return result == VK_SUCCESS && call->deferred ? VK_OPERATION_NOT_DEFERRED_KHR : result;
}

/* `originals` have the substitutes, if there are any. */
static VkResult create_plain(const Call *call, VkPipelineCache cache, const void *originals) {
    if (call->substitutes) {
        VkResult result = create_uncached(call, originals);
        if (result >= 0)
            return as_not_deferred(call, result);
        report(call, PROBLEM_REPLACEMENT_FAILED, result);
    }
    return create_below(call, call->deferred, call->links_instrumented ? VK_NULL_HANDLE : cache,
                        call->supplied);
}

static VkResult create_either(Call *call, VkPipelineCache cache, const void *originals,
                              const void *copies) {
    VkResult refusal = call->swapped ? create_uncached(call, copies) : VK_SUCCESS;
    if (call->hides_identifier && refusal == VK_SUCCESS)
        report(call, settings.replaces ? PROBLEM_NO_CODE_TO_REPLACE : PROBLEM_MODULE_IDENTIFIER, 0);
    if (call->swapped && refusal >= 0)
        return as_not_deferred(call, refusal);
    VkResult result = create_plain(call, cache, originals);
    if (call->swapped && result >= 0)
        report(call, PROBLEM_DRIVER_REFUSED_SHADER, refusal);
    return result;
}

static void call_end(Call *call, VkResult result) {
    /* A deferred operation writes its pipelines later, on another thread. */
    bool has_handles = result >= 0 && result != VK_OPERATION_DEFERRED_KHR;
    for (uint32_t index = 0; call->kernels && index < call->count; index++)
        kernel_made(call->kernels[index], VK_OBJECT_TYPE_PIPELINE,
                    has_handles ? HANDLE(call->pipelines[index]) : 0);
    for (const OwnModule *each = call->substitutes; each; each = each->next)
        modules_destroy_substitute(call->device, each->handle);
    if (call->arena.has_failed)
        report(call, PROBLEM_OUT_OF_MEMORY, 0);
    if (call->arena.has_failed && settings.replaces)
        report(call, PROBLEM_REPLACEMENT_FAILED, VK_ERROR_OUT_OF_HOST_MEMORY);
    arena_deinit(&call->arena);
}

/* What a graphics pipeline is made of cannot safely be copied, since the specification lets many of
 * its pointers be garbage. So its twin is made at once. False if it cannot have one. */
static bool make_twin(const Call *call, Kernel *kernel, VkGraphicsPipelineCreateInfo info,
                      const Parts *parts) {
    const VkPipelineCreateFlags2 tied = VK_PIPELINE_CREATE_2_LIBRARY_BIT_KHR |
                                        VK_PIPELINE_CREATE_2_DERIVATIVE_BIT |
                                        VK_PIPELINE_CREATE_2_FAIL_ON_PIPELINE_COMPILE_REQUIRED_BIT |
                                        VK_PIPELINE_CREATE_2_INDIRECT_BINDABLE_BIT_EXT;
    if (parts->flags & tied || links(parts->libraries) || obstacle_of(call, parts))
        return false;
    VkPipeline twin = VK_NULL_HANDLE;
    Call own = {call->device, call->point, .count = 1, .pipelines = &twin};
    swap_stages(&own, parts);
    info.pStages = parts->stages;
    kernels_compiling(call->device, &kernel, 1);
    VkResult result = own.swapped ? create_below(&own, NULL, VK_NULL_HANDLE, &info) : VK_SUCCESS;
    kernels_compiled(call->device);
    if (result != VK_SUCCESS)
        report(call, PROBLEM_DRIVER_REFUSED_SHADER, result);
    arena_deinit(&own.arena);
    kernel->twin = twin;
    kernel->is_plain = twin;
    return true;
}

/* Whether a pipeline that --kernel does not want so far can be made as the program supplied it. */
static bool can_stay_plain(const Call *call, Kernel *kernel, const void *info, const Parts *parts) {
    bool is_never_wanted = !may_be_wanted(call, parts);
    if (call->point == VK_PIPELINE_BIND_POINT_GRAPHICS)
        return is_never_wanted || make_twin(call, kernel, *parts->graphics, parts);
    /* A ray tracing pipeline's shader groups' handles are its own, so no twin could stand in. */
    if (call->point != VK_PIPELINE_BIND_POINT_COMPUTE || !parts->stage_count)
        return is_never_wanted;
    if (!is_never_wanted && parts->shaders->key && !obstacle_of(call, parts))
        kernel->recipe = recipe_create(call->device, info, parts->shaders);
    return kernel->is_plain = is_never_wanted || kernel->recipe;
}

static void keep_for_second_bank(const Call *call, Kernel *kernel, const void *info,
                                 const Parts *parts) {
    bool is_compute = call->point == VK_PIPELINE_BIND_POINT_COMPUTE && parts->stage_count;
    if (!call->device->has_second_bank || !is_compute || !kernel || kernel->recipe)
        return;
    if (parts->shaders->key && !obstacle_of(call, parts))
        kernel->recipe = recipe_create(call->device, info, parts->shaders);
}

/* Puts the instrumented stages of a pipeline into `copy`, a copy of `info`. */
static void instrument_stages(Call *call, uint32_t place, const void *info, void *copy) {
    Parts parts = open_info(call, info);
    if (demand_code(call, &parts)) {
        put_stages(call, &parts, copy);
    } else {
        Kernel *unwanted = declare(call, place, &parts);
        if (!(unwanted && can_stay_plain(call, unwanted, info, &parts)) && parts.stage_count) {
            swap_stages(call, &parts);
            put_stages(call, &parts, copy);
            keep_for_second_bank(call, call->kernels ? call->kernels[place] : NULL, info, &parts);
        }
    }
    close_parts(&parts);
}

/* `size` is that of each of the `infos`, whose type goes by the call's bind point. */
static VkResult create(Call *call, VkPipelineCache cache, const void *infos, size_t size) {
    call->supplied = infos;
    call->kernels = arena_allocate(&call->arena, call->count * sizeof *call->kernels);
    char *replaced = settings.replaces ? arena_copy(&call->arena, infos, call->count * size) : NULL;
    for (uint32_t place = 0; replaced && place < call->count; place++)
        substitute_stages(call, (const char *)infos + place * size, replaced + place * size);
    const char *originals = replaced ? replaced : infos;
    char *copies = arena_copy(&call->arena, originals, call->count * size);
    for (uint32_t place = 0; copies && place < call->count; place++)
        instrument_stages(call, place, originals + place * size, copies + place * size);
    kernels_compiling(call->device, call->kernels, call->count);
    VkResult result = create_either(call, cache, originals, copies);
    kernels_compiled(call->device);
    call_end(call, result);
    return result;
}

static VkResult create_compute(VkDevice handle, VkPipelineCache cache, uint32_t count,
                               const VkComputePipelineCreateInfo *infos,
                               const VkAllocationCallbacks *allocator, VkPipeline *pipelines) {
    Call call = {device_of(handle), VK_PIPELINE_BIND_POINT_COMPUTE, .allocator = allocator,
                 .count = count, .pipelines = pipelines};
    return create(&call, cache, infos, sizeof *infos);
}

static VkResult create_graphics(VkDevice handle, VkPipelineCache cache, uint32_t count,
                                const VkGraphicsPipelineCreateInfo *infos,
                                const VkAllocationCallbacks *allocator, VkPipeline *pipelines) {
    Call call = {device_of(handle), VK_PIPELINE_BIND_POINT_GRAPHICS, .allocator = allocator,
                 .count = count, .pipelines = pipelines};
    return create(&call, cache, infos, sizeof *infos);
}

static VkResult create_ray_tracing(VkDevice handle, VkDeferredOperationKHR deferred,
                                   VkPipelineCache cache, uint32_t count,
                                   const VkRayTracingPipelineCreateInfoKHR *infos,
                                   const VkAllocationCallbacks *allocator, VkPipeline *pipelines) {
    Call call = {device_of(handle), VK_PIPELINE_BIND_POINT_RAY_TRACING_KHR,
                 deferred,          .allocator = allocator,
                 .count = count,    .pipelines = pipelines};
    return create(&call, cache, infos, sizeof *infos);
}

static void destroy_pipeline(VkDevice handle, VkPipeline pipeline,
                             const VkAllocationCallbacks *allocator) {
    Device *device = device_of(handle);
    kernels_forget(device, VK_OBJECT_TYPE_PIPELINE, HANDLE(pipeline));
    device->dispatch.driver.DestroyPipeline(handle, pipeline, allocator);
}

static VkResult create_nv_ray_tracing(VkDevice handle, VkPipelineCache cache, uint32_t count,
                                      const VkRayTracingPipelineCreateInfoNV *infos,
                                      const VkAllocationCallbacks *allocator,
                                      VkPipeline *pipelines) {
    const Dispatch *dispatch = dispatch_of(handle);
    connection_report(PROBLEM_UNKNOWN_PIPELINE, dispatch->device_id, 0);
    return dispatch->driver.CreateRayTracingPipelinesNV(handle, cache, count, infos, allocator,
                                                        pipelines);
}

const Hook pipeline_hooks[] = {
    HOOK(CreateRayTracingPipelinesNV, create_nv_ray_tracing, &settings.messages),
    HOOK(CreateRayTracingPipelinesNV, create_nv_ray_tracing, &settings.replaces),
    HOOK(DestroyPipeline, destroy_pipeline, &settings.launches),
    HOOK(CreateComputePipelines, create_compute, &settings.launches),
    HOOK(CreateGraphicsPipelines, create_graphics, &settings.launches),
    HOOK(CreateRayTracingPipelinesKHR, create_ray_tracing, &settings.launches),
    {0},
};

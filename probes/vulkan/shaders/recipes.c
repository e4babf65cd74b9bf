#include "vulkan/shaders/recipes.h"

#include <stdlib.h>

#include "common/arena.h"
#include "vulkan/core/chain.h"

/* It may be made long after the call that it copies, so it must not count on any other object. */
#define DROPPED_FLAGS                                                                              \
    (VK_PIPELINE_CREATE_DERIVATIVE_BIT | VK_PIPELINE_CREATE_FAIL_ON_PIPELINE_COMPILE_REQUIRED_BIT)

struct Recipe {
    struct Recipe *next;
    Arena arena;
    VkComputePipelineCreateInfo info;
    Shader shader;
};

/* Copies the structures that hold no pointers, and leaves out those that do not shape the code. */
static bool copy_chain(Arena *arena, const void **chain) {
    const VkBaseInStructure *each = *chain;
    for (*chain = NULL; each; each = each->pNext) {
        VkBaseInStructure *copy;
        switch (each->sType) {
        case VK_STRUCTURE_TYPE_PIPELINE_CREATION_FEEDBACK_CREATE_INFO:
        case VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO:
        case VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT:
            continue;
        case VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO:
        case VK_STRUCTURE_TYPE_PIPELINE_ROBUSTNESS_CREATE_INFO:
        case VK_STRUCTURE_TYPE_PIPELINE_CREATE_FLAGS_2_CREATE_INFO:
            if (!(copy = arena_copy(arena, each, chain_registered_size(each->sType))))
                return false;
            if (each->sType == VK_STRUCTURE_TYPE_PIPELINE_CREATE_FLAGS_2_CREATE_INFO)
                ((VkPipelineCreateFlags2CreateInfo *)copy)->flags &=
                    ~(VkPipelineCreateFlags2)DROPPED_FLAGS;
            copy->pNext = *chain;
            *chain = copy;
            continue;
        default:
            return false;
        }
    }
    return true;
}

static bool copy_info(Arena *arena, VkComputePipelineCreateInfo *info) {
    VkPipelineShaderStageCreateInfo *stage = &info->stage;
    const VkSpecializationInfo *constants = stage->pSpecializationInfo;
    info->flags &= ~DROPPED_FLAGS;
    stage->pName = arena_copy(arena, stage->pName, strlen(stage->pName) + 1);
    if (constants) {
        VkSpecializationInfo copy = *constants;
        copy.pMapEntries =
            arena_copy(arena, copy.pMapEntries, copy.mapEntryCount * sizeof *copy.pMapEntries);
        copy.pData = arena_copy(arena, copy.pData, copy.dataSize);
        stage->pSpecializationInfo = arena_copy(arena, &copy, sizeof copy);
    }
    return copy_chain(arena, &info->pNext) && copy_chain(arena, &stage->pNext) &&
           !arena->has_failed;
}

Recipe *recipe_create(Device *device, const VkComputePipelineCreateInfo *info,
                      const Shader *shader) {
    Work *work = &device->work;
    Recipe *recipe = malloc(sizeof *recipe);
    if (!recipe)
        return NULL;
    *recipe = (Recipe){.info = *info, .shader = *shader};
    pthread_mutex_lock(&work->recipe_lock);
    recipe->next = work->recipes;
    work->recipes = recipe;
    pthread_mutex_unlock(&work->recipe_lock);
    if (copy_info(&recipe->arena, &recipe->info))
        return recipe;
    recipe_destroy(recipe, device);
    return NULL;
}

void recipe_destroy(Recipe *recipe, Device *device) {
    Work *work = &device->work;
    pthread_mutex_lock(&work->recipe_lock);
    Recipe **link = &work->recipes;
    while (*link != recipe)
        link = &(*link)->next;
    *link = recipe->next;
    pthread_mutex_unlock(&work->recipe_lock);
    arena_deinit(&recipe->arena);
    free(recipe);
}

static VkPipeline compile(const Device *device, uint32_t kernel, VkComputePipelineCreateInfo *info,
                          InstrumentedCode code) {
    const Commands *driver = &device->dispatch.driver;
    uint32_t id = device->dispatch.device_id;
    VkShaderModuleCreateInfo module = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                       .codeSize = code.size, .pCode = code.code};
    VkPipeline twin = VK_NULL_HANDLE;
    VkResult result =
        driver->CreateShaderModule(device->handle, &module, NULL, &info->stage.module);
    if (result == VK_SUCCESS) {
        emit_compiling(id, kernel);
        result =
            driver->CreateComputePipelines(device->handle, VK_NULL_HANDLE, 1, info, NULL, &twin);
        emit_compiling(id, 0);
        driver->DestroyShaderModule(device->handle, info->stage.module, NULL);
    }
    if (result == VK_SUCCESS)
        return twin;
    connection_report(PROBLEM_DRIVER_REFUSED_SHADER, id, result);
    return VK_NULL_HANDLE;
}

bool recipe_make_twin(Recipe *recipe, Device *device, uint32_t kernel, uint32_t bank,
                      _Atomic VkPipeline *twin) {
    pthread_mutex_lock(&device->printing.lock);
    InstrumentedCode code = shader_instrument_for_bank(&recipe->shader, device, bank);
    pthread_mutex_unlock(&device->printing.lock);
    /* Held throughout, so that the program cannot destroy the layout meanwhile. */
    pthread_mutex_lock(&device->work.recipe_lock);
    bool is_made = recipe->info.layout;
    if (is_made && code.answer)
        is_made = *twin = compile(device, kernel, &recipe->info, code);
    pthread_mutex_unlock(&device->work.recipe_lock);
    free(code.answer);
    return is_made;
}

static void destroy_layout(VkDevice handle, VkPipelineLayout layout,
                           const VkAllocationCallbacks *allocator) {
    Device *device = device_of(handle);
    pthread_mutex_lock(&device->work.recipe_lock);
    for (Recipe *recipe = device->work.recipes; recipe; recipe = recipe->next)
        if (recipe->info.layout == layout)
            recipe->info.layout = VK_NULL_HANDLE;
    pthread_mutex_unlock(&device->work.recipe_lock);
    device->dispatch.driver.DestroyPipelineLayout(handle, layout, allocator);
}

const Hook recipe_hooks[] = {
    HOOK(DestroyPipelineLayout, destroy_layout, &settings.selects_kernels),
    HOOK(DestroyPipelineLayout, destroy_layout, &settings.numbers),
    {0},
};

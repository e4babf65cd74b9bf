/* Forwards layouts, and the making and the end of descriptor sets. */
#include "vulkan/core/chain.h"
#include "vulkan/state/binding_offsets.h"
#include "vulkan/state/case_facts.h"
#include "vulkan/state/forwarded.h"

static void forward_set_layout(CallLog *log, const VkDescriptorSetLayoutCreateInfo *info,
                               VkDescriptorSetLayout layout) {
    const VkDescriptorSetLayoutBindingFlagsCreateInfo *flags =
        chain_find(info->pNext, VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO);
    for (uint32_t index = 0; index < info->bindingCount; index++) {
        const VkDescriptorSetLayoutBinding *each = &info->pBindings[index];
        call_layout_binding(log, HANDLE(layout), each->binding, each->descriptorType,
                            each->descriptorCount, each->stageFlags,
                            flags && flags->bindingCount ? flags->pBindingFlags[index] : 0,
                            each->pImmutableSamplers != NULL);
    }
    call_set_layout(log, HANDLE(layout), info->flags);
    case_facts_of_set_layout(log, info, layout);
}

static void forward_pipeline_layout(CallLog *log, const VkPipelineLayoutCreateInfo *info,
                                    VkPipelineLayout layout) {
    for (uint32_t index = 0; index < info->pushConstantRangeCount; index++) {
        const VkPushConstantRange *each = &info->pPushConstantRanges[index];
        call_push_range(log, HANDLE(layout), each->stageFlags, each->offset, each->size);
    }
    call_pipeline_layout(log, HANDLE(layout), info->flags, info->pSetLayouts,
                         info->setLayoutCount * sizeof *info->pSetLayouts);
}

CREATE(create_set_layout, CreateDescriptorSetLayout, VkDescriptorSetLayoutCreateInfo,
       VkDescriptorSetLayout,
       (forward_set_layout(log, info, *made), forward_binding_offsets(device, info, *made)))
CREATE(create_pipeline_layout, CreatePipelineLayout, VkPipelineLayoutCreateInfo, VkPipelineLayout,
       forward_pipeline_layout(log, info, *made))

DESTROY(destroy_set_layout, DestroyDescriptorSetLayout, VkDescriptorSetLayout,
        VK_OBJECT_TYPE_DESCRIPTOR_SET_LAYOUT)
DESTROY(destroy_pipeline_layout, DestroyPipelineLayout, VkPipelineLayout,
        VK_OBJECT_TYPE_PIPELINE_LAYOUT)

static VkResult allocate_sets(VkDevice handle, const VkDescriptorSetAllocateInfo *info,
                              VkDescriptorSet *made) {
    ENTER(handle);
    VkResult result = next->AllocateDescriptorSets(handle, info, made);
    const VkDescriptorSetVariableDescriptorCountAllocateInfo *variable = chain_find(
        info->pNext, VK_STRUCTURE_TYPE_DESCRIPTOR_SET_VARIABLE_DESCRIPTOR_COUNT_ALLOCATE_INFO);
    bool has_counts = variable && variable->descriptorSetCount;
    for (uint32_t index = 0; result == VK_SUCCESS && index < info->descriptorSetCount; index++)
        call_allocate_set(log, HANDLE(made[index]), HANDLE(info->descriptorPool),
                          HANDLE(info->pSetLayouts[index]),
                          has_counts ? variable->pDescriptorCounts[index] : 0);
    return result;
}

static VkResult free_sets(VkDevice handle, VkDescriptorPool pool, uint32_t count,
                          const VkDescriptorSet *sets) {
    ENTER(handle);
    for (uint32_t index = 0; index < count; index++)
        call_free_set(log, HANDLE(pool), HANDLE(sets[index]));
    return next->FreeDescriptorSets(handle, pool, count, sets);
}

static VkResult reset_pool(VkDevice handle, VkDescriptorPool pool,
                           VkDescriptorPoolResetFlags flags) {
    ENTER(handle);
    call_empty_pool(log, HANDLE(pool));
    return next->ResetDescriptorPool(handle, pool, flags);
}

FORWARDED(destroy_pool, DestroyDescriptorPool,
          (VkDevice handle, VkDescriptorPool pool, const VkAllocationCallbacks *allocator),
          (handle, pool, allocator), call_empty_pool(log, HANDLE(pool)))

const Hook layout_hooks[] = {
    HOOK(CreateDescriptorSetLayout, create_set_layout, WANTED),
    HOOK(CreatePipelineLayout, create_pipeline_layout, WANTED),
    HOOK(DestroyDescriptorSetLayout, destroy_set_layout, WANTED),
    HOOK(DestroyPipelineLayout, destroy_pipeline_layout, WANTED),
    HOOK(AllocateDescriptorSets, allocate_sets, WANTED),
    HOOK(FreeDescriptorSets, free_sets, WANTED),
    HOOK(ResetDescriptorPool, reset_pool, WANTED),
    HOOK(DestroyDescriptorPool, destroy_pool, WANTED),
    {0},
};

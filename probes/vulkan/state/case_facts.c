#include "vulkan/state/case_facts.h"

#include "vulkan/core/chain.h"
#include "vulkan/core/resource_facts.h"

void case_facts_of_image(CallLog *log, const VkImageCreateInfo *info, VkImage image) {
    if (settings.cuts)
        call_image_facts(log, HANDLE(image), info->imageType, info->samples,
                         image_may_be_copied(info));
}

void case_facts_of_view(CallLog *log, const VkImageViewCreateInfo *info, VkImageView view) {
    if (settings.cuts)
        call_view_facts(log, HANDLE(view), info->viewType, info->format, &info->components,
                        sizeof info->components);
}

void case_facts_of_sampler(CallLog *log, const VkSamplerCreateInfo *info, VkSampler sampler) {
    if (!settings.cuts)
        return;
    const VkSamplerReductionModeCreateInfo *reduction =
        chain_find(info->pNext, VK_STRUCTURE_TYPE_SAMPLER_REDUCTION_MODE_CREATE_INFO);
    SamplerFacts facts = {
        info->magFilter,
        info->minFilter,
        info->mipmapMode,
        {info->addressModeU, info->addressModeV, info->addressModeW},
        info->compareEnable,
        info->compareOp,
        info->borderColor,
        info->unnormalizedCoordinates,
        reduction ? reduction->reductionMode : 0,
        .is_extended =
            info->flags || chain_find(info->pNext, VK_STRUCTURE_TYPE_SAMPLER_YCBCR_CONVERSION_INFO),
    };
    const float floats[] = {info->mipLodBias, info->anisotropyEnable ? info->maxAnisotropy : 0,
                            info->minLod, info->maxLod};
    memcpy(facts.floats, floats, sizeof floats);
    call_sampler_facts(log, HANDLE(sampler), &facts, sizeof facts);
}

void case_facts_of_set_layout(CallLog *log, const VkDescriptorSetLayoutCreateInfo *info,
                              VkDescriptorSetLayout layout) {
    for (uint32_t index = 0; settings.cuts && index < info->bindingCount; index++) {
        const VkDescriptorSetLayoutBinding *each = &info->pBindings[index];
        bool takes_samplers = each->descriptorType == VK_DESCRIPTOR_TYPE_SAMPLER ||
                              each->descriptorType == VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER;
        uint32_t count = takes_samplers && each->pImmutableSamplers ? each->descriptorCount : 0;
        for (uint32_t element = 0; element < count; element++)
            call_immutable_sampler(log, HANDLE(layout), each->binding, element,
                                   HANDLE(each->pImmutableSamplers[element]));
    }
}

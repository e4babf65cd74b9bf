/* Forwards what only a case needs to know of an object. Each follows the call that makes it. */
#pragma once

#include "vulkan/core/device.h"

void case_facts_of_image(CallLog *log, const VkImageCreateInfo *info, VkImage image);
void case_facts_of_view(CallLog *log, const VkImageViewCreateInfo *info, VkImageView view);
void case_facts_of_sampler(CallLog *log, const VkSamplerCreateInfo *info, VkSampler sampler);
void case_facts_of_set_layout(CallLog *log, const VkDescriptorSetLayoutCreateInfo *info,
                              VkDescriptorSetLayout layout);

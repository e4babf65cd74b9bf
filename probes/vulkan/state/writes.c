/* Forwards descriptors one by one, however they are written: to a set or pushed, and with or
 * without a template. They go to the target that was named last, so the log is locked meanwhile. */
#include "vulkan/core/chain.h"
#include "vulkan/state/forwarded.h"
#include "vulkan/state/points.h"

typedef struct {
    uint64_t handle;
    uint32_t copies; /* a driver may give templates that are alike one handle */
    VkPipelineBindPoint bind_point;
    uint32_t count;
    VkDescriptorUpdateTemplateEntry entries[];
} Template;

/* `source` is the structure or the handle that a descriptor of that type is written from. */
static void forward_descriptor(CallLog *log, uint32_t binding, uint32_t element,
                               VkDescriptorType type, const void *source) {
    union {
        VkDescriptorBufferInfo buffer;
        VkDescriptorImageInfo image;
        uint64_t handle;
    } own; /* a template's data need not be aligned */
    switch (type) {
    case VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER:
    case VK_DESCRIPTOR_TYPE_STORAGE_BUFFER:
    case VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC:
    case VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC:
        memcpy(&own.buffer, source, sizeof own.buffer);
        return call_write_buffer(log, binding, element, HANDLE(own.buffer.buffer),
                                 own.buffer.offset, own.buffer.range, type);
    case VK_DESCRIPTOR_TYPE_SAMPLER:
        memcpy(&own.handle, source, sizeof own.handle);
        return call_write_sampler(log, binding, element, own.handle);
    case VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER:
    case VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE:
    case VK_DESCRIPTOR_TYPE_STORAGE_IMAGE:
    case VK_DESCRIPTOR_TYPE_INPUT_ATTACHMENT:
        memcpy(&own.image, source,
               offsetof(VkDescriptorImageInfo, imageLayout) + sizeof(VkImageLayout));
        return call_write_image(
            log, binding, element, HANDLE(own.image.imageView),
            type == VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER ? HANDLE(own.image.sampler) : 0, type,
            own.image.imageLayout);
    case VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER:
    case VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER:
        memcpy(&own.handle, source, sizeof own.handle);
        return call_write_texel_buffer(log, binding, element, own.handle, type);
    case VK_DESCRIPTOR_TYPE_ACCELERATION_STRUCTURE_KHR:
        memcpy(&own.handle, source, sizeof own.handle);
        return call_write_structure(log, binding, element, own.handle);
    default:
        return call_write_other(log, binding, element);
    }
}

static void forward_entry(CallLog *log, const VkDescriptorUpdateTemplateEntry *entry,
                          const void *data) {
    /* Such a block is there as soon as its set is, and its count is of bytes. */
    if (entry->descriptorType == VK_DESCRIPTOR_TYPE_INLINE_UNIFORM_BLOCK) {
        for (uint32_t done = 0; settings.cuts && done < entry->descriptorCount;
             done += MOST_CALL_DATA)
            call_write_inline(log, entry->dstBinding, entry->dstArrayElement + done,
                              (const char *)data + entry->offset + done,
                              entry->descriptorCount - done);
        return;
    }
    for (uint32_t index = 0; index < entry->descriptorCount; index++)
        forward_descriptor(log, entry->dstBinding, entry->dstArrayElement + index,
                           entry->descriptorType,
                           (const char *)data + entry->offset + index * entry->stride);
}

static void forward_write(CallLog *log, const VkWriteDescriptorSet *write) {
    VkDescriptorUpdateTemplateEntry entry = {write->dstBinding, write->dstArrayElement,
                                             write->descriptorCount, write->descriptorType,
                                             .stride = sizeof(uint64_t)};
    const VkWriteDescriptorSetAccelerationStructureKHR *structures;
    const VkWriteDescriptorSetInlineUniformBlock *block;
    switch (write->descriptorType) {
    case VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER:
    case VK_DESCRIPTOR_TYPE_STORAGE_BUFFER:
    case VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC:
    case VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC:
        entry.stride = sizeof *write->pBufferInfo;
        return forward_entry(log, &entry, write->pBufferInfo);
    case VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER:
    case VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER:
        return forward_entry(log, &entry, write->pTexelBufferView);
    case VK_DESCRIPTOR_TYPE_ACCELERATION_STRUCTURE_KHR:
        structures = chain_find(write->pNext,
                                VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET_ACCELERATION_STRUCTURE_KHR);
        if (structures)
            forward_entry(log, &entry, structures->pAccelerationStructures);
        return;
    case VK_DESCRIPTOR_TYPE_INLINE_UNIFORM_BLOCK:
        block =
            chain_find(write->pNext, VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET_INLINE_UNIFORM_BLOCK);
        if (block)
            forward_entry(log, &entry, block->pData);
        return;
    default:
        entry.stride = sizeof *write->pImageInfo;
        return forward_entry(log, &entry, write->pImageInfo);
    }
}

static void forward_template(Device *device, VkDescriptorUpdateTemplate handle, const void *data) {
    const Template *template = table_find(&device->work.templates, HANDLE(handle));
    for (uint32_t index = 0; template && index < template->count; index++)
        forward_entry(&device->calls, &template->entries[index], data);
    if (!template)
        call_lose_writes(&device->calls);
}

static void remember_template(Device *device, const VkDescriptorUpdateTemplateCreateInfo *info,
                              VkDescriptorUpdateTemplate made) {
    size_t size = info->descriptorUpdateEntryCount * sizeof *info->pDescriptorUpdateEntries;
    Template *template = malloc(sizeof *template + size);
    if (!template)
        return;
    *template =
        (Template){HANDLE(made), 1, info->pipelineBindPoint, info->descriptorUpdateEntryCount};
    memcpy(template->entries, info->pDescriptorUpdateEntries, size);
    calls_lock(&device->calls);
    Template *same = table_find(&device->work.templates, HANDLE(made));
    if (same)
        same->copies++;
    if (same || !table_add(&device->work.templates, template))
        free(template);
    calls_unlock(&device->calls);
}

CREATE(create_template, CreateDescriptorUpdateTemplate, VkDescriptorUpdateTemplateCreateInfo,
       VkDescriptorUpdateTemplate, remember_template(device, info, *made))

static void destroy_template(VkDevice handle, VkDescriptorUpdateTemplate template,
                             const VkAllocationCallbacks *allocator) {
    Device *device = device_of(handle);
    calls_lock(&device->calls);
    Template *known = table_find(&device->work.templates, HANDLE(template));
    if (known && !--known->copies)
        free(table_remove(&device->work.templates, HANDLE(template)));
    calls_unlock(&device->calls);
    device->dispatch.below_state.DestroyDescriptorUpdateTemplate(handle, template, allocator);
}

static void update(VkDevice handle, uint32_t write_count, const VkWriteDescriptorSet *writes,
                   uint32_t copy_count, const VkCopyDescriptorSet *copies) {
    ENTER(handle);
    calls_lock(log);
    for (uint32_t index = 0; index < write_count; index++) {
        if (!index || writes[index].dstSet != writes[index - 1].dstSet)
            call_target_set(log, HANDLE(writes[index].dstSet));
        forward_write(log, &writes[index]);
    }
    for (uint32_t index = 0; index < copy_count; index++) {
        const VkCopyDescriptorSet *copy = &copies[index];
        call_target_set(log, HANDLE(copy->dstSet));
        call_copy(log, copy->dstBinding, copy->dstArrayElement, HANDLE(copy->srcSet),
                  copy->srcBinding, copy->srcArrayElement, copy->descriptorCount);
    }
    calls_unlock(log);
    next->UpdateDescriptorSets(handle, write_count, writes, copy_count, copies);
}

static void update_with_template(VkDevice handle, VkDescriptorSet set,
                                 VkDescriptorUpdateTemplate template, const void *data) {
    ENTER(handle);
    calls_lock(log);
    call_target_set(log, HANDLE(set));
    forward_template(device, template, data);
    calls_unlock(log);
    next->UpdateDescriptorSetWithTemplate(handle, set, template, data);
}

static void forward_push(CallLog *log, VkCommandBuffer commands, uint32_t points,
                         VkPipelineLayout layout, uint32_t set, uint32_t count,
                         const VkWriteDescriptorSet *writes) {
    calls_lock(log);
    for (; points; points &= points - 1) {
        call_target_push(log, HANDLE(commands), __builtin_ctz(points), HANDLE(layout), set);
        for (uint32_t index = 0; index < count; index++)
            forward_write(log, &writes[index]);
    }
    calls_unlock(log);
}

static void forward_push_template(Device *device, VkCommandBuffer commands,
                                  VkDescriptorUpdateTemplate handle, VkPipelineLayout layout,
                                  uint32_t set, const void *data) {
    const Template *template = table_find(&device->work.templates, HANDLE(handle));
    /* One that was lost may be for any bind point. */
    uint32_t points = template ? points_of_bind_point(template->bind_point)
                               : points_of_stages(VK_SHADER_STAGE_ALL);
    calls_lock(&device->calls);
    for (; points; points &= points - 1) {
        call_target_push(&device->calls, HANDLE(commands), __builtin_ctz(points), HANDLE(layout),
                         set);
        forward_template(device, handle, data);
    }
    calls_unlock(&device->calls);
}

FORWARDED(push, CmdPushDescriptorSet,
          (VkCommandBuffer handle, VkPipelineBindPoint point, VkPipelineLayout layout, uint32_t set,
           uint32_t count, const VkWriteDescriptorSet *writes),
          (handle, point, layout, set, count, writes),
          forward_push(log, handle, points_of_bind_point(point), layout, set, count, writes))
FORWARDED(push2, CmdPushDescriptorSet2,
          (VkCommandBuffer handle, const VkPushDescriptorSetInfo *info), (handle, info),
          forward_push(log, handle, points_of_stages(info->stageFlags), info->layout, info->set,
                       info->descriptorWriteCount, info->pDescriptorWrites))
FORWARDED(push_template, CmdPushDescriptorSetWithTemplate,
          (VkCommandBuffer handle, VkDescriptorUpdateTemplate template, VkPipelineLayout layout,
           uint32_t set, const void *data),
          (handle, template, layout, set, data),
          forward_push_template(device, handle, template, layout, set, data))
FORWARDED(push_template2, CmdPushDescriptorSetWithTemplate2,
          (VkCommandBuffer handle, const VkPushDescriptorSetWithTemplateInfo *info), (handle, info),
          forward_push_template(device, handle, info->descriptorUpdateTemplate, info->layout,
                                info->set, info->pData))

const Hook write_hooks[] = {
    HOOK(CreateDescriptorUpdateTemplate, create_template, WANTED),
    HOOK(DestroyDescriptorUpdateTemplate, destroy_template, WANTED),
    HOOK(UpdateDescriptorSets, update, WANTED),
    HOOK(UpdateDescriptorSetWithTemplate, update_with_template, WANTED),
    HOOK(CmdPushDescriptorSet, push, WANTED),
    HOOK(CmdPushDescriptorSet2, push2, WANTED),
    HOOK(CmdPushDescriptorSetWithTemplate, push_template, WANTED),
    HOOK(CmdPushDescriptorSetWithTemplate2, push_template2, WANTED),
    {0},
};

#include "vulkan/shaders/mappings.h"

#include "vulkan/core/chain.h"

/* Members that its source lacks stay 0. */
static MappingSource source_of(const VkDescriptorSetAndBindingMappingEXT *mapping) {
    const VkDescriptorMappingSourceDataEXT *data = &mapping->sourceData;
    const VkDescriptorMappingSourceConstantOffsetEXT *constant = &data->constantOffset;
    const VkDescriptorMappingSourcePushIndexEXT *index = &data->pushIndex;
    switch (mapping->source) {
    case VK_DESCRIPTOR_MAPPING_SOURCE_HEAP_WITH_CONSTANT_OFFSET_EXT:
        return (MappingSource){.offset = constant->heapOffset,
                               .array_stride = constant->heapArrayStride,
                               .sampler_offset = constant->samplerHeapOffset,
                               .sampler_array_stride = constant->samplerHeapArrayStride,
                               .embeds_sampler = constant->pEmbeddedSampler != NULL};
    case VK_DESCRIPTOR_MAPPING_SOURCE_HEAP_WITH_PUSH_INDEX_EXT:
        return (MappingSource){.offset = index->heapOffset,
                               .push_offset = index->pushOffset,
                               .index_stride = index->heapIndexStride,
                               .array_stride = index->heapArrayStride,
                               .sampler_offset = index->samplerHeapOffset,
                               .sampler_push_offset = index->samplerPushOffset,
                               .sampler_index_stride = index->samplerHeapIndexStride,
                               .sampler_array_stride = index->samplerHeapArrayStride,
                               .embeds_sampler = index->pEmbeddedSampler != NULL,
                               .packs_indices = index->useCombinedImageSamplerIndex};
    case VK_DESCRIPTOR_MAPPING_SOURCE_RESOURCE_HEAP_DATA_EXT:
        return (MappingSource){.offset = data->heapData.heapOffset,
                               .push_offset = data->heapData.pushOffset};
    case VK_DESCRIPTOR_MAPPING_SOURCE_PUSH_DATA_EXT:
        return (MappingSource){.push_offset = data->pushDataOffset};
    case VK_DESCRIPTOR_MAPPING_SOURCE_PUSH_ADDRESS_EXT:
        return (MappingSource){.push_offset = data->pushAddressOffset};
    default:
        return (MappingSource){0};
    }
}

void mappings_add_stage(const Kernel *kernel, const void *chain) {
    if (!kernel || !settings.bindings)
        return;
    CallLog *log = &kernel->device->calls;
    const VkShaderDescriptorSetAndBindingMappingInfoEXT *info =
        chain_find(chain, VK_STRUCTURE_TYPE_SHADER_DESCRIPTOR_SET_AND_BINDING_MAPPING_INFO_EXT);
    call_heap_stage(log, kernel->id);
    for (uint32_t index = 0; info && index < info->mappingCount; index++) {
        const VkDescriptorSetAndBindingMappingEXT *each = &info->pMappings[index];
        MappingSource source = source_of(each);
        /* What is chained to a mapping moves its push data to another bank. */
        call_heap_mapping(log, kernel->id, each->descriptorSet, each->firstBinding,
                          each->bindingCount, each->resourceMask,
                          each->pNext ? VK_DESCRIPTOR_MAPPING_SOURCE_MAX_ENUM_EXT : each->source,
                          &source, sizeof source);
    }
}

void mappings_add_library(const Kernel *kernel, VkPipeline handle) {
    const Kernel *library =
        kernel ? table_find(&kernel->device->work.pipelines, HANDLE(handle)) : NULL;
    if (library)
        call_heap_library(&kernel->device->calls, kernel->id, library->id);
}

#include "vulkan/state/binding_offsets.h"

/* Otherwise an array has all its images and then all its samplers. */
static bool keeps_samplers_with_images(const Device *device) {
    VkPhysicalDeviceDescriptorBufferPropertiesEXT buffers = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DESCRIPTOR_BUFFER_PROPERTIES_EXT};
    VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                       .pNext = &buffers};
    if (device->instance->has_queries2)
        device->instance->dispatch.driver.GetPhysicalDeviceProperties2(device->physical, &all);
    return buffers.combinedImageSamplerDescriptorSingleArray;
}

void forward_binding_offsets(Device *device, const VkDescriptorSetLayoutCreateInfo *info,
                             VkDescriptorSetLayout layout) {
    const VkDescriptorSetLayoutCreateFlags not_in_buffer =
        VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT |
        VK_DESCRIPTOR_SET_LAYOUT_CREATE_EMBEDDED_IMMUTABLE_SAMPLERS_BIT_EXT;
    PFN_vkGetDescriptorSetLayoutBindingOffsetEXT query =
        device->dispatch.driver.GetDescriptorSetLayoutBindingOffsetEXT;
    if (!(info->flags & VK_DESCRIPTOR_SET_LAYOUT_CREATE_DESCRIPTOR_BUFFER_BIT_EXT) ||
        info->flags & not_in_buffer || !query)
        return;
    for (uint32_t index = 0; index < info->bindingCount; index++) {
        const VkDescriptorSetLayoutBinding *each = &info->pBindings[index];
        bool is_split = each->descriptorType == VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER &&
                        each->descriptorCount > 1 && !keeps_samplers_with_images(device);
        if (each->descriptorCount && !is_split) {
            VkDeviceSize offset;
            query(device->handle, layout, each->binding, &offset);
            call_binding_offset(&device->calls, HANDLE(layout), each->binding, offset);
        }
    }
}

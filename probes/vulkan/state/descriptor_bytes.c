/* Forwards the bytes of each descriptor for a buffer or a heap, with what it was made from. */
#include "vulkan/state/forwarded.h"

static void forward_descriptor(CallLog *log, const VkDescriptorGetInfoEXT *info, const void *bytes,
                               size_t size) {
    /* Most of the union's members have one of these types. Null stands for a null descriptor. */
    const VkDescriptorAddressInfoEXT *range = info->data.pStorageBuffer;
    const VkDescriptorImageInfo *image = info->data.pSampledImage;
    VkDescriptorType type = info->type;
    switch (type) {
    case VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER:
    case VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER:
    case VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER:
    case VK_DESCRIPTOR_TYPE_STORAGE_BUFFER:
        return call_describe_range(log, false, type, range ? range->address : 0,
                                   range ? range->range : 0, bytes, size);
    case VK_DESCRIPTOR_TYPE_ACCELERATION_STRUCTURE_KHR:
        return call_describe_structure(log, false, info->data.accelerationStructure, bytes, size);
    case VK_DESCRIPTOR_TYPE_SAMPLER:
        return call_describe_sampler(log, false, HANDLE(*info->data.pSampler), bytes, size);
    case VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER:
    case VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE:
    case VK_DESCRIPTOR_TYPE_STORAGE_IMAGE:
    case VK_DESCRIPTOR_TYPE_INPUT_ATTACHMENT:
        return call_describe_view(log, type, image ? HANDLE(image->imageView) : 0,
                                  image ? HANDLE(image->sampler) : 0, bytes, size);
    default:
        return;
    }
}

static void get_descriptor(VkDevice handle, const VkDescriptorGetInfoEXT *info, size_t size,
                           void *bytes) {
    ENTER(handle);
    next->GetDescriptorEXT(handle, info, size, bytes);
    forward_descriptor(log, info, bytes, size);
}

/* The driver writes only so many bytes, and the program need copy no more. */
static size_t written_size(const Device *device, VkDescriptorType type, size_t room) {
    PFN_vkGetPhysicalDeviceDescriptorSizeEXT query =
        device->instance->dispatch.driver.GetPhysicalDeviceDescriptorSizeEXT;
    size_t size = query ? query(device->physical, type) : 0;
    return size <= room ? size : 0;
}

static void forward_heap_descriptor(Device *device, const VkResourceDescriptorInfoEXT *info,
                                    const VkHostAddressRangeEXT *place) {
    CallLog *log = &device->calls;
    VkDescriptorType type = info->type;
    const VkDeviceAddressRangeEXT *range = info->data.pAddressRange;
    const VkImageViewCreateInfo none = {0}, *view;
    const void *bytes = place->address;
    size_t size = written_size(device, type, place->size);
    switch (type) {
    case VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER:
    case VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER:
        range = info->data.pTexelBuffer ? &info->data.pTexelBuffer->addressRange : NULL;
        /* fall through */
    case VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER:
    case VK_DESCRIPTOR_TYPE_STORAGE_BUFFER:
        return call_describe_range(log, true, type, range ? range->address : 0,
                                   range ? range->size : 0, bytes, size);
    case VK_DESCRIPTOR_TYPE_ACCELERATION_STRUCTURE_KHR:
        return call_describe_structure(log, true, range ? range->address : 0, bytes, size);
    case VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE:
    case VK_DESCRIPTOR_TYPE_STORAGE_IMAGE:
    case VK_DESCRIPTOR_TYPE_INPUT_ATTACHMENT:
        view = info->data.pImage ? info->data.pImage->pView : &none;
        return call_describe_image(log, type, HANDLE(view->image),
                                   view->subresourceRange.baseMipLevel,
                                   view->subresourceRange.baseArrayLayer, bytes, size);
    default:
        return;
    }
}

static VkResult write_resources(VkDevice handle, uint32_t count,
                                const VkResourceDescriptorInfoEXT *infos,
                                const VkHostAddressRangeEXT *places) {
    ENTER(handle);
    VkResult result = next->WriteResourceDescriptorsEXT(handle, count, infos, places);
    for (uint32_t index = 0; result == VK_SUCCESS && index < count; index++)
        forward_heap_descriptor(device, &infos[index], &places[index]);
    return result;
}

static VkResult write_samplers(VkDevice handle, uint32_t count, const VkSamplerCreateInfo *infos,
                               const VkHostAddressRangeEXT *places) {
    ENTER(handle);
    VkResult result = next->WriteSamplerDescriptorsEXT(handle, count, infos, places);
    for (uint32_t index = 0; result == VK_SUCCESS && index < count; index++)
        call_describe_sampler(log, true, 0, places[index].address,
                              written_size(device, VK_DESCRIPTOR_TYPE_SAMPLER, places[index].size));
    return result;
}

static VkDeviceAddress
get_structure_address(VkDevice handle, const VkAccelerationStructureDeviceAddressInfoKHR *info) {
    ENTER(handle);
    VkDeviceAddress address = next->GetAccelerationStructureDeviceAddressKHR(handle, info);
    call_structure_address(log, HANDLE(info->accelerationStructure), address);
    return address;
}

const Hook descriptor_byte_hooks[] = {
    HOOK(GetDescriptorEXT, get_descriptor, WANTED),
    HOOK(WriteResourceDescriptorsEXT, write_resources, WANTED),
    HOOK(WriteSamplerDescriptorsEXT, write_samplers, WANTED),
    HOOK(GetAccelerationStructureDeviceAddressKHR, get_structure_address, WANTED),
    {0},
};

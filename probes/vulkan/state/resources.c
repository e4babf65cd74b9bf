/* Forwards what descriptors can refer to. */
#include "vulkan/state/case_facts.h"
#include "vulkan/state/commands.h"

static void forward_image(CallLog *log, const VkImageCreateInfo *info, VkImage image) {
    call_resource(log, VK_OBJECT_TYPE_IMAGE, HANDLE(image), 0);
    if (settings.tells_shapes)
        call_image_shape(log, HANDLE(image), info->format, info->extent.width, info->extent.height,
                         info->extent.depth, info->mipLevels, info->arrayLayers);
    case_facts_of_image(log, info, image);
}

static void forward_buffer_view(CallLog *log, const VkBufferViewCreateInfo *info,
                                VkBufferView view) {
    call_buffer_view(log, HANDLE(view), HANDLE(info->buffer), info->offset, info->range);
    if (settings.tells_shapes)
        call_view_format(log, HANDLE(view), info->format);
}

static void forward_image_view(CallLog *log, const VkImageViewCreateInfo *info, VkImageView view) {
    ImageBox box = box_of_range(&info->subresourceRange);
    call_image_view(log, HANDLE(view), HANDLE(info->image), box.level, box.layer);
    if (info->viewType == VK_IMAGE_VIEW_TYPE_3D)
        box.layers = VK_REMAINING_ARRAY_LAYERS;
    if (settings.tells_shapes)
        call_view_shape(log, HANDLE(view), &box, sizeof box);
    case_facts_of_view(log, info, view);
}

CREATE(allocate, AllocateMemory, VkMemoryAllocateInfo, VkDeviceMemory,
       call_memory(log, HANDLE(*made)))
CREATE(create_buffer, CreateBuffer, VkBufferCreateInfo, VkBuffer,
       call_resource(log, VK_OBJECT_TYPE_BUFFER, HANDLE(*made), info->size))
CREATE(create_image, CreateImage, VkImageCreateInfo, VkImage, forward_image(log, info, *made))
CREATE(create_structure, CreateAccelerationStructureKHR, VkAccelerationStructureCreateInfoKHR,
       VkAccelerationStructureKHR,
       call_structure(log, HANDLE(*made), HANDLE(info->buffer), info->offset, info->size))
/* The oldest registry that the layer is built from lacks this. */
#ifdef VK_KHR_device_address_commands
CREATE(create_structure2, CreateAccelerationStructure2KHR, VkAccelerationStructureCreateInfo2KHR,
       VkAccelerationStructureKHR,
       call_structure(log, HANDLE(*made), 0, 0, info->addressRange.size))
#endif
CREATE(create_buffer_view, CreateBufferView, VkBufferViewCreateInfo, VkBufferView,
       forward_buffer_view(log, info, *made))
CREATE(create_image_view, CreateImageView, VkImageViewCreateInfo, VkImageView,
       forward_image_view(log, info, *made))
CREATE(create_sampler, CreateSampler, VkSamplerCreateInfo, VkSampler,
       (call_sampler(log, HANDLE(*made)), case_facts_of_sampler(log, info, *made)))

DESTROY(free_memory, FreeMemory, VkDeviceMemory, VK_OBJECT_TYPE_DEVICE_MEMORY)
DESTROY(destroy_buffer, DestroyBuffer, VkBuffer, VK_OBJECT_TYPE_BUFFER)
DESTROY(destroy_image, DestroyImage, VkImage, VK_OBJECT_TYPE_IMAGE)
DESTROY(destroy_structure, DestroyAccelerationStructureKHR, VkAccelerationStructureKHR,
        VK_OBJECT_TYPE_ACCELERATION_STRUCTURE_KHR)
DESTROY(destroy_buffer_view, DestroyBufferView, VkBufferView, VK_OBJECT_TYPE_BUFFER_VIEW)
DESTROY(destroy_image_view, DestroyImageView, VkImageView, VK_OBJECT_TYPE_IMAGE_VIEW)
DESTROY(destroy_sampler, DestroySampler, VkSampler, VK_OBJECT_TYPE_SAMPLER)

#define BIND(one, several, command, Handle, Info, member, type)                                    \
    static VkResult one(VkDevice handle, Handle resource, VkDeviceMemory memory,                   \
                        VkDeviceSize offset) {                                                     \
        ENTER(handle);                                                                             \
        VkResult result = next->command(handle, resource, memory, offset);                         \
        if (result == VK_SUCCESS)                                                                  \
            call_bind_memory(log, type, HANDLE(resource), HANDLE(memory), offset);                 \
        return result;                                                                             \
    }                                                                                              \
    static VkResult several(VkDevice handle, uint32_t count, const Info *binds) {                  \
        ENTER(handle);                                                                             \
        VkResult result = next->command##2(handle, count, binds);                                  \
        for (uint32_t index = 0; result == VK_SUCCESS && index < count; index++)                   \
            call_bind_memory(log, type, HANDLE(binds[index].member), HANDLE(binds[index].memory),  \
                             binds[index].memoryOffset);                                           \
        return result;                                                                             \
    }

BIND(bind_buffer, bind_buffers, BindBufferMemory, VkBuffer, VkBindBufferMemoryInfo, buffer,
     VK_OBJECT_TYPE_BUFFER)
BIND(bind_image, bind_images, BindImageMemory, VkImage, VkBindImageMemoryInfo, image,
     VK_OBJECT_TYPE_IMAGE)

static VkDeviceAddress get_address(VkDevice handle, const VkBufferDeviceAddressInfo *info) {
    ENTER(handle);
    VkDeviceAddress address = next->GetBufferDeviceAddress(handle, info);
    call_address(log, HANDLE(info->buffer), address);
    return address;
}

static VkResult set_name(VkDevice handle, const VkDebugUtilsObjectNameInfoEXT *info) {
    ENTER(handle);
    call_name(log, info->objectType, info->objectHandle, info->pObjectName,
              event_text_size(info->pObjectName));
    return next->SetDebugUtilsObjectNameEXT(handle, info);
}

const Hook bindable_hooks[] = {
    HOOK(AllocateMemory, allocate, WANTED),
    HOOK(CreateBuffer, create_buffer, WANTED),
    HOOK(CreateImage, create_image, WANTED),
    HOOK(CreateAccelerationStructureKHR, create_structure, WANTED),
#ifdef VK_KHR_device_address_commands
    HOOK(CreateAccelerationStructure2KHR, create_structure2, WANTED),
#endif
    HOOK(CreateBufferView, create_buffer_view, WANTED),
    HOOK(CreateImageView, create_image_view, WANTED),
    HOOK(CreateSampler, create_sampler, WANTED),
    HOOK(FreeMemory, free_memory, WANTED),
    HOOK(DestroyBuffer, destroy_buffer, WANTED),
    HOOK(DestroyImage, destroy_image, WANTED),
    HOOK(DestroyAccelerationStructureKHR, destroy_structure, WANTED),
    HOOK(DestroyBufferView, destroy_buffer_view, WANTED),
    HOOK(DestroyImageView, destroy_image_view, WANTED),
    HOOK(DestroySampler, destroy_sampler, WANTED),
    HOOK(BindBufferMemory, bind_buffer, WANTED),
    HOOK(BindBufferMemory2, bind_buffers, WANTED),
    HOOK(BindImageMemory, bind_image, WANTED),
    HOOK(BindImageMemory2, bind_images, WANTED),
    HOOK(GetBufferDeviceAddress, get_address, WANTED),
    HOOK(SetDebugUtilsObjectNameEXT, set_name, WANTED),
    {0},
};

/* Lets snapshots copy from the program's buffers and images, and notes when they could not. */
#include "vulkan/commands/recordings.h"
#include "vulkan/core/chain.h"
#include "vulkan/core/resource_facts.h"

static VkBufferCreateInfo readable_buffer(Arena *arena, const VkBufferCreateInfo *asked) {
    VkStructureType type = VK_STRUCTURE_TYPE_BUFFER_USAGE_FLAGS_2_CREATE_INFO, unknown;
    VkBufferCreateInfo info = *asked;
    VkBufferUsageFlags2CreateInfo *wide =
        chain_find(info.pNext, type) ? chain_edit(arena, &info.pNext, type, &unknown) : NULL;
    if (wide)
        wide->usage |= VK_BUFFER_USAGE_TRANSFER_SRC_BIT;
    info.usage |= VK_BUFFER_USAGE_TRANSFER_SRC_BIT;
    return info;
}

static VkImageCreateInfo readable_image(const VkImageCreateInfo *asked) {
    VkImageCreateInfo info = *asked;
    if (image_may_be_copied(asked))
        info.usage |= VK_IMAGE_USAGE_TRANSFER_SRC_BIT;
    return info;
}

static VkResult create_buffer(VkDevice handle, const VkBufferCreateInfo *asked,
                              const VkAllocationCallbacks *allocator, VkBuffer *made) {
    Arena arena = {0};
    VkBufferCreateInfo info = readable_buffer(&arena, asked);
    VkResult result =
        dispatch_of(handle)->below_launches.CreateBuffer(handle, &info, allocator, made);
    arena_deinit(&arena);
    return result;
}

static VkResult create_image(VkDevice handle, const VkImageCreateInfo *asked,
                             const VkAllocationCallbacks *allocator, VkImage *made) {
    VkImageCreateInfo info = readable_image(asked);
    return dispatch_of(handle)->below_launches.CreateImage(handle, &info, allocator, made);
}

static void query_buffer(VkDevice handle, const VkDeviceBufferMemoryRequirements *asked,
                         VkMemoryRequirements2 *needs) {
    Arena arena = {0};
    VkBufferCreateInfo info = readable_buffer(&arena, asked->pCreateInfo);
    VkDeviceBufferMemoryRequirements query = *asked;
    query.pCreateInfo = &info;
    dispatch_of(handle)->below_launches.GetDeviceBufferMemoryRequirements(handle, &query, needs);
    arena_deinit(&arena);
}

static void query_image(VkDevice handle, const VkDeviceImageMemoryRequirements *asked,
                        VkMemoryRequirements2 *needs) {
    VkImageCreateInfo info = readable_image(asked->pCreateInfo);
    VkDeviceImageMemoryRequirements query = *asked;
    query.pCreateInfo = &info;
    dispatch_of(handle)->below_launches.GetDeviceImageMemoryRequirements(handle, &query, needs);
}

static void note_conditional(VkCommandBuffer commands, bool is_conditional) {
    Recording *recording = recording_of(commands);
    if (recording)
        recording->now.is_conditional = is_conditional;
}

static void begin_conditional(VkCommandBuffer commands,
                              const VkConditionalRenderingBeginInfoEXT *info) {
    note_conditional(commands, true);
    dispatch_of(commands)->below_launches.CmdBeginConditionalRenderingEXT(commands, info);
}

static void end_conditional(VkCommandBuffer commands) {
    note_conditional(commands, false);
    dispatch_of(commands)->below_launches.CmdEndConditionalRenderingEXT(commands);
}

const Hook copy_source_hooks[] = {
    HOOK(CreateBuffer, create_buffer, &settings.cuts),
    HOOK(CreateImage, create_image, &settings.cuts),
    HOOK(GetDeviceBufferMemoryRequirements, query_buffer, &settings.cuts),
    HOOK(GetDeviceImageMemoryRequirements, query_image, &settings.cuts),
    HOOK(CmdBeginConditionalRenderingEXT, begin_conditional, &settings.cuts),
    HOOK(CmdEndConditionalRenderingEXT, end_conditional, &settings.cuts),
    {0},
};

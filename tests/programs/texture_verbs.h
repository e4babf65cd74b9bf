/* More verbs for descriptors.c: images of any shape. Vulkan's enumerants are numbers.
 *
 *   texture NAME FROM [format= texel=BYTES aspect= usage= layout=]      r32f, sampled, read-only
 *       [type= width= height= depth= levels= layers= flags=]
 *       takes its texels from the buffer FROM, level after level, and allows no copies from it
 *   subview NAME TEXTURE [type= format= level= levels= layer= layers= swizzle=bg01] */
#pragma once

static uint32_t side_at(uint32_t side, uint32_t level) {
    return side >> level ? side >> level : 1;
}

static void upload_texture(const Object *made, const VkImageCreateInfo *info, VkBuffer from) {
    VkCommandPool pool = pool_create(gpu);
    VkCommandBuffer own = commands_begin(gpu, pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
    VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    bool has_both =
        made->format >= VK_FORMAT_D16_UNORM_S8_UINT && made->format <= VK_FORMAT_D32_SFLOAT_S8_UINT;
    has_both &= made->layout != VK_IMAGE_LAYOUT_DEPTH_READ_ONLY_OPTIMAL;
    VkImageAspectFlags aspects =
        has_both ? VK_IMAGE_ASPECT_DEPTH_BIT | VK_IMAGE_ASPECT_STENCIL_BIT : made->aspect;
    VkImageMemoryBarrier change = {
        TYPE(IMAGE_MEMORY_BARRIER), .dstAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
        .newLayout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, .image = made->handle,
        .subresourceRange = {aspects, 0, info->mipLevels, 0, info->arrayLayers}};
    vkCmdPipelineBarrier(own, all, all, 0, 0, NULL, 0, NULL, 1, &change);
    VkDeviceSize offset = 0;
    for (uint32_t level = 0; level < info->mipLevels; level++) {
        VkExtent3D sides = {side_at(info->extent.width, level), side_at(info->extent.height, level),
                            side_at(info->extent.depth, level)};
        VkBufferImageCopy region = {offset,
                                    .imageSubresource = {made->aspect, level, 0, info->arrayLayers},
                                    .imageExtent = sides};
        vkCmdCopyBufferToImage(own, from, made->handle, change.newLayout, 1, &region);
        offset +=
            sides.width * sides.height * sides.depth * info->arrayLayers * value_of("texel", 4);
    }
    change.srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT;
    change.dstAccessMask |= VK_ACCESS_MEMORY_READ_BIT;
    change.oldLayout = change.newLayout;
    change.newLayout = made->layout;
    vkCmdPipelineBarrier(own, all, all, 0, 0, NULL, 0, NULL, 1, &change);
    submit_and_wait(gpu, own);
    vkDestroyCommandPool(gpu->device, pool, NULL);
}

static void do_texture(void) {
    Object *made = declare(line->words[1], KIND(IMAGE));
    made->format = value_of("format", VK_FORMAT_R32_SFLOAT);
    made->aspect = value_of("aspect", VK_IMAGE_ASPECT_COLOR_BIT);
    made->layout = value_of("layout", VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL);
    VkImageCreateInfo info = {
        TYPE(IMAGE_CREATE_INFO),
        .flags = value_of("flags", 0),
        .imageType = value_of("type", value_of("depth", 0) ? VK_IMAGE_TYPE_3D : VK_IMAGE_TYPE_2D),
        .format = made->format,
        .extent = {value_of("width", SIDE), value_of("height", SIDE), value_of("depth", 1)},
        .mipLevels = value_of("levels", 1),
        .arrayLayers = value_of("layers", 1),
        .samples = 1,
        .usage = value_of("usage", VK_IMAGE_USAGE_SAMPLED_BIT) | VK_IMAGE_USAGE_TRANSFER_DST_BIT};
    VkMemoryRequirements needs;
    CHECK(vkCreateImage(gpu->device, &info, NULL, (VkImage *)&made->handle));
    set_name(gpu, made->kind, made->handle, made->name);
    vkGetImageMemoryRequirements(gpu->device, made->handle, &needs);
    made->own_memory = allocate(gpu, needs, false);
    CHECK(vkBindImageMemory(gpu->device, made->handle, made->own_memory, 0));
    upload_texture(made, &info, argument(2)->handle);
}

static VkComponentSwizzle swizzle_at(size_t component) {
    static const char letters[] = "_01rgba";
    return strchr(letters, text_of("swizzle", "____")[component]) - letters;
}

static void do_subview(void) {
    const Object *of = argument(2);
    Object *made = declare(line->words[1], KIND(IMAGE_VIEW));
    made->layout = of->layout;
    VkImageViewCreateInfo info = {
        TYPE(IMAGE_VIEW_CREATE_INFO),
        .image = of->handle,
        .viewType = value_of("type", VK_IMAGE_VIEW_TYPE_2D),
        .format = value_of("format", of->format),
        .components = {swizzle_at(0), swizzle_at(1), swizzle_at(2), swizzle_at(3)},
        .subresourceRange = {of->aspect, value_of("level", 0),
                             value_of("levels", VK_REMAINING_MIP_LEVELS), value_of("layer", 0),
                             value_of("layers", VK_REMAINING_ARRAY_LAYERS)}};
    CHECK(vkCreateImageView(gpu->device, &info, NULL, (VkImageView *)&made->handle));
}

#define TEXTURE_VERBS VERB(texture), VERB(subview)

/* Runs one workgroup of shader=FILE. Its set 0 has a buffer at binding 0, which out=FILE saves, and
 * an 8x4 r32ui image of two levels, full of sevens: for storage at 1, and for fetching at 2.
 * Binding 3 is a sampler. Each binding has a second descriptor, which is the buffer's last quarter
 * or the image's second level. With address=1 the push constants have the buffer's address. */
#include "harness.h"

#define DATA_BYTES 1024
#define BINDINGS 4
#define DESCRIPTORS 2

static const VkDescriptorType types[BINDINGS] = {
    VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, VK_DESCRIPTOR_TYPE_STORAGE_IMAGE,
    VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE, VK_DESCRIPTOR_TYPE_SAMPLER};
static const VkImageSubresourceRange whole = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 2, 0, 1};

static Gpu gpu;
static Buffer data;
static VkImage image;
static VkDeviceMemory memory;
static VkImageView views[DESCRIPTORS];
static VkSampler sampler;
static VkDescriptorSetLayout set_layout;
static VkDescriptorPool set_pool;
static VkDescriptorSet set;

static void create_image(void) {
    VkImageCreateInfo info = {TYPE(IMAGE_CREATE_INFO),
                              .imageType = VK_IMAGE_TYPE_2D,
                              .format = VK_FORMAT_R32_UINT,
                              .extent = {8, 4, 1},
                              .mipLevels = whole.levelCount,
                              .arrayLayers = 1,
                              .samples = VK_SAMPLE_COUNT_1_BIT,
                              .usage = VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT |
                                       VK_IMAGE_USAGE_TRANSFER_DST_BIT};
    VkMemoryRequirements needs;
    CHECK(vkCreateImage(gpu.device, &info, NULL, &image));
    vkGetImageMemoryRequirements(gpu.device, image, &needs);
    memory = allocate(&gpu, needs, false);
    CHECK(vkBindImageMemory(gpu.device, image, memory, 0));
    VkImageViewCreateInfo view_info = {TYPE(IMAGE_VIEW_CREATE_INFO), .image = image,
                                       .viewType = VK_IMAGE_VIEW_TYPE_2D, .format = info.format,
                                       .subresourceRange = whole};
    for (uint32_t level = 0; level < DESCRIPTORS; level++) {
        view_info.subresourceRange.baseMipLevel = level;
        view_info.subresourceRange.levelCount = whole.levelCount - level;
        CHECK(vkCreateImageView(gpu.device, &view_info, NULL, &views[level]));
    }
    VkSamplerCreateInfo sampler_info = {TYPE(SAMPLER_CREATE_INFO), .magFilter = VK_FILTER_NEAREST};
    CHECK(vkCreateSampler(gpu.device, &sampler_info, NULL, &sampler));
}

static void create_set(void) {
    VkDescriptorSetLayoutBinding bindings[BINDINGS];
    VkDescriptorPoolSize sizes[BINDINGS];
    for (uint32_t at = 0; at < BINDINGS; at++) {
        bindings[at] = (VkDescriptorSetLayoutBinding){at, types[at], DESCRIPTORS,
                                                      VK_SHADER_STAGE_COMPUTE_BIT, NULL};
        sizes[at] = (VkDescriptorPoolSize){types[at], DESCRIPTORS};
    }
    VkDescriptorSetLayoutCreateInfo layout = {TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), NULL, 0,
                                              BINDINGS, bindings};
    CHECK(vkCreateDescriptorSetLayout(gpu.device, &layout, NULL, &set_layout));
    VkDescriptorPoolCreateInfo pool = {
        TYPE(DESCRIPTOR_POOL_CREATE_INFO), NULL, 0, 1, BINDINGS, sizes};
    CHECK(vkCreateDescriptorPool(gpu.device, &pool, NULL, &set_pool));
    VkDescriptorSetAllocateInfo info = {TYPE(DESCRIPTOR_SET_ALLOCATE_INFO), NULL, set_pool, 1,
                                        &set_layout};
    CHECK(vkAllocateDescriptorSets(gpu.device, &info, &set));
    VkDescriptorBufferInfo ranges[DESCRIPTORS] = {{data.buffer, 0, VK_WHOLE_SIZE},
                                                  {data.buffer, DATA_BYTES / 4 * 3, VK_WHOLE_SIZE}};
    VkDescriptorImageInfo shown[DESCRIPTORS] = {{sampler, views[0], VK_IMAGE_LAYOUT_GENERAL},
                                                {sampler, views[1], VK_IMAGE_LAYOUT_GENERAL}};
    for (uint32_t at = 0; at < BINDINGS; at++) {
        VkWriteDescriptorSet write = {TYPE(WRITE_DESCRIPTOR_SET),
                                      NULL,
                                      set,
                                      at,
                                      0,
                                      DESCRIPTORS,
                                      types[at],
                                      shown,
                                      ranges,
                                      NULL};
        vkUpdateDescriptorSets(gpu.device, 1, &write, 0, NULL);
    }
}

static void fill_image(VkCommandBuffer commands) {
    VkImageMemoryBarrier prepare = {
        TYPE(IMAGE_MEMORY_BARRIER), .dstAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
        .newLayout = VK_IMAGE_LAYOUT_GENERAL, .image = image, .subresourceRange = whole};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, NULL, 0, NULL, 1, &prepare);
    vkCmdClearColorImage(commands, image, VK_IMAGE_LAYOUT_GENERAL,
                         &(VkClearColorValue){.uint32 = {7}}, 1, &whole);
    barrier(commands);
}

int main(int count, char **arguments) {
    options_init(count, arguments);
    gpu = gpu_create();
    VkBufferUsageFlags usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
    if (number("address", 0))
        usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    data = buffer_create(&gpu, DATA_BYTES, usage);
    memset(data.data, 0, DATA_BYTES);
    create_image();
    create_set();

    VkPipelineLayout layout;
    VkPushConstantRange constants = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof data.address};
    VkPipelineLayoutCreateInfo layout_info = {
        TYPE(PIPELINE_LAYOUT_CREATE_INFO), .setLayoutCount = 1, .pSetLayouts = &set_layout,
        .pushConstantRangeCount = 1, .pPushConstantRanges = &constants};
    CHECK(vkCreatePipelineLayout(gpu.device, &layout_info, NULL, &layout));
    Bytes code = read_file(option("shader", NULL));
    VkShaderModule module = module_create(&gpu, code);
    VkPipeline pipeline = compute_pipeline_create(&gpu, module, layout);

    VkCommandPool pool = pool_create(&gpu);
    VkCommandBuffer commands = commands_begin(&gpu, pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
    fill_image(commands);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, NULL);
    vkCmdPushConstants(commands, layout, constants.stageFlags, 0, constants.size, &data.address);
    vkCmdDispatch(commands, 1, 1, 1);
    barrier(commands);
    submit_and_wait(&gpu, commands);
    if (option("out", NULL))
        write_file(option("out", NULL), data.data, DATA_BYTES);

    vkDestroyCommandPool(gpu.device, pool, NULL);
    vkDestroyPipeline(gpu.device, pipeline, NULL);
    vkDestroyShaderModule(gpu.device, module, NULL);
    vkDestroyPipelineLayout(gpu.device, layout, NULL);
    vkDestroyDescriptorPool(gpu.device, set_pool, NULL);
    vkDestroyDescriptorSetLayout(gpu.device, set_layout, NULL);
    vkDestroySampler(gpu.device, sampler, NULL);
    for (uint32_t level = 0; level < DESCRIPTORS; level++)
        vkDestroyImageView(gpu.device, views[level], NULL);
    vkDestroyImage(gpu.device, image, NULL);
    vkFreeMemory(gpu.device, memory, NULL);
    buffer_destroy(&gpu, &data);
    free(code.data);
    gpu_destroy(&gpu);
    return 0;
}

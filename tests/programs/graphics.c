/* Draws one triangle, or one patch of three points, into a 256x64 image.
 *
 *   vert= tesc= tese= geom= frag= task= mesh=   a file for each stage that is used
 *   entries=1   each entry point is named after its stage
 *   supply=module|library|object   instances=N   out=FILE
 *   red=1   the image has one component   write_mask=N   blend=1   blends by the source's alpha
 *   pass=1   uses a render pass object   constant=N   is every stage's specialisation constant 0
 *   backwards=1   binds the last stage's object first */
#include "harness.h"

#define WIDTH 256
#define HEIGHT 64
#define STAGE_COUNT 7
#define PART(name) VK_GRAPHICS_PIPELINE_LIBRARY_##name##_BIT_EXT

static VkFormat format = VK_FORMAT_R8G8B8A8_UNORM;
static const VkViewport viewport = {0, 0, WIDTH, HEIGHT, 0, 1};
static const VkRect2D area = {{0, 0}, {WIDTH, HEIGHT}};
/* In the order of the pipeline. */
static const struct {
    const char *name;
    VkShaderStageFlagBits bit;
} all_stages[STAGE_COUNT] = {{"task", VK_SHADER_STAGE_TASK_BIT_EXT},
                             {"mesh", VK_SHADER_STAGE_MESH_BIT_EXT},
                             {"vert", VK_SHADER_STAGE_VERTEX_BIT},
                             {"tesc", VK_SHADER_STAGE_TESSELLATION_CONTROL_BIT},
                             {"tese", VK_SHADER_STAGE_TESSELLATION_EVALUATION_BIT},
                             {"geom", VK_SHADER_STAGE_GEOMETRY_BIT},
                             {"frag", VK_SHADER_STAGE_FRAGMENT_BIT}};

static Gpu gpu;
static VkPipelineLayout layout;
static VkPipelineCache cache;
static VkRenderPass pass;
static VkFramebuffer framebuffer;
static VkPipelineShaderStageCreateInfo stages[STAGE_COUNT];
static Bytes codes[STAGE_COUNT];
static uint32_t stage_count;
static VkPipeline pipeline, libraries[4];
static VkShaderEXT objects[STAGE_COUNT];

static VkPrimitiveTopology topology(void) {
    return option("tesc", NULL) ? VK_PRIMITIVE_TOPOLOGY_PATCH_LIST
                                : VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST;
}

static VkPipeline create_pipeline(const void *chain, VkPipelineCreateFlags flags, uint32_t count,
                                  const VkPipelineShaderStageCreateInfo *used) {
    VkPipelineRenderingCreateInfo targets = {TYPE(PIPELINE_RENDERING_CREATE_INFO), chain,
                                             .colorAttachmentCount = 1,
                                             .pColorAttachmentFormats = &format};
    VkPipelineColorBlendAttachmentState blend = {.blendEnable = number("blend", 0),
                                                 .srcColorBlendFactor = VK_BLEND_FACTOR_SRC_ALPHA,
                                                 .colorWriteMask = number("write_mask", 0xf)};
    VkGraphicsPipelineCreateInfo info = {
        TYPE(GRAPHICS_PIPELINE_CREATE_INFO),
        pass ? chain : &targets,
        flags,
        count,
        used,
        &(VkPipelineVertexInputStateCreateInfo){.sType =
                                                    TYPE(PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO)},
        &(VkPipelineInputAssemblyStateCreateInfo){TYPE(PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO),
                                                  .topology = topology()},
        &(VkPipelineTessellationStateCreateInfo){TYPE(PIPELINE_TESSELLATION_STATE_CREATE_INFO),
                                                 .patchControlPoints = 3},
        &(VkPipelineViewportStateCreateInfo){TYPE(PIPELINE_VIEWPORT_STATE_CREATE_INFO), NULL, 0, 1,
                                             &viewport, 1, &area},
        &(VkPipelineRasterizationStateCreateInfo){TYPE(PIPELINE_RASTERIZATION_STATE_CREATE_INFO),
                                                  .lineWidth = 1},
        &(VkPipelineMultisampleStateCreateInfo){TYPE(PIPELINE_MULTISAMPLE_STATE_CREATE_INFO),
                                                .rasterizationSamples = 1},
        &(VkPipelineDepthStencilStateCreateInfo){
            .sType = TYPE(PIPELINE_DEPTH_STENCIL_STATE_CREATE_INFO)},
        &(VkPipelineColorBlendStateCreateInfo){TYPE(PIPELINE_COLOR_BLEND_STATE_CREATE_INFO),
                                               .attachmentCount = 1, .pAttachments = &blend},
        .layout = layout,
        .renderPass = pass};
    VkPipeline made;
    CHECK(vkCreateGraphicsPipelines(gpu.device, cache, 1, &info, NULL, &made));
    return made;
}

static void link_libraries(void) {
    const VkGraphicsPipelineLibraryFlagsEXT parts[] = {
        PART(VERTEX_INPUT_INTERFACE), PART(PRE_RASTERIZATION_SHADERS), PART(FRAGMENT_SHADER),
        PART(FRAGMENT_OUTPUT_INTERFACE)};
    const uint32_t counts[] = {0, stage_count - 1, 1, 0}, firsts[] = {0, 0, stage_count - 1, 0};
    for (int index = 0; index < 4; index++) {
        VkGraphicsPipelineLibraryCreateInfoEXT part = {
            TYPE(GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO_EXT), NULL, parts[index]};
        libraries[index] = create_pipeline(&part, VK_PIPELINE_CREATE_LIBRARY_BIT_KHR, counts[index],
                                           counts[index] ? stages + firsts[index] : NULL);
    }
    VkPipelineLibraryCreateInfoKHR links = {TYPE(PIPELINE_LIBRARY_CREATE_INFO_KHR), NULL, 4,
                                            libraries};
    VkGraphicsPipelineCreateInfo info = {TYPE(GRAPHICS_PIPELINE_CREATE_INFO), &links,
                                         .layout = layout};
    CHECK(vkCreateGraphicsPipelines(gpu.device, cache, 1, &info, NULL, &pipeline));
}

static void create_objects(void) {
    VkShaderCreateInfoEXT infos[STAGE_COUNT];
    for (uint32_t index = 0; index < stage_count; index++)
        infos[index] = (VkShaderCreateInfoEXT){
            TYPE(SHADER_CREATE_INFO_EXT),
            .flags = VK_SHADER_CREATE_LINK_STAGE_BIT_EXT,
            .stage = stages[index].stage,
            .nextStage = index + 1 < stage_count ? stages[index + 1].stage : 0,
            .codeType = VK_SHADER_CODE_TYPE_SPIRV_EXT,
            .codeSize = codes[index].size,
            .pCode = codes[index].data,
            .pName = stages[index].pName};
    CHECK(VK(CreateShadersEXT)(gpu.device, stage_count, infos, NULL, objects));
}

static void bind_objects(VkCommandBuffer commands) {
    for (int index = 2; index < STAGE_COUNT; index++)
        VK(CmdBindShadersEXT)(commands, 1, &all_stages[index].bit, NULL);
    for (uint32_t step = 0; step < stage_count; step++) {
        uint32_t index = number("backwards", 0) ? stage_count - 1 - step : step;
        VK(CmdBindShadersEXT)(commands, 1, &stages[index].stage, &objects[index]);
    }
    vkCmdSetViewportWithCount(commands, 1, &viewport);
    vkCmdSetScissorWithCount(commands, 1, &area);
    vkCmdSetRasterizerDiscardEnable(commands, false);
    vkCmdSetPrimitiveTopology(commands, topology());
    vkCmdSetPrimitiveRestartEnable(commands, false);
    vkCmdSetCullMode(commands, VK_CULL_MODE_NONE);
    vkCmdSetFrontFace(commands, VK_FRONT_FACE_CLOCKWISE);
    vkCmdSetDepthTestEnable(commands, false);
    vkCmdSetDepthWriteEnable(commands, false);
    vkCmdSetDepthBiasEnable(commands, false);
    vkCmdSetDepthBoundsTestEnable(commands, false);
    vkCmdSetStencilTestEnable(commands, false);
    VK(CmdSetVertexInputEXT)(commands, 0, NULL, 0, NULL);
    VK(CmdSetPatchControlPointsEXT)(commands, 3);
    VK(CmdSetTessellationDomainOriginEXT)(commands, VK_TESSELLATION_DOMAIN_ORIGIN_UPPER_LEFT);
    VK(CmdSetPolygonModeEXT)(commands, VK_POLYGON_MODE_FILL);
    VK(CmdSetRasterizationSamplesEXT)(commands, 1);
    VK(CmdSetSampleMaskEXT)(commands, 1, &(VkSampleMask){1});
    VK(CmdSetAlphaToCoverageEnableEXT)(commands, false);
    VK(CmdSetAlphaToOneEnableEXT)(commands, false);
    VK(CmdSetDepthClampEnableEXT)(commands, false);
    VK(CmdSetLogicOpEnableEXT)(commands, false);
    VK(CmdSetColorBlendEnableEXT)(commands, 0, 1, &(VkBool32){false});
    VK(CmdSetColorWriteMaskEXT)(commands, 0, 1, &(VkColorComponentFlags){0xf});
}

static void create_pass(void) {
    VkAttachmentDescription attachment = {.format = format,
                                          .samples = 1,
                                          .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR,
                                          .initialLayout = VK_IMAGE_LAYOUT_GENERAL,
                                          .finalLayout = VK_IMAGE_LAYOUT_GENERAL};
    VkAttachmentReference colour = {0, VK_IMAGE_LAYOUT_GENERAL};
    VkSubpassDescription subpass = {.colorAttachmentCount = 1, .pColorAttachments = &colour};
    VkRenderPassCreateInfo info = {TYPE(RENDER_PASS_CREATE_INFO), .attachmentCount = 1,
                                   .pAttachments = &attachment, .subpassCount = 1,
                                   .pSubpasses = &subpass};
    CHECK(vkCreateRenderPass(gpu.device, &info, NULL, &pass));
}

static void begin_pass(VkCommandBuffer commands, VkImageView view) {
    VkFramebufferCreateInfo info = {
        TYPE(FRAMEBUFFER_CREATE_INFO), NULL, 0, pass, 1, &view, WIDTH, HEIGHT, 1};
    CHECK(vkCreateFramebuffer(gpu.device, &info, NULL, &framebuffer));
    VkRenderPassBeginInfo begin = {TYPE(RENDER_PASS_BEGIN_INFO), NULL, pass, framebuffer, area, 1,
                                   &(VkClearValue){{{0}}}};
    vkCmdBeginRenderPass(commands, &begin, VK_SUBPASS_CONTENTS_INLINE);
}

static void draw(VkCommandBuffer commands, VkImageView view) {
    VkRenderingAttachmentInfo target = {TYPE(RENDERING_ATTACHMENT_INFO), .imageView = view,
                                        .imageLayout = VK_IMAGE_LAYOUT_GENERAL,
                                        .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR};
    VkRenderingInfo rendering = {TYPE(RENDERING_INFO), .renderArea = area, .layerCount = 1,
                                 .colorAttachmentCount = 1, .pColorAttachments = &target};
    if (pass)
        begin_pass(commands, view);
    else
        vkCmdBeginRendering(commands, &rendering);
    if (pipeline)
        vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
    else
        bind_objects(commands);
    if (option("mesh", NULL))
        VK(CmdDrawMeshTasksEXT)(commands, 2, 1, 1);
    else
        vkCmdDraw(commands, 3, number("instances", 1), 0, 0);
    if (pass)
        vkCmdEndRenderPass(commands);
    else
        vkCmdEndRendering(commands);
}

static void render(void) {
    VkImageCreateInfo info = {TYPE(IMAGE_CREATE_INFO),
                              NULL,
                              0,
                              VK_IMAGE_TYPE_2D,
                              format,
                              {WIDTH, HEIGHT, 1},
                              1,
                              1,
                              1,
                              .usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT |
                                       VK_IMAGE_USAGE_TRANSFER_SRC_BIT};
    VkImage image;
    VkImageView view;
    VkMemoryRequirements needs;
    CHECK(vkCreateImage(gpu.device, &info, NULL, &image));
    set_name(&gpu, VK_OBJECT_TYPE_IMAGE, image, "target");
    vkGetImageMemoryRequirements(gpu.device, image, &needs);
    VkDeviceMemory memory = allocate(&gpu, needs, false);
    CHECK(vkBindImageMemory(gpu.device, image, memory, 0));
    VkImageSubresourceRange whole = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};
    VkImageViewCreateInfo view_info = {
        TYPE(IMAGE_VIEW_CREATE_INFO), NULL, 0, image, VK_IMAGE_VIEW_TYPE_2D, format,
        .subresourceRange = whole};
    CHECK(vkCreateImageView(gpu.device, &view_info, NULL, &view));
    Buffer pixels = buffer_create(&gpu, WIDTH * HEIGHT * 4, VK_BUFFER_USAGE_TRANSFER_DST_BIT);

    VkCommandPool pool = pool_create(&gpu);
    VkCommandBuffer commands = commands_begin(&gpu, pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
    VkImageMemoryBarrier prepare = {
        TYPE(IMAGE_MEMORY_BARRIER), .dstAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
        .newLayout = VK_IMAGE_LAYOUT_GENERAL, .image = image, .subresourceRange = whole};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT,
                         VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, NULL, 0, NULL, 1, &prepare);
    draw(commands, view);
    barrier(commands);
    VkBufferImageCopy region = {.imageSubresource = {whole.aspectMask, 0, 0, 1},
                                .imageExtent = info.extent};
    vkCmdCopyImageToBuffer(commands, image, VK_IMAGE_LAYOUT_GENERAL, pixels.buffer, 1, &region);
    submit_and_wait(&gpu, commands);
    if (option("out", NULL))
        write_file(option("out", NULL), pixels.data, WIDTH * HEIGHT * 4);

    vkDestroyCommandPool(gpu.device, pool, NULL);
    buffer_destroy(&gpu, &pixels);
    vkDestroyFramebuffer(gpu.device, framebuffer, NULL);
    vkDestroyImageView(gpu.device, view, NULL);
    vkDestroyImage(gpu.device, image, NULL);
    vkFreeMemory(gpu.device, memory, NULL);
}

int main(int count, char **arguments) {
    options_init(count, arguments);
    gpu = gpu_create();
    if (number("red", 0))
        format = VK_FORMAT_R8_UNORM;
    if (number("pass", 0))
        create_pass();
    VkPipelineLayoutCreateInfo no_bindings = {.sType = TYPE(PIPELINE_LAYOUT_CREATE_INFO)};
    VkPipelineCacheCreateInfo empty = {.sType = TYPE(PIPELINE_CACHE_CREATE_INFO)};
    CHECK(vkCreatePipelineLayout(gpu.device, &no_bindings, NULL, &layout));
    CHECK(vkCreatePipelineCache(gpu.device, &empty, NULL, &cache));
    uint32_t constant = number("constant", 0);
    VkSpecializationMapEntry entry = {0, 0, sizeof constant};
    VkSpecializationInfo constants = {1, &entry, sizeof constant, &constant};
    for (int index = 0; index < STAGE_COUNT; index++) {
        const char *name = all_stages[index].name;
        if (!option(name, NULL))
            continue;
        codes[stage_count] = read_file(option(name, NULL));
        stages[stage_count] = (VkPipelineShaderStageCreateInfo){
            TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = all_stages[index].bit,
            .module = module_create(&gpu, codes[stage_count]),
            .pName = number("entries", 0) ? name : "main",
            .pSpecializationInfo = constant ? &constants : NULL};
        stage_count++;
    }
    if (option_is("supply", "object"))
        create_objects();
    else if (option_is("supply", "library"))
        link_libraries();
    else
        pipeline = create_pipeline(NULL, 0, stage_count, stages);
    render();
    for (uint32_t index = 0; index < stage_count; index++) {
        vkDestroyShaderModule(gpu.device, stages[index].module, NULL);
        if (objects[index])
            VK(DestroyShaderEXT)(gpu.device, objects[index], NULL);
    }
    vkDestroyPipeline(gpu.device, pipeline, NULL);
    for (int index = 0; index < 4; index++)
        vkDestroyPipeline(gpu.device, libraries[index], NULL);
    vkDestroyRenderPass(gpu.device, pass, NULL);
    vkDestroyPipelineCache(gpu.device, cache, NULL);
    vkDestroyPipelineLayout(gpu.device, layout, NULL);
    gpu_destroy(&gpu);
    return 0;
}

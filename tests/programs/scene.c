/* Records what `do` spells, and submits it `submits` times. Each launch's push constant is its
 * place among those recorded, from 1.
 *
 *   a b   a draw with the pipeline of a=FILE or b=FILE, which are vertex shaders
 *   m i   a multi-draw, and an indirect draw, with a       c   a dispatch of c=FILE
 *   ( )   dynamic rendering; { suspends it, ~ resumes it, < holds secondaries
 *   [ ]   a render pass object, with passes=1; | holds secondaries      views=N   multiview
 *   s e   a secondary command buffer; E executes it once more, with again=1
 *   /     the next command buffer of the batch
 *   A-D   begins a debug label of that name          .   ends one
 *   t     a timestamp of the program's own, which it checks afterwards
 *   simultaneous=1 marks the primaries so, and waits only after the last submit
 *   stuck=1 makes the batches wait for an event that is never set
 *   lazy=1 makes each pipeline only when its first launch is recorded
 *   derived=1 makes b a derivative of a
 *   names=1 calls the pipelines first, second and third; late=1 does so after recording */
#include "harness.h"

#define MOST 64

static const VkRect2D area = {{0, 0}, {4, 4}};
static const VkPushConstantRange constants = {VK_SHADER_STAGE_ALL, 0, 4};

static Gpu gpu;
static VkPipelineLayout layout;
static VkPipeline pipelines[3];
static VkRenderPass pass;
static VkFramebuffer framebuffer;
static VkQueryPool queries;
static VkCommandPool pool;
static Buffer indirect;
static VkCommandBuffer commands, secondary, primaries[MOST];
static uint32_t primary_count, query_count, launches, view_mask;
static bool in_pass;

static void create_pass(void) {
    VkRenderPassMultiviewCreateInfo views = {TYPE(RENDER_PASS_MULTIVIEW_CREATE_INFO),
                                             .subpassCount = 1, .pViewMasks = &view_mask};
    VkRenderPassCreateInfo info = {TYPE(RENDER_PASS_CREATE_INFO), &views, .subpassCount = 1,
                                   .pSubpasses = &(VkSubpassDescription){0}};
    CHECK(vkCreateRenderPass(gpu.device, &info, NULL, &pass));
    VkFramebufferCreateInfo target = {TYPE(FRAMEBUFFER_CREATE_INFO), .renderPass = pass, .width = 4,
                                      .height = 4, .layers = 1};
    CHECK(vkCreateFramebuffer(gpu.device, &target, NULL, &framebuffer));
}

static VkPipeline create_pipeline(const char *name, VkShaderStageFlagBits bit) {
    if (!option(name, NULL))
        return VK_NULL_HANDLE;
    VkPipelineShaderStageCreateInfo stage = {
        TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = bit,
        .module = module_create(&gpu, read_file(option(name, NULL))), .pName = "main"};
    VkComputePipelineCreateInfo compute = {TYPE(COMPUTE_PIPELINE_CREATE_INFO), .stage = stage,
                                           .layout = layout};
    VkPipelineRenderingCreateInfo targets = {TYPE(PIPELINE_RENDERING_CREATE_INFO),
                                             .viewMask = view_mask};
    VkGraphicsPipelineCreateInfo graphics = {
        TYPE(GRAPHICS_PIPELINE_CREATE_INFO), pass ? NULL : &targets, .stageCount = 1,
        .pStages = &stage,
        .pVertexInputState =
            &(VkPipelineVertexInputStateCreateInfo){
                .sType = TYPE(PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO)},
        .pInputAssemblyState =
            &(VkPipelineInputAssemblyStateCreateInfo){
                TYPE(PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO),
                .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST},
        .pViewportState =
            &(VkPipelineViewportStateCreateInfo){TYPE(PIPELINE_VIEWPORT_STATE_CREATE_INFO),
                                                 .viewportCount = 1,
                                                 .pViewports = &(VkViewport){0, 0, 4, 4, 0, 1},
                                                 .scissorCount = 1, .pScissors = &area},
        /* The validation layer overlooks the view mask of a pipeline that discards everything. */
        .pRasterizationState =
            &(VkPipelineRasterizationStateCreateInfo){
                TYPE(PIPELINE_RASTERIZATION_STATE_CREATE_INFO),
                .rasterizerDiscardEnable = !view_mask, .lineWidth = 1},
        .pMultisampleState =
            &(VkPipelineMultisampleStateCreateInfo){TYPE(PIPELINE_MULTISAMPLE_STATE_CREATE_INFO),
                                                    .rasterizationSamples = 1},
        .layout = layout, .renderPass = pass};
    if (number("derived", 0)) {
        graphics.flags = pipelines[0] ? VK_PIPELINE_CREATE_DERIVATIVE_BIT
                                      : VK_PIPELINE_CREATE_ALLOW_DERIVATIVES_BIT;
        graphics.basePipelineHandle = pipelines[0];
        graphics.basePipelineIndex = -1;
    }
    VkPipeline made;
    if (bit == VK_SHADER_STAGE_COMPUTE_BIT)
        CHECK(vkCreateComputePipelines(gpu.device, VK_NULL_HANDLE, 1, &compute, NULL, &made));
    else
        CHECK(vkCreateGraphicsPipelines(gpu.device, VK_NULL_HANDLE, 1, &graphics, NULL, &made));
    vkDestroyShaderModule(gpu.device, stage.module, NULL);
    return made;
}

static void name_pipelines(void) {
    const char *names[] = {"first", "second", "third"};
    for (int index = 0; index < 3; index++)
        if (pipelines[index])
            set_name(&gpu, VK_OBJECT_TYPE_PIPELINE, pipelines[index], names[index]);
}

static void provide_pipeline(int index) {
    const char *names[] = {"a", "b", "c"};
    if (!pipelines[index])
        pipelines[index] = create_pipeline(names[index], index == 2 ? VK_SHADER_STAGE_COMPUTE_BIT
                                                                    : VK_SHADER_STAGE_VERTEX_BIT);
}

static void launch(char letter) {
    provide_pipeline(letter == 'c' ? 2 : letter == 'b');
    launches++;
    vkCmdPushConstants(commands, layout, constants.stageFlags, 0, 4, &launches);
    if (letter == 'c') {
        vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipelines[2]);
        vkCmdDispatch(commands, 1, 1, 1);
        return;
    }
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipelines[letter == 'b']);
    if (letter == 'm')
        VK(CmdDrawMultiEXT)(commands, 2, (VkMultiDrawInfoEXT[]){{0, 3}, {3, 6}}, 1, 0,
                            sizeof(VkMultiDrawInfoEXT));
    else if (letter == 'i')
        vkCmdDrawIndirect(commands, indirect.buffer, 0, 1, 0);
    else
        vkCmdDraw(commands, 3, 1, 0, 0);
}

static void begin_rendering(VkRenderingFlags flags) {
    VkRenderingInfo info = {TYPE(RENDERING_INFO), NULL, flags, area, 1, .viewMask = view_mask};
    vkCmdBeginRendering(commands, &info);
    in_pass = true;
}

static void begin_secondary(void) {
    VkCommandBufferAllocateInfo allocation = {TYPE(COMMAND_BUFFER_ALLOCATE_INFO), NULL, pool,
                                              VK_COMMAND_BUFFER_LEVEL_SECONDARY, 1};
    CHECK(vkAllocateCommandBuffers(gpu.device, &allocation, &secondary));
    VkCommandBufferInheritanceRenderingInfo rendering = {
        TYPE(COMMAND_BUFFER_INHERITANCE_RENDERING_INFO), .viewMask = view_mask,
        .rasterizationSamples = 1};
    VkCommandBufferInheritanceInfo inherited = {TYPE(COMMAND_BUFFER_INHERITANCE_INFO),
                                                .pNext = in_pass && !pass ? &rendering : NULL,
                                                .renderPass = in_pass ? pass : VK_NULL_HANDLE};
    VkCommandBufferBeginInfo info = {TYPE(COMMAND_BUFFER_BEGIN_INFO), NULL,
                                     in_pass * VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT |
                                         number("again", 0) *
                                             VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT,
                                     &inherited};
    CHECK(vkBeginCommandBuffer(commands = secondary, &info));
}

static void begin_primary(void) {
    VkCommandBufferAllocateInfo allocation = {TYPE(COMMAND_BUFFER_ALLOCATE_INFO), NULL, pool,
                                              VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    CHECK(vkAllocateCommandBuffers(gpu.device, &allocation, &commands));
    VkCommandBufferBeginInfo info = {TYPE(COMMAND_BUFFER_BEGIN_INFO),
                                     .flags = number("simultaneous", 0) *
                                              VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT};
    CHECK(vkBeginCommandBuffer(primaries[primary_count++] = commands, &info));
}

static void step(char letter) {
    VkRenderPassBeginInfo begin = {TYPE(RENDER_PASS_BEGIN_INFO), NULL, pass, framebuffer,
                                   .renderArea = area};
    switch (letter) {
    case '(':
        return begin_rendering(0);
    case '{':
        return begin_rendering(VK_RENDERING_SUSPENDING_BIT);
    case '~':
        return begin_rendering(VK_RENDERING_RESUMING_BIT);
    case '<':
        return begin_rendering(VK_RENDERING_CONTENTS_SECONDARY_COMMAND_BUFFERS_BIT);
    case ')':
        in_pass = false;
        return vkCmdEndRendering(commands);
    case '[':
        return vkCmdBeginRenderPass(commands, &begin, VK_SUBPASS_CONTENTS_INLINE);
    case '|':
        in_pass = true;
        return vkCmdBeginRenderPass(commands, &begin,
                                    VK_SUBPASS_CONTENTS_SECONDARY_COMMAND_BUFFERS);
    case ']':
        in_pass = false;
        return vkCmdEndRenderPass(commands);
    case 's':
        return begin_secondary();
    case 'e':
        CHECK(vkEndCommandBuffer(secondary));
        commands = primaries[primary_count - 1];
        return vkCmdExecuteCommands(commands, 1, &secondary);
    case 'E':
        return vkCmdExecuteCommands(commands, 1, &secondary);
    case '/':
        CHECK(vkEndCommandBuffer(commands));
        return begin_primary();
    case 'A' ... 'D':
        return VK(CmdBeginDebugUtilsLabelEXT)(
            commands, &(VkDebugUtilsLabelEXT){TYPE(DEBUG_UTILS_LABEL_EXT),
                                              .pLabelName = (char[]){letter, 0}});
    case '.':
        return VK(CmdEndDebugUtilsLabelEXT)(commands);
    case 't':
        vkCmdResetQueryPool(commands, queries, query_count, 1);
        return vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries,
                                   query_count++);
    default:
        return launch(letter);
    }
}

static void wait_for_ever(void) {
    VkEvent event;
    CHECK(vkCreateEvent(gpu.device, &(VkEventCreateInfo){.sType = TYPE(EVENT_CREATE_INFO)}, NULL,
                        &event));
    vkCmdWaitEvents(commands, 1, &event, VK_PIPELINE_STAGE_HOST_BIT,
                    VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, NULL, 0, NULL, 0, NULL);
}

static void show_own_times(void) {
    uint64_t ticks[MOST];
    if (!query_count)
        return;
    CHECK(vkGetQueryPoolResults(gpu.device, queries, 0, query_count, sizeof ticks, ticks,
                                sizeof *ticks, VK_QUERY_RESULT_64_BIT));
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(gpu.physical, &properties);
    fprintf(stderr, "own nanoseconds %.0f\n",
            (ticks[query_count - 1] - ticks[0]) * (double)properties.limits.timestampPeriod);
}

int main(int count, char **arguments) {
    options_init(count, arguments);
    gpu = gpu_create();
    view_mask = (1u << number("views", 0)) - 1;
    VkPipelineLayoutCreateInfo info = {TYPE(PIPELINE_LAYOUT_CREATE_INFO),
                                       .pushConstantRangeCount = 1,
                                       .pPushConstantRanges = &constants};
    CHECK(vkCreatePipelineLayout(gpu.device, &info, NULL, &layout));
    VkQueryPoolCreateInfo times = {TYPE(QUERY_POOL_CREATE_INFO),
                                   .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = MOST};
    CHECK(vkCreateQueryPool(gpu.device, &times, NULL, &queries));
    if (number("passes", 0))
        create_pass();
    for (int index = 0; index < 3 && !number("lazy", 0); index++)
        provide_pipeline(index);
    if (number("names", 0))
        name_pipelines();
    indirect = buffer_create(&gpu, 16, VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT);
    *(VkDrawIndirectCommand *)indirect.data = (VkDrawIndirectCommand){3, 1, 0, 0};
    pool = pool_create(&gpu);
    begin_primary();
    if (number("stuck", 0))
        wait_for_ever();
    for (const char *letter = option("do", ""); *letter; letter++)
        step(*letter);
    CHECK(vkEndCommandBuffer(commands));
    if (number("late", 0))
        name_pipelines();
    VkSubmitInfo batch = {TYPE(SUBMIT_INFO), .commandBufferCount = primary_count,
                          .pCommandBuffers = primaries};
    for (long index = 0; index < number("submits", 1); index++) {
        CHECK(vkQueueSubmit(gpu.queue, 1, &batch, VK_NULL_HANDLE));
        if (!number("simultaneous", 0))
            CHECK(vkQueueWaitIdle(gpu.queue));
    }
    CHECK(vkQueueWaitIdle(gpu.queue));
    show_own_times();

    vkDestroyCommandPool(gpu.device, pool, NULL);
    buffer_destroy(&gpu, &indirect);
    for (int index = 0; index < 3; index++)
        vkDestroyPipeline(gpu.device, pipelines[index], NULL);
    vkDestroyFramebuffer(gpu.device, framebuffer, NULL);
    vkDestroyRenderPass(gpu.device, pass, NULL);
    vkDestroyQueryPool(gpu.device, queries, NULL);
    vkDestroyPipelineLayout(gpu.device, layout, NULL);
    gpu_destroy(&gpu);
    return 0;
}

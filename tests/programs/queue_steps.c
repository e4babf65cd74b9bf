/* Takes `steps=`, one for each letter, on two queues. Give it family=1 for the second, and
 * also queues=2 for both to be of that family.
 * `shader=` and `second=` are as for compute.c, but may use only the push constants.
 *
 *   a, b   submits a dispatch of x= groups to the first or the second queue, and does not wait
 *   e      submits a render pass with no draw to the second queue
 *   g      makes the next such submit wait for the gate
 *   h      holds the first queue at the gate, with a batch that has no commands
 *   o      opens the gate
 *   n      makes a buffer of 64 bytes, whose address later dispatches get
 *   m      makes another, and writes its address at the start of that buffer
 *   d      destroys those buffers
 *   p      makes the pipeline of `second`, which later dispatches use
 *   w      waits until the device is idle
 *   l      destroys the pipelines' layout, and goes on with one like it
 *   k      is killed
 *
 * how=submit2 uses vkQueueSubmit2, with no gate, and how=group gives each batch its device masks.
 * A library of it has `take_steps`, which keeps its device from one call to the next. */
#include <signal.h>

#include "harness.h"

static Gpu queues[2];
static VkCommandPool pools[2];
static VkPipelineLayout layout;
static VkPipeline pipelines[2], pipeline;
static VkSemaphore gate;
static Buffer buffer, linked;
static uint32_t submits;
static bool is_gated;

static VkPipeline create_pipeline(const char *path) {
    Bytes code = read_file(path);
    VkShaderModule module = module_create(queues, code);
    VkPipeline made = compute_pipeline_create(queues, module, layout);
    vkDestroyShaderModule(queues->device, module, NULL);
    free(code.data);
    return made;
}

static void create_layout(void) {
    VkPushConstantRange constants = {VK_SHADER_STAGE_COMPUTE_BIT, 0, 16};
    VkPipelineLayoutCreateInfo info = {TYPE(PIPELINE_LAYOUT_CREATE_INFO),
                                       .pushConstantRangeCount = 1,
                                       .pPushConstantRanges = &constants};
    VkPipelineLayout old = layout;
    CHECK(vkCreatePipelineLayout(queues->device, &info, NULL, &layout));
    vkDestroyPipelineLayout(queues->device, old, NULL);
}

static void set_up(void) {
    queues[0] = queues[1] = gpu_create();
    VkDevice device = queues->device;
    uint32_t place = number("queues", 1) - 1;
    queues[0].family = place ? queues[1].family : 0;
    vkGetDeviceQueue(device, queues[0].family, place, &queues[0].queue);
    for (int index = 0; index < 2; index++)
        pools[index] = pool_create(&queues[index]);
    create_layout();
    VkSemaphoreTypeCreateInfo type = {TYPE(SEMAPHORE_TYPE_CREATE_INFO),
                                      .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    VkSemaphoreCreateInfo timeline = {TYPE(SEMAPHORE_CREATE_INFO), &type, 0};
    CHECK(vkCreateSemaphore(device, &timeline, NULL, &gate));
    pipeline = pipelines[0] = create_pipeline(option("shader", NULL));
}

static void submit_by_submit2(VkQueue queue, VkCommandBuffer commands) {
    VkCommandBufferSubmitInfo info = {TYPE(COMMAND_BUFFER_SUBMIT_INFO), .commandBuffer = commands};
    VkSubmitInfo2 batch = {TYPE(SUBMIT_INFO_2), .commandBufferInfoCount = 1,
                           .pCommandBufferInfos = &info};
    CHECK(VK(QueueSubmit2)(queue, 1, &batch, VK_NULL_HANDLE));
}

static void submit_batch(VkQueue queue, VkCommandBuffer commands, bool waits) {
    VkDeviceGroupSubmitInfo group = {TYPE(DEVICE_GROUP_SUBMIT_INFO), .commandBufferCount = 1,
                                     .pCommandBufferDeviceMasks = &(uint32_t){1}};
    VkTimelineSemaphoreSubmitInfo values = {
        TYPE(TIMELINE_SEMAPHORE_SUBMIT_INFO), option_is("how", "group") ? &group : NULL,
        .waitSemaphoreValueCount = waits, .pWaitSemaphoreValues = &(uint64_t){1}};
    VkPipelineStageFlags stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    VkSubmitInfo batch = {TYPE(SUBMIT_INFO),
                          &values,
                          waits,
                          &gate,
                          &stages,
                          .commandBufferCount = commands != NULL,
                          .pCommandBuffers = &commands};
    CHECK(vkQueueSubmit(queue, 1, &batch, VK_NULL_HANDLE));
}

static void dispatch(int index) {
    VkCommandBuffer commands =
        commands_begin(queues, pools[index], VK_COMMAND_BUFFER_LEVEL_PRIMARY);
    uint32_t values[] = {0, submits++, buffer.address, buffer.address >> 32};
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof values, values);
    vkCmdDispatch(commands, number("x", 1), 1, 1);
    CHECK(vkEndCommandBuffer(commands));
    if (option_is("how", "submit2"))
        submit_by_submit2(queues[index].queue, commands);
    else
        submit_batch(queues[index].queue, commands, is_gated);
    is_gated = false;
}

static void submit_empty_pass(void) {
    VkCommandBuffer commands = commands_begin(queues, pools[1], VK_COMMAND_BUFFER_LEVEL_PRIMARY);
    VkRenderingInfo pass = {TYPE(RENDERING_INFO), .renderArea.extent = {1, 1}, .layerCount = 1};
    VK(CmdBeginRendering)(commands, &pass);
    VK(CmdEndRendering)(commands);
    CHECK(vkEndCommandBuffer(commands));
    submit_batch(queues[1].queue, commands, false);
}

static void link_buffer(void) {
    linked = buffer_create(queues, 64, VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT);
    memcpy(buffer.data, &linked.address, sizeof linked.address);
}

static void destroy_buffers(void) {
    buffer_destroy(queues, &buffer);
    if (linked.address)
        buffer_destroy(queues, &linked);
    linked = (Buffer){0};
}

static void take_step(char step) {
    VkSemaphoreSignalInfo open = {TYPE(SEMAPHORE_SIGNAL_INFO), NULL, gate, 1};
    if (step == 'a' || step == 'b')
        dispatch(step - 'a');
    else if (step == 'e')
        submit_empty_pass();
    else if (step == 'g')
        is_gated = true;
    else if (step == 'h')
        submit_batch(queues[0].queue, NULL, true);
    else if (step == 'o')
        CHECK(vkSignalSemaphore(queues->device, &open));
    else if (step == 'n')
        buffer = buffer_create(queues, 64, VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT);
    else if (step == 'm')
        link_buffer();
    else if (step == 'd')
        destroy_buffers();
    else if (step == 'p')
        pipeline = pipelines[1] = create_pipeline(option("second", NULL));
    else if (step == 'w')
        CHECK(vkDeviceWaitIdle(queues->device));
    else if (step == 'l')
        create_layout();
    else if (step == 'k')
        raise(SIGKILL);
}

void take_steps(char **arguments) {
    options_init(0, arguments);
    if (!pipeline)
        set_up();
    for (const char *step = option("steps", ""); *step; step++)
        take_step(*step);
}

int main(int count, char **arguments) {
    (void)count;
    take_steps(arguments);
    VkDevice device = queues->device;
    for (int index = 0; index < 2; index++) {
        vkDestroyCommandPool(device, pools[index], NULL);
        vkDestroyPipeline(device, pipelines[index], NULL);
    }
    vkDestroySemaphore(device, gate, NULL);
    vkDestroyPipelineLayout(device, layout, NULL);
    gpu_destroy(queues);
}

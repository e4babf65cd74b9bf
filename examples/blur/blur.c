/* Blurs 256 samples with a compute shader. It is a plain Vulkan program that knows nothing of
 * gpusonde. Usage: blur blur.spv */
#include <stdio.h>
#include <stdlib.h>
#include <vulkan/vulkan.h>

#define SAMPLES 256
#define TYPE(name) VK_STRUCTURE_TYPE_##name
#define CHECK(call) check((call), #call)

static VkPhysicalDevice physical;
static VkDevice device;
static uint32_t family;

static void check(VkResult result, const char *call) {
    if (result < 0) {
        fprintf(stderr, "blur: %s returned %d\n", call, result);
        exit(1);
    }
}

static VkInstance create_device(void) {
    VkApplicationInfo application = {TYPE(APPLICATION_INFO), .pApplicationName = "blur",
                                     .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo info = {TYPE(INSTANCE_CREATE_INFO), .pApplicationInfo = &application};
    VkInstance instance;
    CHECK(vkCreateInstance(&info, NULL, &instance));
    CHECK(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical));
    CHECK(physical ? VK_SUCCESS : VK_ERROR_INCOMPATIBLE_DRIVER);
    VkQueueFamilyProperties families[16];
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &(uint32_t){16}, families);
    while (!(families[family].queueFlags & VK_QUEUE_COMPUTE_BIT))
        family++;
    VkDeviceQueueCreateInfo queue = {
        TYPE(DEVICE_QUEUE_CREATE_INFO), NULL, 0, family, 1, &(float){1}};
    VkDeviceCreateInfo device_info = {TYPE(DEVICE_CREATE_INFO), .queueCreateInfoCount = 1,
                                      .pQueueCreateInfos = &queue};
    CHECK(vkCreateDevice(physical, &device_info, NULL, &device));
    return instance;
}

static float *create_buffer(VkBuffer *buffer, VkDeviceMemory *memory) {
    VkBufferCreateInfo info = {TYPE(BUFFER_CREATE_INFO), .size = 2 * SAMPLES * sizeof(float),
                               .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
    VkMemoryRequirements needs;
    VkPhysicalDeviceMemoryProperties offered;
    CHECK(vkCreateBuffer(device, &info, NULL, buffer));
    vkGetBufferMemoryRequirements(device, *buffer, &needs);
    vkGetPhysicalDeviceMemoryProperties(physical, &offered);
    uint32_t type = 0;
    while (!(needs.memoryTypeBits >> type & 1) ||
           !(offered.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
        type++;
    VkMemoryAllocateInfo request = {TYPE(MEMORY_ALLOCATE_INFO), NULL, needs.size, type};
    void *data;
    CHECK(vkAllocateMemory(device, &request, NULL, memory));
    CHECK(vkBindBufferMemory(device, *buffer, *memory, 0));
    CHECK(vkMapMemory(device, *memory, 0, VK_WHOLE_SIZE, 0, &data));
    return data;
}

static VkPipeline create_pipeline(const char *path, VkPipelineLayout layout) {
    static uint32_t code[1 << 14];
    FILE *file = fopen(path, "rb");
    if (!file) {
        perror(path);
        exit(1);
    }
    VkShaderModuleCreateInfo source = {TYPE(SHADER_MODULE_CREATE_INFO), NULL, 0,
                                       fread(code, 1, sizeof code, file), code};
    fclose(file);
    VkComputePipelineCreateInfo info = {TYPE(COMPUTE_PIPELINE_CREATE_INFO), .layout = layout,
                                        .stage = {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO),
                                                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                  .pName = "main"}};
    VkPipeline pipeline;
    CHECK(vkCreateShaderModule(device, &source, NULL, &info.stage.module));
    CHECK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
    vkDestroyShaderModule(device, info.stage.module, NULL);
    return pipeline;
}

static void dispatch(VkPipeline pipeline, VkPipelineLayout layout, VkDescriptorSet set) {
    VkCommandPoolCreateInfo pool_info = {TYPE(COMMAND_POOL_CREATE_INFO),
                                         .queueFamilyIndex = family};
    VkCommandPool pool;
    VkCommandBuffer commands;
    CHECK(vkCreateCommandPool(device, &pool_info, NULL, &pool));
    VkCommandBufferAllocateInfo one = {TYPE(COMMAND_BUFFER_ALLOCATE_INFO), NULL, pool, 0, 1};
    VkCommandBufferBeginInfo begin = {.sType = TYPE(COMMAND_BUFFER_BEGIN_INFO)};
    VkMemoryBarrier to_host = {TYPE(MEMORY_BARRIER), NULL, VK_ACCESS_SHADER_WRITE_BIT,
                               VK_ACCESS_HOST_READ_BIT};
    CHECK(vkAllocateCommandBuffers(device, &one, &commands));
    CHECK(vkBeginCommandBuffer(commands, &begin));
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, NULL);
    vkCmdDispatch(commands, SAMPLES / 64, 1, 1);
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_HOST_BIT,
                         0, 1, &to_host, 0, NULL, 0, NULL);
    CHECK(vkEndCommandBuffer(commands));
    VkSubmitInfo work = {TYPE(SUBMIT_INFO), .commandBufferCount = 1, .pCommandBuffers = &commands};
    VkQueue queue;
    vkGetDeviceQueue(device, family, 0, &queue);
    CHECK(vkQueueSubmit(queue, 1, &work, VK_NULL_HANDLE));
    CHECK(vkQueueWaitIdle(queue));
    vkDestroyCommandPool(device, pool, NULL);
}

static void blur(const char *shader, VkBuffer buffer) {
    const VkDescriptorType storage = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    VkDescriptorSetLayoutBinding binding = {0, storage, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    VkDescriptorSetLayoutCreateInfo bindings = {TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), NULL, 0, 1,
                                                &binding};
    VkDescriptorSetLayout set_layout;
    CHECK(vkCreateDescriptorSetLayout(device, &bindings, NULL, &set_layout));
    VkPipelineLayoutCreateInfo sets = {TYPE(PIPELINE_LAYOUT_CREATE_INFO), .setLayoutCount = 1,
                                       .pSetLayouts = &set_layout};
    VkPipelineLayout layout;
    CHECK(vkCreatePipelineLayout(device, &sets, NULL, &layout));
    VkDescriptorPoolSize size = {storage, 1};
    VkDescriptorPoolCreateInfo pool_info = {
        TYPE(DESCRIPTOR_POOL_CREATE_INFO), NULL, 0, 1, 1, &size};
    VkDescriptorPool pool;
    CHECK(vkCreateDescriptorPool(device, &pool_info, NULL, &pool));
    VkDescriptorSetAllocateInfo one = {TYPE(DESCRIPTOR_SET_ALLOCATE_INFO), NULL, pool, 1,
                                       &set_layout};
    VkDescriptorSet set;
    CHECK(vkAllocateDescriptorSets(device, &one, &set));
    VkDescriptorBufferInfo whole = {buffer, 0, VK_WHOLE_SIZE};
    VkWriteDescriptorSet write = {TYPE(WRITE_DESCRIPTOR_SET), NULL, set, 0, 0, 1, storage,
                                  .pBufferInfo = &whole};
    vkUpdateDescriptorSets(device, 1, &write, 0, NULL);

    VkPipeline pipeline = create_pipeline(shader, layout);
    dispatch(pipeline, layout, set);

    vkDestroyPipeline(device, pipeline, NULL);
    vkDestroyDescriptorPool(device, pool, NULL);
    vkDestroyPipelineLayout(device, layout, NULL);
    vkDestroyDescriptorSetLayout(device, set_layout, NULL);
}

int main(int count, char **arguments) {
    VkInstance instance = create_device();
    VkBuffer buffer;
    VkDeviceMemory memory;
    float *samples = create_buffer(&buffer, &memory);
    for (int index = 0; index < SAMPLES; index++)
        samples[index] = index * 0.5f;
    blur(count > 1 ? arguments[1] : "blur.spv", buffer);
    printf("blurred[0] = %g\n", samples[SAMPLES]);
    vkDestroyBuffer(device, buffer, NULL);
    vkFreeMemory(device, memory, NULL);
    vkDestroyDevice(device, NULL);
    vkDestroyInstance(instance, NULL);
    return 0;
}

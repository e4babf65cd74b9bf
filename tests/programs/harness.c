#include "harness.h"

#include <pthread.h>
#include <time.h>

static char **options;

void options_init(int count, char **arguments) {
    (void)count;
    options = arguments + 1;
}

const char *option(const char *name, const char *fallback) {
    size_t length = strlen(name);
    for (char **each = options; *each; each++)
        if (!strncmp(*each, name, length) && (*each)[length] == '=')
            return *each + length + 1;
    return fallback;
}

long number(const char *name, long fallback) {
    const char *text = option(name, NULL);
    return text ? atol(text) : fallback;
}

bool option_is(const char *name, const char *value) {
    return !strcmp(option(name, ""), value);
}

void check(VkResult result, const char *call) {
    if (result < 0) {
        fprintf(stderr, "%.40s returned %d\n", call, result);
        _Exit(3);
    }
}

double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

Bytes read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return (Bytes){0};
    fseek(file, 0, SEEK_END);
    size_t size = ftell(file);
    void *data = calloc(1, size + 1);
    rewind(file);
    size = fread(data, 1, size, file);
    fclose(file);
    return (Bytes){data, size};
}

void write_file(const char *path, const void *data, size_t size) {
    FILE *file = fopen(path, "wb");
    fwrite(data, 1, size, file);
    fclose(file);
}

void set_name(const Gpu *gpu, VkObjectType type, const void *handle, const char *name) {
    VkDebugUtilsObjectNameInfoEXT info = {TYPE(DEBUG_UTILS_OBJECT_NAME_INFO_EXT), NULL, type,
                                          (uintptr_t)handle, name};
    if (name)
        CHECK(VK(SetDebugUtilsObjectNameEXT)(gpu->device, &info));
}

VkDeviceMemory allocate(const Gpu *gpu, VkMemoryRequirements needs, bool with_address) {
    VkPhysicalDeviceMemoryProperties memory;
    vkGetPhysicalDeviceMemoryProperties(gpu->physical, &memory);
    uint32_t chosen = __builtin_ctz(needs.memoryTypeBits);
    for (uint32_t type = memory.memoryTypeCount; type-- > 0;)
        if (needs.memoryTypeBits >> type & 1 &&
            memory.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)
            chosen = type;
    VkMemoryAllocateFlagsInfo flags = {TYPE(MEMORY_ALLOCATE_FLAGS_INFO),
                                       .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    VkMemoryAllocateInfo info = {TYPE(MEMORY_ALLOCATE_INFO), with_address ? &flags : NULL,
                                 needs.size, chosen};
    VkDeviceMemory result;
    CHECK(vkAllocateMemory(gpu->device, &info, NULL, &result));
    return result;
}

Buffer buffer_create(const Gpu *gpu, VkDeviceSize size, VkBufferUsageFlags usage) {
    Buffer made = {0};
    bool with_address = usage & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    VkBufferCreateInfo info = {TYPE(BUFFER_CREATE_INFO), .size = size, .usage = usage};
    VkMemoryRequirements needs;
    CHECK(vkCreateBuffer(gpu->device, &info, NULL, &made.buffer));
    vkGetBufferMemoryRequirements(gpu->device, made.buffer, &needs);
    made.memory = allocate(gpu, needs, with_address);
    CHECK(vkBindBufferMemory(gpu->device, made.buffer, made.memory, 0));
    CHECK(vkMapMemory(gpu->device, made.memory, 0, VK_WHOLE_SIZE, 0, &made.data));
    memset(made.data, 0, size);
    VkBufferDeviceAddressInfo query = {TYPE(BUFFER_DEVICE_ADDRESS_INFO), NULL, made.buffer};
    if (with_address)
        made.address = vkGetBufferDeviceAddress(gpu->device, &query);
    return made;
}

void buffer_destroy(const Gpu *gpu, Buffer *buffer) {
    vkDestroyBuffer(gpu->device, buffer->buffer, NULL);
    vkFreeMemory(gpu->device, buffer->memory, NULL);
}

/* Exits if the device lacks the feature for one of SPIR-V's optional stages or types. */
static void require_capability(const Gpu *gpu, uint32_t capability) {
    VkPhysicalDeviceVulkan12Features core12 = {.sType = TYPE(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES)};
    VkPhysicalDeviceVulkan11Features core11 = {TYPE(PHYSICAL_DEVICE_VULKAN_1_1_FEATURES),
                                               .pNext = &core12};
    VkPhysicalDeviceFeatures2 all = {TYPE(PHYSICAL_DEVICE_FEATURES_2), .pNext = &core11};
    vkGetPhysicalDeviceFeatures2(gpu->physical, &all);
    const struct {
        uint32_t capability;
        const char *feature;
        VkBool32 is_supported;
    } needs[] = {{2, "geometryShader", all.features.geometryShader},
                 {3, "tessellationShader", all.features.tessellationShader},
                 {9, "shaderFloat16", core12.shaderFloat16},
                 {10, "shaderFloat64", all.features.shaderFloat64},
                 {11, "shaderInt64", all.features.shaderInt64},
                 {22, "shaderInt16", all.features.shaderInt16},
                 {39, "shaderInt8", core12.shaderInt8},
                 {4433, "storageBuffer16BitAccess", core11.storageBuffer16BitAccess},
                 {4448, "storageBuffer8BitAccess", core12.storageBuffer8BitAccess}};
    for (size_t index = 0; index < sizeof needs / sizeof *needs; index++) {
        if (needs[index].capability == capability && !needs[index].is_supported) {
            fprintf(stderr, "the feature %s\n", needs[index].feature);
            _Exit(LACKS_FEATURE);
        }
    }
}

static void require_capabilities(const Gpu *gpu, Bytes code) {
    const uint32_t *words = code.data, op_capability = 2 << 16 | 17;
    const size_t header_words = 5, count = code.size / sizeof *words;
    for (size_t at = header_words; at + 1 < count && words[at] == op_capability; at += 2)
        require_capability(gpu, words[at + 1]);
}

VkShaderModule module_create(const Gpu *gpu, Bytes code) {
    /* An older instance may not ask for these features. */
    if (number("api", 3) >= 2)
        require_capabilities(gpu, code);
    VkShaderModuleCreateInfo info = {TYPE(SHADER_MODULE_CREATE_INFO), .codeSize = code.size,
                                     .pCode = code.data};
    VkShaderModule module;
    CHECK(vkCreateShaderModule(gpu->device, &info, NULL, &module));
    return module;
}

VkCommandPool pool_create(const Gpu *gpu) {
    VkCommandPoolCreateInfo info = {TYPE(COMMAND_POOL_CREATE_INFO), NULL,
                                    VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, gpu->family};
    VkCommandPool pool;
    CHECK(vkCreateCommandPool(gpu->device, &info, NULL, &pool));
    return pool;
}

VkCommandBuffer commands_begin(const Gpu *gpu, VkCommandPool pool, VkCommandBufferLevel level) {
    VkCommandBufferAllocateInfo info = {TYPE(COMMAND_BUFFER_ALLOCATE_INFO), NULL, pool, level, 1};
    VkCommandBufferInheritanceInfo inherited = {.sType = TYPE(COMMAND_BUFFER_INHERITANCE_INFO)};
    VkCommandBufferBeginInfo begin = {TYPE(COMMAND_BUFFER_BEGIN_INFO),
                                      .pInheritanceInfo = &inherited};
    VkCommandBuffer commands;
    CHECK(vkAllocateCommandBuffers(gpu->device, &info, &commands));
    CHECK(vkBeginCommandBuffer(commands, &begin));
    return commands;
}

void submit(const Gpu *gpu, VkCommandBuffer commands, VkFence fence) {
    static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
    VkSubmitInfo info = {TYPE(SUBMIT_INFO), .commandBufferCount = 1, .pCommandBuffers = &commands};
    pthread_mutex_lock(&queue_lock);
    CHECK(vkQueueSubmit(gpu->queue, 1, &info, fence));
    pthread_mutex_unlock(&queue_lock);
}

void submit_and_wait(const Gpu *gpu, VkCommandBuffer commands) {
    barrier(commands);
    CHECK(vkEndCommandBuffer(commands));
    submit(gpu, commands, VK_NULL_HANDLE);
    CHECK(vkQueueWaitIdle(gpu->queue));
}

void barrier(VkCommandBuffer commands) {
    VkMemoryBarrier all = {TYPE(MEMORY_BARRIER), NULL, VK_ACCESS_MEMORY_WRITE_BIT,
                           VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
    VkPipelineStageFlags stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    vkCmdPipelineBarrier(commands, stages, stages | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &all, 0, NULL,
                         0, NULL);
}

VkPipeline compute_pipeline_create(const Gpu *gpu, VkShaderModule module, VkPipelineLayout layout) {
    VkComputePipelineCreateInfo info = {TYPE(COMPUTE_PIPELINE_CREATE_INFO),
                                        .stage = {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), NULL, 0,
                                                  VK_SHADER_STAGE_COMPUTE_BIT, module, "main",
                                                  NULL},
                                        .layout = layout};
    VkPipeline made;
    CHECK(vkCreateComputePipelines(gpu->device, VK_NULL_HANDLE, 1, &info, NULL, &made));
    return made;
}

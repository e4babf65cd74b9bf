/* Runs a compute shader, which sees a storage buffer at set 0, binding 0, and the push constants
 * { uint dispatch; uint submit; uvec2 address_of_the_buffer; }.
 *
 *   shader=FILE  entry=NAME  name=TEXT  label=TEXT  x= y= z=  dispatches=N  submits=N
 *   supply=module|inline|object|identifier|unused   capture=1   cache=FILE   binary=FILE
 *   supply=identifier_first   tries the module's identifier before the module, and says how it went
 *   first_shader=FILE   makes a pipeline of it before the other, and runs it first in each submit
 *   first_x=N   is the number of its workgroups   base=N   is the other's first workgroup
 *   more_pipelines=N   first makes and destroys so many, each from a module of its own
 *   constants=FILE   gives its words to the specialisation constants 0 to 3
 *   first_constants=FILE   likewise, for the pipeline of first_shader
 *   hoard=MIB  hoard_more=MIB   allocates that once it has its pipeline
 *   secondary=1  reuse=1  indirect=1  every_set=1   bytes=N  in=FILE  out=FILE
 *   records=FILE records_size=N   also binds a buffer at set 7, binding 3, and saves it
 *   threads=N (on one device)  instances=N (at once)  fork=1  close_descriptors=1
 *   close_early=1 (closes them before it makes its pipeline)
 *   pause=1 (reads a line before submitting)  say=1  time=1
 *   ending=abort|kill|_exit|exit   once the shader has set word 0, without waiting for the fence
 *   ending=unwaited   calls _exit(0) as soon as it has submitted; ending=hasty calls exit(0)
 *   leak=BYTES   allocates that last of all   wait=poll|any|timeline|timeline_early   then exits
 *   wait=timeline_any   for either of two values   wait=other   gets another fence, then sleeps */
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

#define DATA_BYTES ((size_t)number("bytes", 1 << 20))
#define MAX_SETS 64
#define RECORDS_SET 7

typedef struct {
    const Gpu *gpu;
    Buffer data, groups, records, descriptors;
    bool uses_descriptor_buffer;
    uint32_t set_count;
    VkDescriptorSetLayout set_layouts[MAX_SETS];
    VkDescriptorPool set_pool;
    VkDescriptorSet sets[MAX_SETS];
    VkPipelineLayout layout;
    VkPipeline pipeline, first_pipeline;
    VkShaderEXT object;
} Job;

static const VkPushConstantRange constants = {VK_SHADER_STAGE_COMPUTE_BIT, 0, 16};

static void create_layout(Job *job) {
    VkDevice device = job->gpu->device;
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(job->gpu->physical, &properties);
    uint32_t most = properties.limits.maxBoundDescriptorSets;
    job->set_count = option("records", NULL) ? RECORDS_SET + 1 : 1;
    if (number("every_set", 0))
        job->set_count = most < MAX_SETS ? most : MAX_SETS;
    for (uint32_t set = 0; set < job->set_count; set++) {
        VkDescriptorSetLayoutBinding binding = {set ? 3 : 0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                                VK_SHADER_STAGE_COMPUTE_BIT, NULL};
        VkDescriptorSetLayoutCreateInfo info = {
            TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), NULL,
            job->uses_descriptor_buffer * VK_DESCRIPTOR_SET_LAYOUT_CREATE_DESCRIPTOR_BUFFER_BIT_EXT,
            1, &binding};
        CHECK(vkCreateDescriptorSetLayout(device, &info, NULL, &job->set_layouts[set]));
    }
    VkPipelineLayoutCreateInfo info = {TYPE(PIPELINE_LAYOUT_CREATE_INFO),
                                       NULL,
                                       0,
                                       job->set_count,
                                       job->set_layouts,
                                       1,
                                       &constants};
    CHECK(vkCreatePipelineLayout(device, &info, NULL, &job->layout));
}

static void fill_sets(Job *job) {
    VkDevice device = job->gpu->device;
    VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, MAX_SETS};
    VkDescriptorPoolCreateInfo pool = {
        TYPE(DESCRIPTOR_POOL_CREATE_INFO), NULL, 0, MAX_SETS, 1, &size};
    CHECK(vkCreateDescriptorPool(device, &pool, NULL, &job->set_pool));
    VkDescriptorSetAllocateInfo info = {TYPE(DESCRIPTOR_SET_ALLOCATE_INFO), NULL, job->set_pool,
                                        job->set_count, job->set_layouts};
    CHECK(vkAllocateDescriptorSets(device, &info, job->sets));
    for (uint32_t set = 0; set < job->set_count; set++) {
        const Buffer *bound = set && job->records.buffer ? &job->records : &job->data;
        VkDescriptorBufferInfo range = {bound->buffer, 0, VK_WHOLE_SIZE};
        VkWriteDescriptorSet write = {
            TYPE(WRITE_DESCRIPTOR_SET), NULL, job->sets[set], set ? 3 : 0, 0, 1, size.type,
            .pBufferInfo = &range};
        vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
    }
}

static void fill_descriptor_buffer(Job *job) {
    VkPhysicalDeviceDescriptorBufferPropertiesEXT sizes = {
        .sType = TYPE(PHYSICAL_DEVICE_DESCRIPTOR_BUFFER_PROPERTIES_EXT)};
    VkPhysicalDeviceProperties2 query = {TYPE(PHYSICAL_DEVICE_PROPERTIES_2), .pNext = &sizes};
    vkGetPhysicalDeviceProperties2(job->gpu->physical, &query);
    job->descriptors = buffer_create(job->gpu, 4096,
                                     VK_BUFFER_USAGE_RESOURCE_DESCRIPTOR_BUFFER_BIT_EXT |
                                         VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT);
    VkDescriptorAddressInfoEXT range = {TYPE(DESCRIPTOR_ADDRESS_INFO_EXT), NULL, job->data.address,
                                        DATA_BYTES, VK_FORMAT_UNDEFINED};
    VkDescriptorGetInfoEXT info = {TYPE(DESCRIPTOR_GET_INFO_EXT),
                                   NULL,
                                   VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                   {.pStorageBuffer = &range}};
    VK(GetDescriptorEXT)(job->gpu->device, &info, sizes.storageBufferDescriptorSize,
                         job->descriptors.data);
}

static VkSpecializationInfo given_constants(const char *file) {
    static const VkSpecializationMapEntry entries[] = {{0, 0, 4}, {1, 4, 4}, {2, 8, 4}, {3, 12, 4}};
    Bytes values = file ? read_file(file) : (Bytes){0};
    return (VkSpecializationInfo){4, entries, values.size, values.data};
}

static void create_object(Job *job, Bytes code) {
    VkDevice device = job->gpu->device;
    const char *saved = option("binary", NULL);
    Bytes binary = saved ? read_file(saved) : (Bytes){0};
    VkSpecializationInfo values = given_constants(option("constants", NULL));
    VkShaderCreateInfoEXT info = {TYPE(SHADER_CREATE_INFO_EXT),
                                  .pSpecializationInfo = values.dataSize ? &values : NULL,
                                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                  .codeType = binary.data ? VK_SHADER_CODE_TYPE_BINARY_EXT
                                                          : VK_SHADER_CODE_TYPE_SPIRV_EXT,
                                  .codeSize = binary.data ? binary.size : code.size,
                                  .pCode = binary.data ? binary.data : code.data,
                                  .pName = "main",
                                  .setLayoutCount = job->set_count,
                                  .pSetLayouts = job->set_layouts,
                                  .pushConstantRangeCount = 1,
                                  .pPushConstantRanges = &constants};
    CHECK(VK(CreateShadersEXT)(device, 1, &info, NULL, &job->object));
    free((void *)values.pData);
    set_name(job->gpu, VK_OBJECT_TYPE_SHADER_EXT, job->object, option("name", NULL));
    if (saved && !binary.data) {
        CHECK(VK(GetShaderBinaryDataEXT)(device, job->object, &binary.size, NULL));
        binary.data = malloc(binary.size);
        CHECK(VK(GetShaderBinaryDataEXT)(device, job->object, &binary.size, binary.data));
        write_file(saved, binary.data, binary.size);
    }
    free(binary.data);
}

static bool create_from_identifier(Job *job, VkPipelineCache cache,
                                   VkComputePipelineCreateInfo info) {
    VkShaderModuleIdentifierEXT own = {.sType = TYPE(SHADER_MODULE_IDENTIFIER_EXT)};
    VK(GetShaderModuleIdentifierEXT)(job->gpu->device, info.stage.module, &own);
    VkPipelineShaderStageModuleIdentifierCreateInfoEXT identifier = {
        TYPE(PIPELINE_SHADER_STAGE_MODULE_IDENTIFIER_CREATE_INFO_EXT), NULL, own.identifierSize,
        own.identifier};
    info.flags |= VK_PIPELINE_CREATE_FAIL_ON_PIPELINE_COMPILE_REQUIRED_BIT;
    info.stage.module = VK_NULL_HANDLE;
    info.stage.pNext = &identifier;
    VkResult result =
        vkCreateComputePipelines(job->gpu->device, cache, 1, &info, NULL, &job->pipeline);
    fprintf(stderr, "the identifier %s\n", result == VK_SUCCESS ? "sufficed" : "was not enough");
    if (result != VK_PIPELINE_COMPILE_REQUIRED)
        CHECK(result);
    return result == VK_SUCCESS;
}

static void create_pipeline_with(Job *job, Bytes code, const char *constants) {
    VkDevice device = job->gpu->device;
    const char *saved = option("cache", NULL);
    Bytes cached = saved ? read_file(saved) : (Bytes){0};
    VkPipelineCacheCreateInfo cache_info = {TYPE(PIPELINE_CACHE_CREATE_INFO), NULL, 0, cached.size,
                                            cached.data};
    VkPipelineCache cache;
    CHECK(vkCreatePipelineCache(device, &cache_info, NULL, &cache));
    VkShaderModule module = module_create(job->gpu, code);
    set_name(job->gpu, VK_OBJECT_TYPE_SHADER_MODULE, module, option("name", NULL));
    VkShaderModuleCreateInfo inline_code = {TYPE(SHADER_MODULE_CREATE_INFO), NULL, 0, code.size,
                                            code.data};
    VkPipelineShaderStageModuleIdentifierCreateInfoEXT identifier = {
        TYPE(PIPELINE_SHADER_STAGE_MODULE_IDENTIFIER_CREATE_INFO_EXT), NULL, 1, (uint8_t[]){1}};
    VkPipelineCreateFlags2CreateInfo captured = {TYPE(PIPELINE_CREATE_FLAGS_2_CREATE_INFO), NULL,
                                                 VK_PIPELINE_CREATE_2_CAPTURE_DATA_BIT_KHR};
    const void *other_code = option_is("supply", "inline")       ? (void *)&inline_code
                             : option_is("supply", "identifier") ? &identifier
                                                                 : NULL;
    VkComputePipelineCreateInfo info = {
        TYPE(COMPUTE_PIPELINE_CREATE_INFO),
        number("capture", 0) ? &captured : NULL,
        job->uses_descriptor_buffer * VK_PIPELINE_CREATE_DESCRIPTOR_BUFFER_BIT_EXT,
        {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), other_code, 0, VK_SHADER_STAGE_COMPUTE_BIT,
         other_code ? VK_NULL_HANDLE : module, option("entry", "main"), NULL},
        .layout = job->layout};
    if (number("base", 0))
        info.flags |= VK_PIPELINE_CREATE_DISPATCH_BASE_BIT;
    VkSpecializationInfo values = given_constants(constants);
    info.stage.pSpecializationInfo = values.dataSize ? &values : NULL;
    bool is_made =
        option_is("supply", "identifier_first") && create_from_identifier(job, cache, info);
    if (!is_made && !option_is("supply", "unused")) {
        CHECK(vkCreateComputePipelines(device, cache, 1, &info, NULL, &job->pipeline));
        set_name(job->gpu, VK_OBJECT_TYPE_PIPELINE, job->pipeline, option("name", NULL));
    }
    free((void *)values.pData);
    vkDestroyShaderModule(device, module, NULL);
    if (saved) {
        CHECK(vkGetPipelineCacheData(device, cache, &cached.size, NULL));
        cached.data = realloc(cached.data, cached.size);
        CHECK(vkGetPipelineCacheData(device, cache, &cached.size, cached.data));
        write_file(saved, cached.data, cached.size);
    }
    free(cached.data);
    vkDestroyPipelineCache(device, cache, NULL);
}

static void create_pipeline(Job *job, Bytes code) {
    create_pipeline_with(job, code, option("constants", NULL));
}

static void bind(const Job *job, VkCommandBuffer commands) {
    VkPipelineBindPoint point = VK_PIPELINE_BIND_POINT_COMPUTE;
    if (job->object)
        VK(CmdBindShadersEXT)(commands, 1, &(VkShaderStageFlagBits){VK_SHADER_STAGE_COMPUTE_BIT},
                              &job->object);
    else
        vkCmdBindPipeline(commands, point, job->pipeline);
    if (job->uses_descriptor_buffer) {
        VkDescriptorBufferBindingInfoEXT info = {
            TYPE(DESCRIPTOR_BUFFER_BINDING_INFO_EXT), NULL, job->descriptors.address,
            VK_BUFFER_USAGE_RESOURCE_DESCRIPTOR_BUFFER_BIT_EXT};
        VK(CmdBindDescriptorBuffersEXT)(commands, 1, &info);
        VK(CmdSetDescriptorBufferOffsetsEXT)(commands, point, job->layout, 0, 1, &(uint32_t){0},
                                             &(VkDeviceSize){0});
    } else {
        vkCmdBindDescriptorSets(commands, point, job->layout, 0, job->set_count, job->sets, 0,
                                NULL);
    }
}

static void record(const Job *job, VkCommandBuffer commands, uint32_t submit_index) {
    const uint32_t *groups = job->groups.data;
    const char *label = option("label", NULL);
    bool indirect = number("indirect", 0);
    if (job->first_pipeline) {
        Job first = *job;
        first.pipeline = job->first_pipeline;
        bind(&first, commands);
        vkCmdDispatch(commands, number("first_x", 1), 1, 1);
        barrier(commands);
    }
    bind(job, commands);
    for (uint32_t index = 0, count = number("dispatches", 1); index < count; index++) {
        uint32_t values[] = {index, submit_index, job->data.address, job->data.address >> 32};
        vkCmdPushConstants(commands, job->layout, constants.stageFlags, 0, sizeof values, values);
        if (label) {
            char text[256];
            snprintf(text, sizeof text, "%s %u", label, index);
            VkDebugUtilsLabelEXT info = {TYPE(DEBUG_UTILS_LABEL_EXT), .pLabelName = text};
            VK(CmdBeginDebugUtilsLabelEXT)(commands, &info);
        }
        if (indirect)
            vkCmdDispatchIndirect(commands, job->groups.buffer, 0);
        else if (number("base", 0))
            vkCmdDispatchBase(commands, number("base", 0), 0, 0, groups[0], groups[1], groups[2]);
        else
            vkCmdDispatch(commands, groups[0], groups[1], groups[2]);
        if (label)
            VK(CmdEndDebugUtilsLabelEXT)(commands);
    }
    barrier(commands);
}

static VkCommandBuffer record_all(const Job *job, VkCommandPool pool, uint32_t submit_index) {
    VkCommandBuffer primary = commands_begin(job->gpu, pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
    if (number("secondary", 0)) {
        VkCommandBuffer inner = commands_begin(job->gpu, pool, VK_COMMAND_BUFFER_LEVEL_SECONDARY);
        record(job, inner, submit_index);
        CHECK(vkEndCommandBuffer(inner));
        vkCmdExecuteCommands(primary, 1, &inner);
    } else {
        record(job, primary, submit_index);
    }
    CHECK(vkEndCommandBuffer(primary));
    return primary;
}

static void leak(const Gpu *gpu) {
    if (number("leak", 0))
        allocate(gpu, (VkMemoryRequirements){number("leak", 0), 1, ~0u}, false);
}

static void hoard(const Gpu *gpu, VkDeviceSize mebibytes) {
    if (mebibytes)
        allocate(gpu, (VkMemoryRequirements){mebibytes << 20, 1, ~0u}, false);
}

static void end_early(const Job *job) {
    if (option_is("ending", "unwaited")) {
        leak(job->gpu);
        _exit(0);
    }
    if (option_is("ending", "hasty"))
        exit(0);
    while (!*(volatile uint32_t *)job->data.data)
        usleep(1000);
    if (option_is("ending", "abort"))
        abort();
    if (option_is("ending", "kill"))
        raise(SIGKILL);
    if (option_is("ending", "_exit"))
        _exit(5);
    CHECK(vkQueueWaitIdle(job->gpu->queue));
    exit(6);
}

/* Two batches signal 1 and 2. With timeline_early it waits for only the first. */
static void submit_on_timeline(const Gpu *gpu, VkCommandBuffer commands) {
    VkSemaphoreTypeCreateInfo type = {TYPE(SEMAPHORE_TYPE_CREATE_INFO),
                                      .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    VkSemaphoreCreateInfo info = {TYPE(SEMAPHORE_CREATE_INFO), &type, 0};
    VkSemaphore semaphore;
    CHECK(vkCreateSemaphore(gpu->device, &info, NULL, &semaphore));
    for (uint64_t value = 1; value <= 2; value++) {
        VkTimelineSemaphoreSubmitInfo values = {TYPE(TIMELINE_SEMAPHORE_SUBMIT_INFO),
                                                .signalSemaphoreValueCount = 1,
                                                .pSignalSemaphoreValues = &value};
        VkSubmitInfo batch = {TYPE(SUBMIT_INFO), &values, .commandBufferCount = value - 1,
                              &commands,         1,       &semaphore};
        CHECK(vkQueueSubmit(gpu->queue, 1, &batch, VK_NULL_HANDLE));
    }
    uint64_t awaited = option_is("wait", "timeline_early") ? 1 : 2;
    VkSemaphoreWaitInfo wait = {TYPE(SEMAPHORE_WAIT_INFO), NULL, 0, 1, &semaphore, &awaited};
    VkSemaphoreWaitInfo either = {TYPE(SEMAPHORE_WAIT_INFO),
                                  NULL,
                                  VK_SEMAPHORE_WAIT_ANY_BIT,
                                  2,
                                  (VkSemaphore[]){semaphore, semaphore},
                                  (uint64_t[]){3, 2}};
    CHECK(vkWaitSemaphores(gpu->device, option_is("wait", "timeline_any") ? &either : &wait,
                           UINT64_MAX));
    _exit(0);
}

static void wait_for_fence(const Gpu *gpu, VkFence fence) {
    VkFence fences[] = {VK_NULL_HANDLE, fence};
    VkFenceCreateInfo info = {.sType = TYPE(FENCE_CREATE_INFO)};
    if (option_is("wait", "poll")) {
        while (vkGetFenceStatus(gpu->device, fence) == VK_NOT_READY) {
        }
    } else if (option_is("wait", "other")) {
        info.flags = VK_FENCE_CREATE_SIGNALED_BIT;
        CHECK(vkCreateFence(gpu->device, &info, NULL, &fences[0]));
        CHECK(vkWaitForFences(gpu->device, 2, fences, VK_FALSE, UINT64_MAX));
        sleep(7);
    } else if (option_is("wait", "any")) {
        CHECK(vkCreateFence(gpu->device, &info, NULL, &fences[0]));
        CHECK(vkWaitForFences(gpu->device, 2, fences, VK_FALSE, UINT64_MAX));
    } else {
        CHECK(vkWaitForFences(gpu->device, 1, &fence, VK_TRUE, UINT64_MAX));
    }
    if (option("wait", NULL))
        _exit(0);
}

static void submit_all(const Job *job) {
    const Gpu *gpu = job->gpu;
    VkCommandPool pool = pool_create(gpu);
    VkCommandBuffer commands = VK_NULL_HANDLE;
    VkFence fence;
    CHECK(vkCreateFence(gpu->device, &(VkFenceCreateInfo){.sType = TYPE(FENCE_CREATE_INFO)}, NULL,
                        &fence));
    double start = seconds();
    for (long index = 0, count = number("submits", 1); index < count; index++) {
        if (!commands || !number("reuse", 0)) {
            vkFreeCommandBuffers(gpu->device, pool, 1, &commands);
            commands = record_all(job, pool, index);
        }
        if (strstr(option("wait", ""), "timeline"))
            submit_on_timeline(gpu, commands);
        submit(gpu, commands, fence);
        if (option("ending", NULL))
            end_early(job);
        wait_for_fence(gpu, fence);
        CHECK(vkResetFences(gpu->device, 1, &fence));
        if (number("say", 0))
            printf("host %ld\n", index);
    }
    if (number("time", 0))
        fprintf(stderr, "loop seconds %f\n", seconds() - start);
    vkDestroyFence(gpu->device, fence, NULL);
    vkDestroyCommandPool(gpu->device, pool, NULL);
}

static void create_buffers(Job *job) {
    VkBufferUsageFlags storage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
    job->data =
        buffer_create(job->gpu, DATA_BYTES,
                      storage | number("address", 0) * VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT);
    job->groups = buffer_create(job->gpu, 12, VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT);
    memcpy(job->groups.data, (uint32_t[]){number("x", 1), number("y", 1), number("z", 1)}, 12);
    if (option("records", NULL))
        job->records = buffer_create(job->gpu, number("records_size", DATA_BYTES), storage);
    Bytes input = read_file(option("in", ""));
    if (input.data)
        memcpy(job->data.data, input.data, input.size);
    free(input.data);
}

static void release(Job *job) {
    VkDevice device = job->gpu->device;
    if (job->object)
        VK(DestroyShaderEXT)(device, job->object, NULL);
    vkDestroyPipeline(device, job->pipeline, NULL);
    vkDestroyPipeline(device, job->first_pipeline, NULL);
    vkDestroyPipelineLayout(device, job->layout, NULL);
    vkDestroyDescriptorPool(device, job->set_pool, NULL);
    for (uint32_t set = 0; set < job->set_count; set++)
        vkDestroyDescriptorSetLayout(device, job->set_layouts[set], NULL);
    Buffer *buffers[] = {&job->data, &job->groups, &job->records, &job->descriptors};
    for (int index = 0; index < 4; index++)
        buffer_destroy(job->gpu, buffers[index]);
}

/* Only sockets, since the driver needs its own descriptors. */
static void close_descriptors(void) {
    struct stat status;
    for (int descriptor = 3; descriptor < 64; descriptor++)
        if (!fstat(descriptor, &status) && S_ISSOCK(status.st_mode))
            dup2(STDERR_FILENO, descriptor);
}

/* A module's third word names its generator, and means nothing to a driver. */
static void churn_pipelines(Job *job, Bytes code) {
    static _Atomic uint32_t generator;
    for (long left = number("more_pipelines", 0); left > 0; left--) {
        ((uint32_t *)code.data)[2] = 0x7f000000 + generator++;
        create_pipeline(job, code);
        vkDestroyPipeline(job->gpu->device, job->pipeline, NULL);
    }
}

static void *run_job(void *gpu) {
    Job job = {gpu, .uses_descriptor_buffer = strstr(option("with", ""), "descriptor_buffer")};
    Bytes code = read_file(option("shader", ""));
    create_buffers(&job);
    if (number("close_early", 0))
        close_descriptors();
    create_layout(&job);
    (job.uses_descriptor_buffer ? fill_descriptor_buffer : fill_sets)(&job);
    if (option("first_shader", NULL)) {
        Bytes first = read_file(option("first_shader", NULL));
        create_pipeline_with(&job, first, option("first_constants", option("constants", NULL)));
        job.first_pipeline = job.pipeline;
        free(first.data);
    }
    churn_pipelines(&job, code);
    (option_is("supply", "object") ? create_object : create_pipeline)(&job, code);
    free(code.data);
    hoard(gpu, number("hoard", 0));
    hoard(gpu, number("hoard_more", 0));
    if (number("close_descriptors", 0))
        close_descriptors();
    if (number("pause", 0)) {
        fprintf(stderr, "paused %d\n", getpid());
        while (getchar() > '\n') {
        }
    }
    if (job.pipeline || job.object)
        submit_all(&job);
    if (option("out", NULL))
        write_file(option("out", NULL), job.data.data, DATA_BYTES);
    if (option("records", NULL))
        write_file(option("records", NULL), job.records.data, number("records_size", DATA_BYTES));
    leak(gpu);
    release(&job);
    return NULL;
}

static void at_once(long count, void *(*work)(void *), void *argument) {
    pthread_t threads[count];
    for (long index = 1; index < count; index++)
        pthread_create(&threads[index], NULL, work, argument);
    work(argument);
    for (long index = 1; index < count; index++)
        pthread_join(threads[index], NULL);
}

static void *run_instance(void *unused) {
    Gpu gpu = gpu_create();
    at_once(number("threads", 1), run_job, &gpu);
    gpu_destroy(&gpu);
    return unused;
}

int main(int count, char **arguments) {
    options_init(count, arguments);
    at_once(number("instances", 1), run_instance, NULL);
    if (number("fork", 0)) {
        pid_t child = fork();
        run_instance(NULL);
        int status = 0;
        if (child)
            waitpid(child, &status, 0);
        return status != 0;
    }
    return 0;
}

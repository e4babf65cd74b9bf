/* Runs a compute shader on a buffer of which only the start is written. The shader sees that of
 * compute.c at binding 0, and this one as storage at 1, as a uniform at 2, and by the address in
 * its push constants. Binding 3 is an array of both buffers.
 *
 *   shader=FILE  dispatches=N  bytes=N  in=FILE (what is written)  out=FILE (binding 0 afterwards)
 *   memory=card   is not mapped, and written by a transfer, which transfers=0 rules out
 *   memory=incoherent   needs the fault layer's host-heap
 *   kind=dedicated|exported|imported|zeroed|reused|unknown   indirect=1 (only adds that usage)
 *   kind=sparse   is written through a sparse buffer, before it is bound
 *   alias=image|indirect   binds that to the same memory, with late=1 after a submit
 *   early=1   writes before it binds   host=FILE   saves what the host sees before the submit
 *   blocked=1   first submits a batch that waits until all has been submitted */
#include <sys/mman.h>

#include "harness.h"

#define BYTES ((size_t)number("bytes", 256))
#define MEMORY_BYTES (1 << 16)
#define RESULT_BYTES 256
#define ADDRESSED VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT
#define HOST_ALLOCATION VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT
#define OPAQUE_FD VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT

static uint32_t memory_type(const Gpu *gpu) {
    VkPhysicalDeviceMemoryProperties memory;
    vkGetPhysicalDeviceMemoryProperties(gpu->physical, &memory);
    VkMemoryPropertyFlags wanted = option_is("memory", "card")
                                       ? VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
                                       : VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    if (option_is("memory", "incoherent"))
        return memory.memoryTypeCount - 1;
    uint32_t type = 0;
    while (!(memory.memoryTypes[type].propertyFlags & wanted))
        type++;
    return type;
}

static VkDeviceMemory allocate_for(const Gpu *gpu, VkBuffer buffer) {
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(gpu->device, buffer, &needs);
    VkMemoryDedicatedAllocateInfo dedicated = {TYPE(MEMORY_DEDICATED_ALLOCATE_INFO),
                                               .buffer = buffer};
    VkExportMemoryAllocateInfo exported = {TYPE(EXPORT_MEMORY_ALLOCATE_INFO), NULL, OPAQUE_FD};
    VkImportMemoryHostPointerInfoEXT imported = {
        TYPE(IMPORT_MEMORY_HOST_POINTER_INFO_EXT), NULL, HOST_ALLOCATION,
        mmap(NULL, MEMORY_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)};
    VkDedicatedAllocationMemoryAllocateInfoNV unknown = {
        .sType = TYPE(DEDICATED_ALLOCATION_MEMORY_ALLOCATE_INFO_NV)};
    VkMemoryAllocateFlagsInfo flags = {TYPE(MEMORY_ALLOCATE_FLAGS_INFO),
                                       .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    VkMemoryAllocateInfo info = {TYPE(MEMORY_ALLOCATE_INFO), &flags, MEMORY_BYTES,
                                 memory_type(gpu)};
    if (option_is("kind", "dedicated")) {
        flags.pNext = &dedicated;
        info.allocationSize = needs.size;
    } else if (option_is("kind", "exported")) {
        flags.pNext = &exported;
    } else if (option_is("kind", "imported")) {
        flags.pNext = &imported;
    } else if (option_is("kind", "unknown")) {
        flags.pNext = &unknown;
    } else if (option_is("kind", "zeroed")) {
        flags.flags |= VK_MEMORY_ALLOCATE_ZERO_INITIALIZE_BIT_EXT;
    }
    VkDeviceMemory memory;
    CHECK(vkAllocateMemory(gpu->device, &info, NULL, &memory));
    return memory;
}

static VkBuffer create_unbound(const Gpu *gpu) {
    VkExternalMemoryBufferCreateInfo external = {TYPE(EXTERNAL_MEMORY_BUFFER_CREATE_INFO), NULL,
                                                 option_is("kind", "imported") * HOST_ALLOCATION |
                                                     option_is("kind", "exported") * OPAQUE_FD};
    VkBufferCreateInfo info = {TYPE(BUFFER_CREATE_INFO), external.handleTypes ? &external : NULL,
                               .size = BYTES};
    info.usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                 ADDRESSED | number("transfers", 1) * VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                 number("indirect", 0) * VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT;
    VkBuffer buffer;
    CHECK(vkCreateBuffer(gpu->device, &info, NULL, &buffer));
    return buffer;
}

static void update(const Gpu *gpu, VkCommandPool pool, VkBuffer buffer, Bytes input) {
    VkCommandBuffer commands = commands_begin(gpu, pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
    vkCmdUpdateBuffer(commands, buffer, 0, input.size, input.data);
    submit_and_wait(gpu, commands);
}

static void update_sparsely(const Gpu *gpu, VkCommandPool pool, VkDeviceMemory memory,
                            Bytes input) {
    VkPhysicalDeviceFeatures features;
    vkGetPhysicalDeviceFeatures(gpu->physical, &features);
    if (!features.sparseBinding) {
        fputs("the feature sparseBinding\n", stderr);
        _Exit(LACKS_FEATURE);
    }
    VkBufferCreateInfo info = {TYPE(BUFFER_CREATE_INFO), NULL, VK_BUFFER_CREATE_SPARSE_BINDING_BIT,
                               MEMORY_BYTES, .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer sparse;
    CHECK(vkCreateBuffer(gpu->device, &info, NULL, &sparse));
    VkSparseMemoryBind range = {.size = MEMORY_BYTES, .memory = memory};
    VkBindSparseInfo batch = {TYPE(BIND_SPARSE_INFO), .bufferBindCount = 1,
                              .pBufferBinds = &(VkSparseBufferMemoryBindInfo){sparse, 1, &range}};
    CHECK(vkQueueBindSparse(gpu->queue, 1, &batch, VK_NULL_HANDLE));
    CHECK(vkQueueWaitIdle(gpu->queue));
    update(gpu, pool, sparse, input);
    vkDestroyBuffer(gpu->device, sparse, NULL);
}

static void bind_alias(const Gpu *gpu, VkCommandPool pool, VkDeviceMemory memory) {
    if (number("late", 0))
        submit_and_wait(gpu, commands_begin(gpu, pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY));
    if (option_is("alias", "image")) {
        VkImageCreateInfo info = {TYPE(IMAGE_CREATE_INFO),
                                  .imageType = VK_IMAGE_TYPE_2D,
                                  .format = VK_FORMAT_R8G8B8A8_UNORM,
                                  .extent = {16, 16, 1},
                                  .mipLevels = 1,
                                  .arrayLayers = 1,
                                  .samples = VK_SAMPLE_COUNT_1_BIT,
                                  .usage = VK_IMAGE_USAGE_SAMPLED_BIT};
        VkImage image;
        CHECK(vkCreateImage(gpu->device, &info, NULL, &image));
        CHECK(vkBindImageMemory(gpu->device, image, memory, 0));
        vkDestroyImage(gpu->device, image, NULL);
    } else {
        VkBufferCreateInfo info = {TYPE(BUFFER_CREATE_INFO), .size = BYTES,
                                   .usage = VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT};
        VkBuffer buffer;
        CHECK(vkCreateBuffer(gpu->device, &info, NULL, &buffer));
        CHECK(vkBindBufferMemory(gpu->device, buffer, memory, 0));
        vkDestroyBuffer(gpu->device, buffer, NULL);
    }
}

static Buffer create_partly_written(const Gpu *gpu, VkCommandPool pool) {
    Bytes input = read_file(option("in", ""));
    Buffer made = {.buffer = create_unbound(gpu)};
    made.memory = allocate_for(gpu, made.buffer);
    if (!option("memory", NULL))
        CHECK(vkMapMemory(gpu->device, made.memory, 0, VK_WHOLE_SIZE, 0, &made.data));
    if (number("early", 0))
        memcpy(made.data, input.data, input.size);
    if (option_is("kind", "sparse"))
        update_sparsely(gpu, pool, made.memory, input);
    CHECK(vkBindBufferMemory(gpu->device, made.buffer, made.memory, 0));
    bool is_due = input.size && !number("early", 0) && !option_is("kind", "sparse");
    if (is_due && made.data)
        memcpy(made.data, input.data, input.size);
    else if (is_due)
        update(gpu, pool, made.buffer, input);
    if (option("alias", NULL))
        bind_alias(gpu, pool, made.memory);
    free(input.data);
    if (option_is("kind", "reused")) {
        vkDestroyBuffer(gpu->device, made.buffer, NULL);
        made.buffer = create_unbound(gpu);
        CHECK(vkBindBufferMemory(gpu->device, made.buffer, made.memory, 0));
    }
    VkBufferDeviceAddressInfo query = {TYPE(BUFFER_DEVICE_ADDRESS_INFO), NULL, made.buffer};
    made.address = vkGetBufferDeviceAddress(gpu->device, &query);
    set_name(gpu, VK_OBJECT_TYPE_BUFFER, made.buffer, "cache");
    return made;
}

/* Submits a batch that waits for the value 1 of the semaphore that it returns. */
static VkSemaphore block_queue(const Gpu *gpu) {
    VkSemaphoreTypeCreateInfo timeline = {TYPE(SEMAPHORE_TYPE_CREATE_INFO), NULL,
                                          VK_SEMAPHORE_TYPE_TIMELINE, 0};
    VkSemaphoreCreateInfo info = {TYPE(SEMAPHORE_CREATE_INFO), &timeline, 0};
    VkSemaphore semaphore;
    CHECK(vkCreateSemaphore(gpu->device, &info, NULL, &semaphore));
    VkTimelineSemaphoreSubmitInfo values = {TYPE(TIMELINE_SEMAPHORE_SUBMIT_INFO), NULL, 1,
                                            .pWaitSemaphoreValues = &(uint64_t){1}};
    const VkPipelineStageFlags stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    VkSubmitInfo batch = {TYPE(SUBMIT_INFO), &values, 1, &semaphore, .pWaitDstStageMask = &stages};
    CHECK(vkQueueSubmit(gpu->queue, 1, &batch, VK_NULL_HANDLE));
    return semaphore;
}

int main(int count, char **arguments) {
    options_init(count, arguments);
    Gpu gpu = gpu_create();
    VkCommandPool pool = pool_create(&gpu);
    VkSemaphore gate = number("blocked", 0) ? block_queue(&gpu) : VK_NULL_HANDLE;
    Buffer result = buffer_create(&gpu, RESULT_BYTES, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
    Buffer cache = create_partly_written(&gpu, pool);
    if (option("host", NULL))
        write_file(option("host", NULL), cache.data, BYTES);

    const VkDescriptorSetLayoutBinding bindings[] = {
        {0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL},
        {1, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL},
        {2, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL},
        {3, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 2, VK_SHADER_STAGE_COMPUTE_BIT, NULL}};
    VkDescriptorSetLayoutCreateInfo set_info = {TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), NULL, 0, 4,
                                                bindings};
    VkDescriptorSetLayout set_layout;
    CHECK(vkCreateDescriptorSetLayout(gpu.device, &set_info, NULL, &set_layout));
    const VkPushConstantRange constants = {VK_SHADER_STAGE_COMPUTE_BIT, 0, 16};
    VkPipelineLayoutCreateInfo layout_info = {
        TYPE(PIPELINE_LAYOUT_CREATE_INFO), NULL, 0, 1, &set_layout, 1, &constants};
    VkPipelineLayout layout;
    CHECK(vkCreatePipelineLayout(gpu.device, &layout_info, NULL, &layout));
    const VkDescriptorPoolSize sizes[] = {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 4},
                                          {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, 1}};
    VkDescriptorPoolCreateInfo pool_info = {
        TYPE(DESCRIPTOR_POOL_CREATE_INFO), NULL, 0, 1, 2, sizes};
    VkDescriptorPool set_pool;
    CHECK(vkCreateDescriptorPool(gpu.device, &pool_info, NULL, &set_pool));
    VkDescriptorSetAllocateInfo allocation = {TYPE(DESCRIPTOR_SET_ALLOCATE_INFO), NULL, set_pool, 1,
                                              &set_layout};
    VkDescriptorSet set;
    CHECK(vkAllocateDescriptorSets(gpu.device, &allocation, &set));
    const VkDescriptorBufferInfo ranges[] = {{result.buffer, 0, VK_WHOLE_SIZE},
                                             {cache.buffer, 0, VK_WHOLE_SIZE}};
    for (uint32_t index = 0; index < 4; index++) {
        VkWriteDescriptorSet write = {TYPE(WRITE_DESCRIPTOR_SET),
                                      NULL,
                                      set,
                                      index,
                                      0,
                                      bindings[index].descriptorCount,
                                      bindings[index].descriptorType,
                                      .pBufferInfo = &ranges[index == 1 || index == 2]};
        vkUpdateDescriptorSets(gpu.device, 1, &write, 0, NULL);
    }
    VkShaderModule module = module_create(&gpu, read_file(option("shader", "")));
    VkPipeline pipeline = compute_pipeline_create(&gpu, module, layout);

    VkCommandBuffer commands = commands_begin(&gpu, pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, NULL);
    for (uint32_t index = 0; index < number("dispatches", 1); index++) {
        uint32_t values[] = {index, 0, cache.address, cache.address >> 32};
        vkCmdPushConstants(commands, layout, constants.stageFlags, 0, sizeof values, values);
        vkCmdDispatch(commands, 1, 1, 1);
        barrier(commands);
    }
    CHECK(vkEndCommandBuffer(commands));
    submit(&gpu, commands, VK_NULL_HANDLE);
    VkSemaphoreSignalInfo signal = {TYPE(SEMAPHORE_SIGNAL_INFO), NULL, gate, 1};
    if (gate)
        CHECK(vkSignalSemaphore(gpu.device, &signal));
    CHECK(vkQueueWaitIdle(gpu.queue));
    write_file(option("out", "out"), result.data, RESULT_BYTES);

    vkDestroySemaphore(gpu.device, gate, NULL);
    vkDestroyCommandPool(gpu.device, pool, NULL);
    vkDestroyPipeline(gpu.device, pipeline, NULL);
    vkDestroyShaderModule(gpu.device, module, NULL);
    vkDestroyDescriptorPool(gpu.device, set_pool, NULL);
    vkDestroyPipelineLayout(gpu.device, layout, NULL);
    vkDestroyDescriptorSetLayout(gpu.device, set_layout, NULL);
    buffer_destroy(&gpu, &cache);
    buffer_destroy(&gpu, &result);
    gpu_destroy(&gpu);
    return 0;
}

/* Dispatches with descriptors in a descriptor buffer or in heaps, by the lines of script=FILE.
 * It needs address=1, and with=descriptor_buffer or with=heap,maintenance5, and takes with=object.
 *
 *   buffer NAME FIRST         4096 bytes, whose words count up from FIRST
 *   alias NAME OTHER          a second buffer in the other's memory
 *   destroy NAME              the buffer, and not its memory
 *   put TABLE BINDING ELEMENT NAME OFFSET RANGE     for an image, "picture LEVEL 0"
 *   copy FROM TO              a table's bytes, on the host
 *   transfer FROM TO          the same on the device
 *   kernel FILE               binds it
 *   address NAME OFFSET       sets the address in push data
 *   dispatch TABLE ELEMENT    `secondary` does so in a secondary command buffer
 *   unmap  map                the latter leaves table 0 out
 *   hold  release             submits behind a timeline semaphore, and then signals that
 *   submit  print NAME COUNT
 *
 * A table is one copy of set 0, whose bindings are `types`. Only heaps have set 1: see `mappings`.
 */
#include "harness.h"

#define BUFFER_BYTES 4096
#define TABLE_BYTES 8192
#define TABLES 4
#define SLOT_BYTES 256
/* Of the uniform data in the resource heap. Its reserved range follows. */
#define HEAP_DATA (TABLES * TABLE_BYTES)
#define OWN_BYTES (2 * HEAP_DATA)
#define BINDINGS 5
#define ARRAY_LENGTH 20

static const VkDescriptorType types[BINDINGS] = {
    VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER,
    VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER,
    VK_DESCRIPTOR_TYPE_STORAGE_BUFFER /* an array */};
static const VkSamplerCreateInfo sampler_info = {TYPE(SAMPLER_CREATE_INFO), .maxLod = 1};

static struct Pushed {
    uint32_t element, table, heap_offset, value;
    VkDeviceAddress address;
} pushed = {.heap_offset = 256, .value = 70};

#define MAPPING(set, first, count, from, ...)                                                      \
    {                                                                                              \
        TYPE(DESCRIPTOR_SET_AND_BINDING_MAPPING_EXT), NULL, set, first, count,                     \
            VK_SPIRV_RESOURCE_TYPE_ALL_EXT, VK_DESCRIPTOR_MAPPING_SOURCE_##from##_EXT, {           \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define PUSHED(member) offsetof(struct Pushed, member)

static const VkDescriptorSetAndBindingMappingEXT mappings[] = {
    MAPPING(0, 0, BINDINGS, HEAP_WITH_PUSH_INDEX,
            .pushIndex = {0, PUSHED(table), TABLE_BYTES, SLOT_BYTES}),
    MAPPING(1, 0, 1, PUSH_ADDRESS, .pushAddressOffset = PUSHED(address)),
    MAPPING(1, 1, 1, PUSH_DATA, .pushDataOffset = PUSHED(value)),
    MAPPING(1, 2, 1, RESOURCE_HEAP_DATA, .heapData = {HEAP_DATA, PUSHED(heap_offset)}),
    /* The first two elements of table 0's array. */
    MAPPING(1, 3, 2, HEAP_WITH_CONSTANT_OFFSET, .constantOffset = {4 * SLOT_BYTES, SLOT_BYTES}),
    /* The first words at the pushed address are that same address. */
    MAPPING(1, 5, 1, INDIRECT_ADDRESS, .indirectAddress = {PUSHED(address), 0}),
};

static Gpu gpu;
static bool has_heaps, has_objects;
static VkPhysicalDeviceDescriptorBufferPropertiesEXT sizes;
static Buffer tables, samplers;
static VkBindHeapInfoEXT resource_heap, sampler_heap;
static VkDescriptorSetLayout set_layout;
static VkPipelineLayout layout;
static VkImageViewCreateInfo view_info;
static VkImageView views[2];
static VkSampler sampler;
static VkPipeline pipeline;
static VkShaderEXT object;
static VkSemaphore gate;
static VkCommandPool pool;
static VkCommandBuffer commands;
static struct {
    char name[32];
    Buffer buffer;
} named[32];
static int named_count;

static const VkBufferUsageFlags data_usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                             VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                                             VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
static const VkBufferUsageFlags descriptor_usage =
    VK_BUFFER_USAGE_RESOURCE_DESCRIPTOR_BUFFER_BIT_EXT |
    VK_BUFFER_USAGE_SAMPLER_DESCRIPTOR_BUFFER_BIT_EXT;
static const VkBufferUsageFlags table_usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                              VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                                              VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;

static Buffer *find(const char *name) {
    for (int index = 0; index < named_count; index++)
        if (!strcmp(named[index].name, name))
            return &named[index].buffer;
    abort();
}

static void add(const char *name, Buffer buffer) {
    strcpy(named[named_count].name, name);
    named[named_count++].buffer = buffer;
    set_name(&gpu, VK_OBJECT_TYPE_BUFFER, buffer.buffer, name);
}

static void add_alias(const char *name, Buffer alias) {
    VkBufferCreateInfo info = {TYPE(BUFFER_CREATE_INFO), .size = BUFFER_BYTES, .usage = data_usage};
    CHECK(vkCreateBuffer(gpu.device, &info, NULL, &alias.buffer));
    CHECK(vkBindBufferMemory(gpu.device, alias.buffer, alias.memory, 0));
    VkBufferDeviceAddressInfo query = {TYPE(BUFFER_DEVICE_ADDRESS_INFO), NULL, alias.buffer};
    alias.address = vkGetBufferDeviceAddress(gpu.device, &query);
    add(name, alias);
}

static void create_picture(void) {
    VkImageCreateInfo info = {TYPE(IMAGE_CREATE_INFO),
                              .imageType = VK_IMAGE_TYPE_2D,
                              .format = VK_FORMAT_R32_UINT,
                              .extent = {8, 8, 1},
                              .mipLevels = 2,
                              .arrayLayers = 1,
                              .samples = VK_SAMPLE_COUNT_1_BIT,
                              .usage = VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT};
    VkImage image;
    VkMemoryRequirements needs;
    CHECK(vkCreateImage(gpu.device, &info, NULL, &image));
    vkGetImageMemoryRequirements(gpu.device, image, &needs);
    CHECK(vkBindImageMemory(gpu.device, image, allocate(&gpu, needs, false), 0));
    set_name(&gpu, VK_OBJECT_TYPE_IMAGE, image, "picture");
    view_info = (VkImageViewCreateInfo){
        TYPE(IMAGE_VIEW_CREATE_INFO), .image = image, .viewType = VK_IMAGE_VIEW_TYPE_2D,
        .format = info.format, .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
    for (uint32_t level = 0; level < 2; level++) {
        view_info.subresourceRange.baseMipLevel = level;
        CHECK(vkCreateImageView(gpu.device, &view_info, NULL, &views[level]));
    }
    VkImageMemoryBarrier change = {TYPE(IMAGE_MEMORY_BARRIER), .newLayout = VK_IMAGE_LAYOUT_GENERAL,
                                   .image = image,
                                   .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 2, 0, 1}};
    VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    vkCmdPipelineBarrier(commands, all, all, 0, 0, NULL, 0, NULL, 1, &change);
    barrier(commands);
}

static void create_descriptor_buffer(void) {
    sizes.sType = TYPE(PHYSICAL_DEVICE_DESCRIPTOR_BUFFER_PROPERTIES_EXT);
    VkPhysicalDeviceProperties2 query = {TYPE(PHYSICAL_DEVICE_PROPERTIES_2), .pNext = &sizes};
    vkGetPhysicalDeviceProperties2(gpu.physical, &query);
    tables = buffer_create(&gpu, OWN_BYTES, table_usage | descriptor_usage);
    CHECK(vkCreateSampler(gpu.device, &sampler_info, NULL, &sampler));
    VkDescriptorSetLayoutBinding bindings[BINDINGS];
    for (uint32_t at = 0; at < BINDINGS; at++)
        bindings[at] =
            (VkDescriptorSetLayoutBinding){at, types[at], at == BINDINGS - 1 ? ARRAY_LENGTH : 1,
                                           VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    VkDescriptorSetLayoutCreateInfo set = {
        TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), NULL,
        VK_DESCRIPTOR_SET_LAYOUT_CREATE_DESCRIPTOR_BUFFER_BIT_EXT, BINDINGS, bindings};
    CHECK(vkCreateDescriptorSetLayout(gpu.device, &set, NULL, &set_layout));
    VkPushConstantRange range = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof pushed};
    VkPipelineLayoutCreateInfo info = {
        TYPE(PIPELINE_LAYOUT_CREATE_INFO), NULL, 0, 1, &set_layout, 1, &range};
    CHECK(vkCreatePipelineLayout(gpu.device, &info, NULL, &layout));
}

static VkBindHeapInfoEXT create_heap(Buffer *heap, VkDeviceSize own, VkDeviceSize reserved) {
    *heap =
        buffer_create(&gpu, own + reserved, table_usage | VK_BUFFER_USAGE_DESCRIPTOR_HEAP_BIT_EXT);
    return (VkBindHeapInfoEXT){
        TYPE(BIND_HEAP_INFO_EXT), NULL, {heap->address, own + reserved}, own, reserved};
}

static void create_heaps(void) {
    VkPhysicalDeviceDescriptorHeapPropertiesEXT limits = {
        .sType = TYPE(PHYSICAL_DEVICE_DESCRIPTOR_HEAP_PROPERTIES_EXT)};
    VkPhysicalDeviceProperties2 query = {TYPE(PHYSICAL_DEVICE_PROPERTIES_2), .pNext = &limits};
    vkGetPhysicalDeviceProperties2(gpu.physical, &query);
    resource_heap = create_heap(&tables, OWN_BYTES, limits.minResourceHeapReservedRange);
    sampler_heap = create_heap(&samplers, SLOT_BYTES, limits.minSamplerHeapReservedRange);
    VkHostAddressRangeEXT place = {samplers.data, SLOT_BYTES};
    CHECK(VK(WriteSamplerDescriptorsEXT)(gpu.device, 1, &sampler_info, &place));
    *(uint32_t *)((char *)tables.data + HEAP_DATA + pushed.heap_offset) = 800;
}

/* Both return where the descriptor belongs in its table, and set its size. */
static size_t make_for_buffer(uint32_t binding, uint32_t element, VkDeviceAddressRangeEXT range,
                              uint32_t level, VkHostAddressRangeEXT *made) {
    const size_t all_sizes[BINDINGS] = {
        sizes.storageBufferDescriptorSize, sizes.uniformBufferDescriptorSize,
        sizes.storageImageDescriptorSize, sizes.combinedImageSamplerDescriptorSize,
        sizes.storageBufferDescriptorSize};
    VkDescriptorAddressInfoEXT address = {TYPE(DESCRIPTOR_ADDRESS_INFO_EXT),
                                          .address = range.address, range.size};
    VkDescriptorImageInfo image = {sampler, views[level], VK_IMAGE_LAYOUT_GENERAL};
    VkDescriptorGetInfoEXT info = {
        TYPE(DESCRIPTOR_GET_INFO_EXT), NULL, types[binding], {.pStorageBuffer = &address}};
    if (!range.address)
        info.data.pStorageImage = &image;
    made->size = all_sizes[binding];
    VK(GetDescriptorEXT)(gpu.device, &info, made->size, made->address);
    VkDeviceSize offset;
    VK(GetDescriptorSetLayoutBindingOffsetEXT)(gpu.device, set_layout, binding, &offset);
    return offset + element * made->size;
}

static size_t make_for_heap(uint32_t binding, uint32_t element, VkDeviceAddressRangeEXT range,
                            uint32_t level, VkHostAddressRangeEXT *made) {
    view_info.subresourceRange.baseMipLevel = level;
    VkImageDescriptorInfoEXT image = {TYPE(IMAGE_DESCRIPTOR_INFO_EXT), NULL, &view_info,
                                      VK_IMAGE_LAYOUT_GENERAL};
    VkResourceDescriptorInfoEXT info = {
        TYPE(RESOURCE_DESCRIPTOR_INFO_EXT), NULL, types[binding], {.pAddressRange = &range}};
    if (!range.address)
        info.data.pImage = &image;
    if (info.type == VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER)
        info.type = VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE;
    CHECK(VK(WriteResourceDescriptorsEXT)(gpu.device, 1, &info, made));
    made->size = VK(GetPhysicalDeviceDescriptorSizeEXT)(gpu.physical, info.type);
    return (binding + element) * SLOT_BYTES;
}

static char *table_at(uint32_t table) {
    return (char *)tables.data + table * TABLE_BYTES;
}

/* It is made elsewhere and then copied, as programs do. */
static void put(const uint32_t *place, const char *name, uint32_t offset, uint32_t size) {
    _Alignas(SLOT_BYTES) char bytes[SLOT_BYTES] = {0};
    VkHostAddressRangeEXT made = {bytes, sizeof bytes};
    VkDeviceAddressRangeEXT range = {size ? find(name)->address + offset : 0, size};
    size_t at = (has_heaps ? make_for_heap : make_for_buffer)(place[1], place[2], range,
                                                              size ? 0 : offset, &made);
    memcpy(table_at(place[0]) + at, bytes, made.size);
}

static void create_kernel(Bytes code) {
    VkShaderDescriptorSetAndBindingMappingInfoEXT mapped = {
        TYPE(SHADER_DESCRIPTOR_SET_AND_BINDING_MAPPING_INFO_EXT), NULL,
        sizeof mappings / sizeof *mappings, mappings};
    if (has_objects) {
        VkShaderCreateInfoEXT info = {TYPE(SHADER_CREATE_INFO_EXT),
                                      &mapped,
                                      VK_SHADER_CREATE_DESCRIPTOR_HEAP_BIT_EXT,
                                      VK_SHADER_STAGE_COMPUTE_BIT,
                                      .codeType = VK_SHADER_CODE_TYPE_SPIRV_EXT,
                                      code.size,
                                      code.data,
                                      "main"};
        CHECK(VK(CreateShadersEXT)(gpu.device, 1, &info, NULL, &object));
        return;
    }
    VkPipelineCreateFlags2CreateInfo flags = {TYPE(PIPELINE_CREATE_FLAGS_2_CREATE_INFO), NULL,
                                              VK_PIPELINE_CREATE_2_DESCRIPTOR_HEAP_BIT_EXT};
    VkComputePipelineCreateInfo info = {
        TYPE(COMPUTE_PIPELINE_CREATE_INFO),
        has_heaps ? &flags : NULL,
        has_heaps ? 0 : VK_PIPELINE_CREATE_DESCRIPTOR_BUFFER_BIT_EXT,
        {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), has_heaps ? &mapped : NULL, 0,
         VK_SHADER_STAGE_COMPUTE_BIT, module_create(&gpu, code), "main", NULL},
        .layout = layout};
    CHECK(vkCreateComputePipelines(gpu.device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
}

static void bind_heaps(void) {
    if (has_heaps) {
        VK(CmdBindResourceHeapEXT)(commands, &resource_heap);
        VK(CmdBindSamplerHeapEXT)(commands, &sampler_heap);
    }
}

static void dispatch(VkCommandBuffer into) {
    const VkPipelineBindPoint point = VK_PIPELINE_BIND_POINT_COMPUTE;
    if (has_objects)
        VK(CmdBindShadersEXT)(into, 1, &(VkShaderStageFlagBits){VK_SHADER_STAGE_COMPUTE_BIT},
                              &object);
    else
        vkCmdBindPipeline(into, point, pipeline);
    if (has_heaps) {
        VkPushDataInfoEXT push = {TYPE(PUSH_DATA_INFO_EXT), .data = {&pushed, sizeof pushed}};
        VK(CmdPushDataEXT)(into, &push);
    } else {
        VkDescriptorBufferBindingInfoEXT info = {TYPE(DESCRIPTOR_BUFFER_BINDING_INFO_EXT), NULL,
                                                 tables.address, table_usage | descriptor_usage};
        VK(CmdBindDescriptorBuffersEXT)(into, 1, &info);
        VK(CmdSetDescriptorBufferOffsetsEXT)(into, point, layout, 0, 1, &(uint32_t){0},
                                             &(VkDeviceSize){pushed.table * TABLE_BYTES});
        vkCmdPushConstants(into, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof pushed, &pushed);
    }
    vkCmdDispatch(into, 1, 1, 1);
    barrier(into);
}

static void dispatch_in_secondary(void) {
    VkCommandBufferAllocateInfo info = {TYPE(COMMAND_BUFFER_ALLOCATE_INFO), NULL, pool,
                                        VK_COMMAND_BUFFER_LEVEL_SECONDARY, 1};
    VkCommandBufferInheritanceDescriptorHeapInfoEXT heaps = {
        TYPE(COMMAND_BUFFER_INHERITANCE_DESCRIPTOR_HEAP_INFO_EXT), NULL, &sampler_heap,
        &resource_heap};
    VkCommandBufferInheritanceInfo inherited = {TYPE(COMMAND_BUFFER_INHERITANCE_INFO),
                                                .pNext = has_heaps ? &heaps : NULL};
    VkCommandBufferBeginInfo begin = {TYPE(COMMAND_BUFFER_BEGIN_INFO),
                                      .pInheritanceInfo = &inherited};
    VkCommandBuffer secondary;
    CHECK(vkAllocateCommandBuffers(gpu.device, &info, &secondary));
    CHECK(vkBeginCommandBuffer(secondary, &begin));
    dispatch(secondary);
    CHECK(vkEndCommandBuffer(secondary));
    vkCmdExecuteCommands(commands, 1, &secondary);
}

static void begin(void) {
    commands = commands_begin(&gpu, pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
    bind_heaps();
}

static void hold(void) {
    VkSemaphoreTypeCreateInfo type = {TYPE(SEMAPHORE_TYPE_CREATE_INFO), NULL,
                                      VK_SEMAPHORE_TYPE_TIMELINE, 0};
    VkSemaphoreCreateInfo semaphore = {TYPE(SEMAPHORE_CREATE_INFO), &type, 0};
    CHECK(vkCreateSemaphore(gpu.device, &semaphore, NULL, &gate));
    VkTimelineSemaphoreSubmitInfo values = {
        TYPE(TIMELINE_SEMAPHORE_SUBMIT_INFO), NULL, 1, &(uint64_t){1}, 0, NULL};
    VkPipelineStageFlags stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    VkSubmitInfo info = {TYPE(SUBMIT_INFO), &values, 1, &gate, &stages, 1, &commands, 0, NULL};
    CHECK(vkEndCommandBuffer(commands));
    CHECK(vkQueueSubmit(gpu.queue, 1, &info, VK_NULL_HANDLE));
    begin();
}

static void run(const char *line) {
    char name[1024], other[32];
    uint32_t place[3], first, second;
    if (sscanf(line, " buffer %31s %u", name, &first) == 2) {
        add(name, buffer_create(&gpu, BUFFER_BYTES, data_usage));
        for (uint32_t index = 0; index < BUFFER_BYTES / sizeof index; index++)
            ((uint32_t *)find(name)->data)[index] = first + index;
    } else if (sscanf(line, " alias %31s %31s", name, other) == 2) {
        add_alias(name, *find(other));
    } else if (sscanf(line, " destroy %31s", name) == 1) {
        vkDestroyBuffer(gpu.device, find(name)->buffer, NULL);
    } else if (sscanf(line, " put %u %u %u %31s %u %u", place, place + 1, place + 2, name, &first,
                      &second) == 6) {
        put(place, name, first, second);
    } else if (sscanf(line, " copy %u %u", &first, &second) == 2) {
        memcpy(table_at(second), table_at(first), TABLE_BYTES);
    } else if (sscanf(line, " transfer %u %u", &first, &second) == 2) {
        VkBufferCopy region = {first * TABLE_BYTES, second * TABLE_BYTES, TABLE_BYTES};
        vkCmdCopyBuffer(commands, tables.buffer, tables.buffer, 1, &region);
        barrier(commands);
    } else if (sscanf(line, " kernel %1023[^\n]", name) == 1) {
        create_kernel(read_file(name));
    } else if (sscanf(line, " address %31s %u", name, &first) == 2) {
        pushed.address = find(name)->address + first;
        memcpy((char *)find(name)->data + first, &pushed.address, sizeof pushed.address);
    } else if (sscanf(line, " dispatch %u %u", &pushed.table, &pushed.element) == 2) {
        dispatch(commands);
    } else if (sscanf(line, " secondary %u %u", &pushed.table, &pushed.element) == 2) {
        dispatch_in_secondary();
    } else if (sscanf(line, " print %31s %u", name, &first) == 2) {
        printf("%s:", name);
        for (uint32_t index = 0; index < first; index++)
            printf(" %u", ((uint32_t *)find(name)->data)[index]);
        printf("\n");
    } else if (strstr(line, "submit")) {
        submit_and_wait(&gpu, commands);
        begin();
    } else if (strstr(line, "hold")) {
        hold();
    } else if (strstr(line, "release")) {
        CHECK(vkSignalSemaphore(
            gpu.device, &(VkSemaphoreSignalInfo){TYPE(SEMAPHORE_SIGNAL_INFO), NULL, gate, 1}));
    } else if (strstr(line, "unmap")) {
        vkUnmapMemory(gpu.device, tables.memory);
    } else if (strstr(line, "map")) {
        CHECK(vkMapMemory(gpu.device, tables.memory, TABLE_BYTES, VK_WHOLE_SIZE, 0, &tables.data));
        tables.data = (char *)tables.data - TABLE_BYTES;
    } else if (sscanf(line, "%31s", name) == 1) {
        abort();
    }
}

int main(int count, char **arguments) {
    options_init(count, arguments);
    gpu = gpu_create();
    has_heaps = strstr(option("with", ""), "heap");
    has_objects = strstr(option("with", ""), "object");
    (has_heaps ? create_heaps : create_descriptor_buffer)();
    set_name(&gpu, VK_OBJECT_TYPE_BUFFER, tables.buffer, "tables");
    pool = pool_create(&gpu);
    begin();
    create_picture();
    FILE *script = fopen(option("script", NULL), "r");
    for (char line[1100]; fgets(line, sizeof line, script);)
        run(line);
    return fclose(script);
}

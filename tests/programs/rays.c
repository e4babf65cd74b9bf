/* Traces 2x3 rays at one box. The push constant is the scene's address.
 *
 *   rgen= rmiss= rcall= rint= rahit= rchit=   a file for each stage   deferred=1
 *   bind=1   also pushes the scene as the descriptor at binding 0, which needs with=push */
#include "harness.h"

#define STAGE_COUNT 6
#define GROUP_COUNT 4
#define RECORD_BYTES 256
#define ADDRESSED VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT
#define UNUSED VK_SHADER_UNUSED_KHR

typedef struct {
    VkAccelerationStructureKHR handle;
    VkDeviceAddress address;
    Buffer input, storage, scratch;
} Structure;

static const VkPushConstantRange constants = {VK_SHADER_STAGE_RAYGEN_BIT_KHR, 0, 8};
static Gpu gpu;
static VkCommandPool pool;

static Structure build(bool is_top, const void *input, size_t size) {
    Structure made = {0};
    made.input = buffer_create(
        &gpu, size,
        ADDRESSED | VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_BIT_KHR);
    memcpy(made.input.data, input, size);
    VkAccelerationStructureGeometryKHR geometry = {
        TYPE(ACCELERATION_STRUCTURE_GEOMETRY_KHR),
        .geometryType = is_top ? VK_GEOMETRY_TYPE_INSTANCES_KHR : VK_GEOMETRY_TYPE_AABBS_KHR,
        .flags = VK_GEOMETRY_NO_DUPLICATE_ANY_HIT_INVOCATION_BIT_KHR};
    if (is_top)
        geometry.geometry.instances = (VkAccelerationStructureGeometryInstancesDataKHR){
            TYPE(ACCELERATION_STRUCTURE_GEOMETRY_INSTANCES_DATA_KHR), .data = {made.input.address}};
    else
        geometry.geometry.aabbs = (VkAccelerationStructureGeometryAabbsDataKHR){
            TYPE(ACCELERATION_STRUCTURE_GEOMETRY_AABBS_DATA_KHR), NULL, {made.input.address}, size};
    VkAccelerationStructureBuildGeometryInfoKHR info = {
        TYPE(ACCELERATION_STRUCTURE_BUILD_GEOMETRY_INFO_KHR),
        .type = is_top ? VK_ACCELERATION_STRUCTURE_TYPE_TOP_LEVEL_KHR
                       : VK_ACCELERATION_STRUCTURE_TYPE_BOTTOM_LEVEL_KHR,
        .geometryCount = 1, .pGeometries = &geometry};
    VkAccelerationStructureBuildSizesInfoKHR sizes = {
        .sType = TYPE(ACCELERATION_STRUCTURE_BUILD_SIZES_INFO_KHR)};
    VK(GetAccelerationStructureBuildSizesKHR)(
        gpu.device, VK_ACCELERATION_STRUCTURE_BUILD_TYPE_DEVICE_KHR, &info, &(uint32_t){1}, &sizes);
    made.storage =
        buffer_create(&gpu, sizes.accelerationStructureSize,
                      ADDRESSED | VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_STORAGE_BIT_KHR);
    made.scratch = buffer_create(&gpu, sizes.buildScratchSize + RECORD_BYTES,
                                 ADDRESSED | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
    VkAccelerationStructureCreateInfoKHR create = {
        TYPE(ACCELERATION_STRUCTURE_CREATE_INFO_KHR), .buffer = made.storage.buffer,
        .size = sizes.accelerationStructureSize, .type = info.type};
    CHECK(VK(CreateAccelerationStructureKHR)(gpu.device, &create, NULL, &made.handle));
    info.dstAccelerationStructure = made.handle;
    info.scratchData.deviceAddress = (made.scratch.address + RECORD_BYTES - 1) & -RECORD_BYTES;
    const VkAccelerationStructureBuildRangeInfoKHR one = {.primitiveCount = 1}, *ranges = &one;
    VkCommandBuffer commands = commands_begin(&gpu, pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
    VK(CmdBuildAccelerationStructuresKHR)(commands, 1, &info, &ranges);
    submit_and_wait(&gpu, commands);
    VkAccelerationStructureDeviceAddressInfoKHR query = {
        TYPE(ACCELERATION_STRUCTURE_DEVICE_ADDRESS_INFO_KHR), NULL, made.handle};
    made.address = VK(GetAccelerationStructureDeviceAddressKHR)(gpu.device, &query);
    return made;
}

static void release(Structure *structure) {
    VK(DestroyAccelerationStructureKHR)(gpu.device, structure->handle, NULL);
    buffer_destroy(&gpu, &structure->input);
    buffer_destroy(&gpu, &structure->storage);
    buffer_destroy(&gpu, &structure->scratch);
}

static VkPipeline create_pipeline(VkPipelineLayout layout) {
    const char *names[STAGE_COUNT] = {"rgen", "rmiss", "rcall", "rint", "rahit", "rchit"};
    const VkShaderStageFlagBits bits[STAGE_COUNT] = {
        VK_SHADER_STAGE_RAYGEN_BIT_KHR,   VK_SHADER_STAGE_MISS_BIT_KHR,
        VK_SHADER_STAGE_CALLABLE_BIT_KHR, VK_SHADER_STAGE_INTERSECTION_BIT_KHR,
        VK_SHADER_STAGE_ANY_HIT_BIT_KHR,  VK_SHADER_STAGE_CLOSEST_HIT_BIT_KHR};
    VkPipelineShaderStageCreateInfo stages[STAGE_COUNT];
    for (int index = 0; index < STAGE_COUNT; index++) {
        Bytes code = read_file(option(names[index], ""));
        stages[index] = (VkPipelineShaderStageCreateInfo){
            TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = bits[index],
            .module = module_create(&gpu, code), .pName = "main"};
        free(code.data);
    }
    const VkStructureType type = TYPE(RAY_TRACING_SHADER_GROUP_CREATE_INFO_KHR);
    const VkRayTracingShaderGroupTypeKHR general = VK_RAY_TRACING_SHADER_GROUP_TYPE_GENERAL_KHR;
    VkRayTracingShaderGroupCreateInfoKHR groups[GROUP_COUNT] = {
        {type, NULL, general, 0, UNUSED, UNUSED, UNUSED, NULL},
        {type, NULL, general, 1, UNUSED, UNUSED, UNUSED, NULL},
        {type, NULL, VK_RAY_TRACING_SHADER_GROUP_TYPE_PROCEDURAL_HIT_GROUP_KHR, UNUSED, 5, 4, 3,
         NULL},
        {type, NULL, general, 2, UNUSED, UNUSED, UNUSED, NULL}};
    VkRayTracingPipelineCreateInfoKHR info = {TYPE(RAY_TRACING_PIPELINE_CREATE_INFO_KHR),
                                              NULL,
                                              0,
                                              STAGE_COUNT,
                                              stages,
                                              GROUP_COUNT,
                                              groups,
                                              1,
                                              .layout = layout};
    VkDeferredOperationKHR deferred = VK_NULL_HANDLE;
    VkPipeline pipeline;
    if (number("deferred", 0))
        CHECK(VK(CreateDeferredOperationKHR)(gpu.device, NULL, &deferred));
    VkResult result = VK(CreateRayTracingPipelinesKHR)(gpu.device, deferred, VK_NULL_HANDLE, 1,
                                                       &info, NULL, &pipeline);
    if (result == VK_OPERATION_DEFERRED_KHR) {
        while (VK(DeferredOperationJoinKHR)(gpu.device, deferred) == VK_THREAD_IDLE_KHR) {
        }
        result = VK(GetDeferredOperationResultKHR)(gpu.device, deferred);
    }
    CHECK(result);
    VK(DestroyDeferredOperationKHR)(gpu.device, deferred, NULL);
    for (int index = 0; index < STAGE_COUNT; index++)
        vkDestroyShaderModule(gpu.device, stages[index].module, NULL);
    return pipeline;
}

static VkDescriptorSetLayout create_set_layout(void) {
    VkDescriptorSetLayoutBinding binding = {0, VK_DESCRIPTOR_TYPE_ACCELERATION_STRUCTURE_KHR, 1,
                                            constants.stageFlags, NULL};
    VkDescriptorSetLayoutCreateInfo info = {TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), NULL,
                                            VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT, 1,
                                            &binding};
    VkDescriptorSetLayout made;
    CHECK(vkCreateDescriptorSetLayout(gpu.device, &info, NULL, &made));
    return made;
}

static void push_scene(VkCommandBuffer commands, VkPipelineLayout layout, const Structure *scene) {
    VkWriteDescriptorSetAccelerationStructureKHR structures = {
        TYPE(WRITE_DESCRIPTOR_SET_ACCELERATION_STRUCTURE_KHR), NULL, 1, &scene->handle};
    VkWriteDescriptorSet write = {TYPE(WRITE_DESCRIPTOR_SET), &structures, .descriptorCount = 1,
                                  .descriptorType = VK_DESCRIPTOR_TYPE_ACCELERATION_STRUCTURE_KHR};
    set_name(&gpu, VK_OBJECT_TYPE_ACCELERATION_STRUCTURE_KHR, scene->handle, "scene");
    VK(CmdPushDescriptorSetKHR)(commands, VK_PIPELINE_BIND_POINT_RAY_TRACING_KHR, layout, 0, 1,
                                &write);
}

static void trace(VkPipeline pipeline, VkPipelineLayout layout, const Structure *scene) {
    VkPhysicalDeviceRayTracingPipelinePropertiesKHR sizes = {
        .sType = TYPE(PHYSICAL_DEVICE_RAY_TRACING_PIPELINE_PROPERTIES_KHR)};
    VkPhysicalDeviceProperties2 query = {TYPE(PHYSICAL_DEVICE_PROPERTIES_2), .pNext = &sizes};
    vkGetPhysicalDeviceProperties2(gpu.physical, &query);
    Buffer table = buffer_create(&gpu, (GROUP_COUNT + 1) * RECORD_BYTES,
                                 ADDRESSED | VK_BUFFER_USAGE_SHADER_BINDING_TABLE_BIT_KHR);
    VkStridedDeviceAddressRegionKHR regions[GROUP_COUNT];
    for (uint32_t group = 0; group < GROUP_COUNT; group++) {
        size_t offset = -table.address % RECORD_BYTES + group * RECORD_BYTES;
        CHECK(VK(GetRayTracingShaderGroupHandlesKHR)(gpu.device, pipeline, group, 1,
                                                     sizes.shaderGroupHandleSize,
                                                     (char *)table.data + offset));
        regions[group] =
            (VkStridedDeviceAddressRegionKHR){table.address + offset, RECORD_BYTES, RECORD_BYTES};
    }
    VkCommandBuffer commands = commands_begin(&gpu, pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_RAY_TRACING_KHR, pipeline);
    vkCmdPushConstants(commands, layout, constants.stageFlags, 0, constants.size, &scene->address);
    if (number("bind", 0))
        push_scene(commands, layout, scene);
    VK(CmdTraceRaysKHR)(commands, &regions[0], &regions[1], &regions[2], &regions[3], 2, 3, 1);
    submit_and_wait(&gpu, commands);
    buffer_destroy(&gpu, &table);
}

int main(int count, char **arguments) {
    options_init(count, arguments);
    gpu = gpu_create();
    pool = pool_create(&gpu);
    VkAabbPositionsKHR box = {-0.5f, -0.5f, 1, 0.5f, 9, 2};
    Structure bottom = build(false, &box, sizeof box);
    VkAccelerationStructureInstanceKHR instance = {{{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}},
                                                   .mask = 0xff,
                                                   .accelerationStructureReference =
                                                       bottom.address};
    Structure top = build(true, &instance, sizeof instance);
    VkDescriptorSetLayout set = number("bind", 0) ? create_set_layout() : VK_NULL_HANDLE;
    VkPipelineLayoutCreateInfo info = {
        TYPE(PIPELINE_LAYOUT_CREATE_INFO), NULL, 0, set != VK_NULL_HANDLE, &set, 1, &constants};
    VkPipelineLayout layout;
    CHECK(vkCreatePipelineLayout(gpu.device, &info, NULL, &layout));
    VkPipeline pipeline = create_pipeline(layout);
    trace(pipeline, layout, &top);
    vkDestroyPipeline(gpu.device, pipeline, NULL);
    vkDestroyPipelineLayout(gpu.device, layout, NULL);
    vkDestroyDescriptorSetLayout(gpu.device, set, NULL);
    vkDestroyCommandPool(gpu.device, pool, NULL);
    release(&top);
    release(&bottom);
    gpu_destroy(&gpu);
    return 0;
}

/* Runs a compute shader once in a pipeline with descriptor heaps. Its storage buffer, at set 0 and
 * binding 0, is mapped to a bare address.
 *
 *   shader=FILE  out=FILE   It needs with=heap,maintenance5 and address=1. */
#include "harness.h"

#define DATA_BYTES 4096

static VkPipeline create_pipeline(const Gpu *gpu, VkShaderModule module) {
    VkDescriptorSetAndBindingMappingEXT mapping = {
        TYPE(DESCRIPTOR_SET_AND_BINDING_MAPPING_EXT), .bindingCount = 1,
        .resourceMask = VK_SPIRV_RESOURCE_TYPE_READ_WRITE_STORAGE_BUFFER_BIT_EXT,
        .source = VK_DESCRIPTOR_MAPPING_SOURCE_PUSH_ADDRESS_EXT};
    VkShaderDescriptorSetAndBindingMappingInfoEXT mappings = {
        TYPE(SHADER_DESCRIPTOR_SET_AND_BINDING_MAPPING_INFO_EXT), NULL, 1, &mapping};
    VkPipelineCreateFlags2CreateInfo flags = {TYPE(PIPELINE_CREATE_FLAGS_2_CREATE_INFO), NULL,
                                              VK_PIPELINE_CREATE_2_DESCRIPTOR_HEAP_BIT_EXT};
    VkComputePipelineCreateInfo info = {TYPE(COMPUTE_PIPELINE_CREATE_INFO), &flags,
                                        .stage = {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO),
                                                  &mappings, 0, VK_SHADER_STAGE_COMPUTE_BIT, module,
                                                  "main", NULL}};
    VkPipeline pipeline;
    CHECK(vkCreateComputePipelines(gpu->device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
    return pipeline;
}

int main(int count, char **arguments) {
    options_init(count, arguments);
    Gpu gpu = gpu_create();
    Buffer data = buffer_create(&gpu, DATA_BYTES,
                                VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                    VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT);
    VkShaderModule module = module_create(&gpu, read_file(option("shader", NULL)));
    VkPipeline pipeline = create_pipeline(&gpu, module);
    VkCommandPool pool = pool_create(&gpu);
    VkCommandBuffer commands = commands_begin(&gpu, pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
    VkPushDataInfoEXT push = {TYPE(PUSH_DATA_INFO_EXT),
                              .data = {&data.address, sizeof data.address}};
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    VK(CmdPushDataEXT)(commands, &push);
    vkCmdDispatch(commands, 1, 1, 1);
    barrier(commands);
    submit_and_wait(&gpu, commands);
    write_file(option("out", "out"), data.data, DATA_BYTES);
    vkDestroyCommandPool(gpu.device, pool, NULL);
    vkDestroyPipeline(gpu.device, pipeline, NULL);
    vkDestroyShaderModule(gpu.device, module, NULL);
    buffer_destroy(&gpu, &data);
    gpu_destroy(&gpu);
    return 0;
}

/* What the test programs share. Each takes options as name=value arguments. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "vulkan_core.h"

/* The status by which a program says that the driver lacks what it prints on stderr. */
#define LACKS_FEATURE 77

#define TYPE(name) VK_STRUCTURE_TYPE_##name
#define CHECK(call) check((call), #call)
/* Any command, through the loader's trampolines, which serve every device. */
#define VK(name)                                                                                   \
    ({                                                                                             \
        static _Atomic PFN_vk##name function;                                                      \
        if (!function)                                                                             \
            function = (PFN_vk##name)find_command("vk" #name);                                     \
        (PFN_vk##name) function;                                                                   \
    })

typedef struct {
    VkInstance instance;
    VkPhysicalDevice physical;
    VkDevice device;
    VkQueue queue;
    uint32_t family;
    VkDebugUtilsMessengerEXT messenger;
} Gpu;

typedef struct {
    VkBuffer buffer;
    VkDeviceMemory memory;
    void *data;
    VkDeviceAddress address;
} Buffer;

typedef struct {
    void *data;
    size_t size;
} Bytes;

void options_init(int count, char **arguments);
const char *option(const char *name, const char *fallback);
long number(const char *name, long fallback);
bool option_is(const char *name, const char *value);

void check(VkResult result, const char *call);
PFN_vkVoidFunction find_command(const char *name);
double seconds(void);
Bytes read_file(const char *path);
void write_file(const char *path, const void *data, size_t size);

Gpu gpu_create(void);
void gpu_destroy(Gpu *gpu);
void set_name(const Gpu *gpu, VkObjectType type, const void *handle, const char *name);

VkDeviceMemory allocate(const Gpu *gpu, VkMemoryRequirements needs, bool with_address);
Buffer buffer_create(const Gpu *gpu, VkDeviceSize size, VkBufferUsageFlags usage);
void buffer_destroy(const Gpu *gpu, Buffer *buffer);
VkShaderModule module_create(const Gpu *gpu, Bytes code);
VkPipeline compute_pipeline_create(const Gpu *gpu, VkShaderModule module, VkPipelineLayout layout);

VkCommandPool pool_create(const Gpu *gpu);
VkCommandBuffer commands_begin(const Gpu *gpu, VkCommandPool pool, VkCommandBufferLevel level);
void submit(const Gpu *gpu, VkCommandBuffer commands, VkFence fence);
/* Ends the command buffer, submits it, and waits. */
void submit_and_wait(const Gpu *gpu, VkCommandBuffer commands);
void barrier(VkCommandBuffer commands);

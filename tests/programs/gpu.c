/* Makes the instance and the device.
 *
 *   api=MINOR       the Vulkan version to ask for (default 3)
 *   features=HOW    none, pointer, features2, own-off, own-on, unknown, or by default core
 *   with=A,B        sets of extensions from the table below
 *   address=1  robust=1  stores=1  memory_model=1  own_validation=1  family=N  queue_flags=N
 *   queues=2        makes two of the last family
 *
 * Nothing that printing needs is enabled unless it is asked for, and the structures are read-only,
 * as they would be in a program that declares them const. */
#include <sys/mman.h>

#include "harness.h"

#define PAGE_SPAN 65536

static _Thread_local VkInstance current_instance;
static VkInstance _Atomic first_instance;

static const struct {
    const char *name;
    const char *extensions[3];
    VkStructureType features[2];
} sets[] = {
    {"maintenance5", {"VK_KHR_maintenance5"}, {TYPE(PHYSICAL_DEVICE_MAINTENANCE_5_FEATURES)}},
    {"object", {"VK_EXT_shader_object"}, {TYPE(PHYSICAL_DEVICE_SHADER_OBJECT_FEATURES_EXT)}},
    {"library",
     {"VK_KHR_pipeline_library", "VK_EXT_graphics_pipeline_library"},
     {TYPE(PHYSICAL_DEVICE_GRAPHICS_PIPELINE_LIBRARY_FEATURES_EXT)}},
    {"descriptor_buffer",
     {"VK_EXT_descriptor_buffer"},
     {TYPE(PHYSICAL_DEVICE_DESCRIPTOR_BUFFER_FEATURES_EXT)}},
    {"mesh", {"VK_EXT_mesh_shader"}, {TYPE(PHYSICAL_DEVICE_MESH_SHADER_FEATURES_EXT)}},
    {"rays",
     {"VK_KHR_ray_tracing_pipeline", "VK_KHR_acceleration_structure",
      "VK_KHR_deferred_host_operations"},
     {TYPE(PHYSICAL_DEVICE_RAY_TRACING_PIPELINE_FEATURES_KHR),
      TYPE(PHYSICAL_DEVICE_ACCELERATION_STRUCTURE_FEATURES_KHR)}},
    {"matrix",
     {"VK_KHR_cooperative_matrix"},
     {TYPE(PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR)}},
    {"matrix2",
     {"VK_NV_cooperative_matrix2"},
     {TYPE(PHYSICAL_DEVICE_COOPERATIVE_MATRIX_2_FEATURES_NV)}},
    {"heap", {"VK_EXT_descriptor_heap"}, {TYPE(PHYSICAL_DEVICE_DESCRIPTOR_HEAP_FEATURES_EXT)}},
    {"untyped",
     {"VK_KHR_shader_untyped_pointers"},
     {TYPE(PHYSICAL_DEVICE_SHADER_UNTYPED_POINTERS_FEATURES_KHR)}},
    {"atomic_float",
     {"VK_EXT_shader_atomic_float"},
     {TYPE(PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT)}},
    {"multi_draw", {"VK_EXT_multi_draw"}, {TYPE(PHYSICAL_DEVICE_MULTI_DRAW_FEATURES_EXT)}},
    {"identifier", {"VK_EXT_shader_module_identifier"}, {0}},
    {"pipeline_binary", {"VK_KHR_pipeline_binary"}, {0}},
    {"generated", {"VK_EXT_device_generated_commands", "VK_KHR_maintenance5"}, {0}},
    {"ext_address", {"VK_EXT_buffer_device_address"}, {0}},
    {"host_memory", {"VK_EXT_external_memory_host"}, {0}},
    {"memory_fd", {"VK_KHR_external_memory_fd"}, {0}},
    {"zeroed",
     {"VK_EXT_zero_initialize_device_memory"},
     {TYPE(PHYSICAL_DEVICE_ZERO_INITIALIZE_DEVICE_MEMORY_FEATURES_EXT)}},
    {"push", {"VK_KHR_push_descriptor"}, {0}},
    {"maintenance6", {"VK_KHR_maintenance6"}, {TYPE(PHYSICAL_DEVICE_MAINTENANCE_6_FEATURES)}},
    {"null", {"VK_EXT_robustness2"}, {TYPE(PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT)}},
    {"mutable",
     {"VK_EXT_mutable_descriptor_type"},
     {TYPE(PHYSICAL_DEVICE_MUTABLE_DESCRIPTOR_TYPE_FEATURES_EXT)}},
};

/* The features that the tests use come first in their structures. */
typedef struct {
    VkStructureType type;
    void *next;
    VkBool32 flags[16];
} AnyFeatures;

typedef struct {
    VkDeviceCreateInfo info;
    VkDeviceQueueCreateInfo queues[2];
    float priorities[2];
    const char *extensions[16];
    VkPhysicalDeviceFeatures2 features2;
    VkPhysicalDeviceVulkan11Features core11;
    VkPhysicalDeviceVulkan12Features core12;
    VkPhysicalDeviceVulkan13Features core13;
    VkPhysicalDeviceBufferDeviceAddressFeatures address;
    AnyFeatures others[16];
    int other_count;
} Request;

PFN_vkVoidFunction find_command(const char *name) {
    return vkGetInstanceProcAddr(current_instance ? current_instance : first_instance, name);
}

static VkBool32 report(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                       VkDebugUtilsMessageTypeFlagsEXT types,
                       const VkDebugUtilsMessengerCallbackDataEXT *data, void *context) {
    (void)severity, (void)types, (void)context;
    fprintf(stderr, "VALIDATION %s: %s\n", data->pMessageIdName, data->pMessage);
    return VK_FALSE;
}

static void create_instance(Gpu *gpu) {
    const char *extension = "VK_EXT_debug_utils", *layer = "VK_LAYER_KHRONOS_validation";
    VkDebugUtilsMessengerCreateInfoEXT messenger = {
        TYPE(DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT),
        .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT, .pfnUserCallback = report};
    VkApplicationInfo application = {TYPE(APPLICATION_INFO), .pApplicationName = "test",
                                     .pEngineName = option("engine", NULL),
                                     .apiVersion = VK_MAKE_API_VERSION(0, 1, number("api", 3), 0)};
    VkInstanceCreateInfo info = {TYPE(INSTANCE_CREATE_INFO),  &messenger, 0, &application,
                                 number("own_validation", 0), &layer,     1, &extension};
    CHECK(vkCreateInstance(&info, NULL, &gpu->instance));
    first_instance = current_instance = gpu->instance;
    CHECK(VK(CreateDebugUtilsMessengerEXT)(gpu->instance, &messenger, NULL, &gpu->messenger));
    CHECK(vkEnumeratePhysicalDevices(gpu->instance, &(uint32_t){1}, &gpu->physical));
}

static bool offers(const Gpu *gpu, const char *name) {
    uint32_t count = 512;
    VkExtensionProperties *all = calloc(count, sizeof *all);
    vkEnumerateDeviceExtensionProperties(gpu->physical, NULL, &count, all);
    while (count && strcmp(all[count - 1].extensionName, name))
        count--;
    free(all);
    return count;
}

static void add_extension(const Gpu *gpu, Request *request, const char *name) {
    if (!offers(gpu, name)) {
        fprintf(stderr, "%s\n", name);
        _Exit(LACKS_FEATURE);
    }
    request->extensions[request->info.enabledExtensionCount++] = name;
}

static void prepend(Request *request, void *structure) {
    memcpy((char *)structure + offsetof(AnyFeatures, next), &request->info.pNext, sizeof(void *));
    request->info.pNext = structure;
}

static void add_features(Request *request, VkStructureType type) {
    AnyFeatures *features = &request->others[request->other_count++];
    bool needs_second = type == TYPE(PHYSICAL_DEVICE_MESH_SHADER_FEATURES_EXT) ||
                        type == TYPE(PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT);
    *features = (AnyFeatures){type, NULL, {VK_TRUE, needs_second}};
    /* Flexible dimensions, reductions, conversions and per-element operations. */
    if (type == TYPE(PHYSICAL_DEVICE_COOPERATIVE_MATRIX_2_FEATURES_NV))
        *features = (AnyFeatures){type, NULL, {VK_FALSE, VK_TRUE, VK_TRUE, VK_TRUE, VK_TRUE}};
    /* Null descriptors alone. */
    if (type == TYPE(PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT))
        *features = (AnyFeatures){type, NULL, {VK_FALSE, VK_FALSE, VK_TRUE}};
    prepend(request, features);
}

static void add_core_features(const Gpu *gpu, Request *request) {
    request->core13.sType = TYPE(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES);
    request->core12.sType = TYPE(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
    request->core11.sType = TYPE(PHYSICAL_DEVICE_VULKAN_1_1_FEATURES);
    request->core12.pNext = number("api", 3) >= 3 ? &request->core13 : NULL;
    request->core11.pNext = &request->core12;
    VkPhysicalDeviceFeatures2 query = {TYPE(PHYSICAL_DEVICE_FEATURES_2), .pNext = &request->core11};
    vkGetPhysicalDeviceFeatures2(gpu->physical, &query);
    request->core13.robustImageAccess = number("robust", 0);
    request->core12.bufferDeviceAddress = number("address", 0);
    request->core12.bufferDeviceAddressCaptureReplay = VK_FALSE;
    request->core12.bufferDeviceAddressMultiDevice = VK_FALSE;
    request->core12.vulkanMemoryModel = number("memory_model", 0);
    request->core12.vulkanMemoryModelDeviceScope = VK_FALSE;
    request->core12.vulkanMemoryModelAvailabilityVisibilityChains = VK_FALSE;
    request->info.pNext = &request->core11;
}

static void describe_device(const Gpu *gpu, Request *request) {
    const char *how = option("features", number("api", 3) >= 2 ? "core" : "pointer");
    VkPhysicalDeviceFeatures *basic = &request->features2.features;
    vkGetPhysicalDeviceFeatures(gpu->physical, basic);
    basic->robustBufferAccess = number("robust", 0);
    basic->vertexPipelineStoresAndAtomics = basic->fragmentStoresAndAtomics = number("stores", 0);
    request->features2.sType = TYPE(PHYSICAL_DEVICE_FEATURES_2);
    if (!strcmp(how, "core") || !strcmp(how, "unknown"))
        add_core_features(gpu, request);
    if (!strncmp(how, "own", 3)) {
        request->address.sType = TYPE(PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES);
        request->address.bufferDeviceAddress = !strcmp(how, "own-on");
        prepend(request, &request->address);
    }
    if (!strcmp(how, "unknown"))
        add_features(request, 1999999000);
    if (!strcmp(how, "pointer"))
        request->info.pEnabledFeatures = basic;
    else if (strcmp(how, "none"))
        prepend(request, &request->features2);
    if (number("api", 3) < 3 && offers(gpu, "VK_KHR_shader_non_semantic_info"))
        add_extension(gpu, request, "VK_KHR_shader_non_semantic_info");
    for (size_t set = 0; set < sizeof sets / sizeof *sets; set++) {
        if (!strstr(option("with", ""), sets[set].name))
            continue;
        for (int index = 0; index < 3 && sets[set].extensions[index]; index++)
            add_extension(gpu, request, sets[set].extensions[index]);
        for (int index = 0; index < 2 && sets[set].features[index]; index++)
            add_features(request, sets[set].features[index]);
    }
}

Gpu gpu_create(void) {
    Gpu gpu = {.family = number("family", 0)};
    create_instance(&gpu);
    Request *request =
        mmap(NULL, PAGE_SPAN, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (uint32_t family = 0; family <= gpu.family; family++)
        request->queues[family] =
            (VkDeviceQueueCreateInfo){TYPE(DEVICE_QUEUE_CREATE_INFO),
                                      NULL,
                                      number("queue_flags", 0),
                                      family,
                                      family == gpu.family ? number("queues", 1) : 1,
                                      request->priorities};
    request->info = (VkDeviceCreateInfo){
        TYPE(DEVICE_CREATE_INFO), .queueCreateInfoCount = gpu.family + 1,
        .pQueueCreateInfos = request->queues, .ppEnabledExtensionNames = request->extensions};
    describe_device(&gpu, request);
    mprotect(request, PAGE_SPAN, PROT_READ);
    CHECK(vkCreateDevice(gpu.physical, &request->info, NULL, &gpu.device));
    munmap(request, PAGE_SPAN);
    vkGetDeviceQueue(gpu.device, gpu.family, 0, &gpu.queue);
    return gpu;
}

void gpu_destroy(Gpu *gpu) {
    vkDestroyDevice(gpu->device, NULL);
    VK(DestroyDebugUtilsMessengerEXT)(gpu->instance, gpu->messenger, NULL);
    vkDestroyInstance(gpu->instance, NULL);
}

/* A layer for below gpusonde's, with what lavapipe lacks and what a sound driver never does.
 * FAULTS names those to use. It serves one instance and one device at a time.
 *
 *   lose-device  refuse-import  refuse-features  refuse-instrumented  no-address  no-stores
 *   fail-pipeline  fail-submit  lose-at-submit  slow-pipeline  refuse-device
 *   dma-buf  two-families  host-heap  small-heap  protected  spy  spy-memory
 *   refuse-ring  no-ring-type  one-gib  discrete  amd-coherent  shifted-export  intel
 *   lose-ordinals  crash-in-pipeline  crash-at-launch  integrated  spy-barriers  loose-bindings
 *   little-robustness   the device lists no extension for robust access or for memory in a file
 *   With discrete: any-type  large-bar  no-bar  full-card  tight-card.  With two-families:
 * own-queues, and both-draw, without which the second has compute alone.
 *   wrong-products=BYTES   a module of that size adds floats where it should multiply them
 *
 * It always offers the extensions in `added`. Every module has the identifier 1, which stands for
 * the last one that the program made, as if the driver had it in a cache. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "vulkan/core/loader.h"
#include "vulkan_commands.h"

#define TYPE(name) VK_STRUCTURE_TYPE_##name
#define LOAD(name) next.name = (PFN_vk##name)next_instance_proc(*made, "vk" #name)
#define DEVICE(name) ((PFN_vk##name)next_device_proc(device, "vk" #name))
#define DMA_BUF VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT
#define HOST_ALLOCATION VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT
#define SMALL_HEAP_BYTES (16 << 20)
#define GIB (1 << 30)
#define MAPPABLE (VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)
#define DEVICE_LOCAL VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
#define DEVICE_COHERENT VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD
#define ADDRESSING_CAPABILITY 5347
#define SPIRV_HEADER_WORDS 5
#define OP_F_ADD 129
#define OP_F_MUL 133

static const char *const added[] = {
    "VK_EXT_shader_module_identifier", "VK_KHR_pipeline_binary",
    "VK_EXT_buffer_device_address",    "VK_KHR_external_memory_fd",
    "VK_AMD_device_coherent_memory",   "VK_EXT_external_memory_dma_buf"};
#define ADDED_COUNT (sizeof added / sizeof *added)

static PFN_vkGetInstanceProcAddr next_instance_proc;
static PFN_vkGetDeviceProcAddr next_device_proc;
/* Loaded with the instance: later, the loader would hand out the top of the chain. */
static Commands next;
static VkShaderModule last_module, instrumented_module;
static int exported = -1;
static VkBuffer addressed_buffer;
static VkPhysicalDeviceMemoryProperties shown_memory;
static int is_coherent_enabled;
/* Allocations whose type cannot be mapped. */
static VkDeviceMemory unmappable[64];
/* With own-queues, the second family's queue has a handle of its own, which stands for this one. */
static VkQueue real_queue;
/* With one-gib. Nothing is given back. */
static VkDeviceSize allocated;

static int has(const char *fault) {
    return getenv("FAULTS") && strstr(getenv("FAULTS"), fault);
}

static void *find(const void *chain, VkStructureType type) {
    const LoaderCreateInfo *each = chain;
    while (each && each->sType != type)
        each = each->pNext;
    return (void *)each;
}

static VkResult create_instance(const VkInstanceCreateInfo *info,
                                const VkAllocationCallbacks *allocator, VkInstance *made) {
    LoaderCreateInfo *links = loader_find_links(info->pNext, TYPE(LOADER_INSTANCE_CREATE_INFO));
    next_instance_proc = links->link->get_instance_proc;
    links->link = links->link->next;
    VkResult result =
        ((PFN_vkCreateInstance)next_instance_proc(NULL, "vkCreateInstance"))(info, allocator, made);
    if (result != VK_SUCCESS)
        return result;
    LOAD(CreateDevice);
    LOAD(EnumerateDeviceExtensionProperties);
    LOAD(GetPhysicalDeviceFeatures);
    LOAD(GetPhysicalDeviceFeatures2);
    LOAD(GetPhysicalDeviceProperties);
    LOAD(GetPhysicalDeviceMemoryProperties);
    LOAD(GetPhysicalDeviceQueueFamilyProperties);
    LOAD(GetPhysicalDeviceExternalBufferProperties);
    return result;
}

static VkResult list_extensions(VkPhysicalDevice physical, const char *layer, uint32_t *count,
                                VkExtensionProperties *list) {
    static VkExtensionProperties all[512];
    uint32_t total = 500;
    next.EnumerateDeviceExtensionProperties(physical, layer, &total, all);
    size_t added_count = ADDED_COUNT - !has("dma-buf");
    if (has("little-robustness")) {
        added_count = 0;
        /* Dawn would ask for the second's functions, and this layer keeps it from the driver. */
        for (uint32_t each = total; each--;)
            if (strstr(all[each].extensionName, "robustness") ||
                strstr(all[each].extensionName, "external_memory_fd"))
                all[each] = all[--total];
    }
    for (size_t index = 0; index < added_count; index++) {
        int is_listed = 0;
        for (uint32_t each = 0; each < total; each++)
            is_listed |= !strcmp(all[each].extensionName, added[index]);
        if (!is_listed)
            strcpy(all[total++].extensionName, added[index]);
    }
    *count = list && *count < total ? *count : total;
    if (list)
        memcpy(list, all, *count * sizeof *all);
    return VK_SUCCESS;
}

static VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *asked,
                              const VkAllocationCallbacks *allocator, VkDevice *made) {
    LoaderCreateInfo *links = loader_find_links(asked->pNext, TYPE(LOADER_DEVICE_CREATE_INFO));
    next_device_proc = links->link->get_device_proc;
    links->link = links->link->next;
    const VkPhysicalDeviceVulkan12Features *core =
        find(asked->pNext, TYPE(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES));
    if (has("refuse-features") && core && core->bufferDeviceAddress)
        return VK_ERROR_FEATURE_NOT_PRESENT;
    VkPhysicalDeviceCoherentMemoryFeaturesAMD *coherent =
        find(asked->pNext, TYPE(PHYSICAL_DEVICE_COHERENT_MEMORY_FEATURES_AMD));
    const char *names[64];
    VkDeviceCreateInfo info = *asked;
    info.enabledExtensionCount = 0;
    info.ppEnabledExtensionNames = names;
    info.queueCreateInfoCount = 1;
    for (uint32_t index = 0; index < asked->enabledExtensionCount; index++) {
        const char *name = asked->ppEnabledExtensionNames[index];
        int is_ours = 0;
        for (size_t each = 0; each < ADDED_COUNT; each++)
            is_ours |= !strcmp(name, added[each]);
        if (!strcmp(name, "VK_AMD_device_coherent_memory"))
            is_coherent_enabled = coherent && coherent->deviceCoherentMemory;
        if (!is_ours)
            names[info.enabledExtensionCount++] = name;
    }
    /* The driver would refuse it. It is gpusonde's own structure, and so can be written to. */
    if (coherent)
        coherent->deviceCoherentMemory = VK_FALSE;
    VkDeviceQueueCreateInfo queue = *info.pQueueCreateInfos;
    queue.flags = 0;
    if (has("refuse-device"))
        return VK_ERROR_INITIALIZATION_FAILED;
    if (has("protected"))
        info.pQueueCreateInfos = &queue;
    return next.CreateDevice(physical, &info, allocator, made);
}

static void get_features(VkPhysicalDevice physical, VkPhysicalDeviceFeatures *features) {
    next.GetPhysicalDeviceFeatures(physical, features);
    features->vertexPipelineStoresAndAtomics &= !has("no-stores");
}

static void get_features2(VkPhysicalDevice physical, VkPhysicalDeviceFeatures2 *features) {
    next.GetPhysicalDeviceFeatures2(physical, features);
    VkPhysicalDeviceBufferDeviceAddressFeatures *address =
        find(features, TYPE(PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES));
    if (address && has("no-address"))
        address->bufferDeviceAddress = VK_FALSE;
    VkPhysicalDeviceCoherentMemoryFeaturesAMD *coherent =
        find(features, TYPE(PHYSICAL_DEVICE_COHERENT_MEMORY_FEATURES_AMD));
    if (coherent)
        coherent->deviceCoherentMemory = has("amd-coherent");
}

static void get_properties(VkPhysicalDevice physical, VkPhysicalDeviceProperties *properties) {
    next.GetPhysicalDeviceProperties(physical, properties);
    if (has("loose-bindings"))
        properties->limits.minStorageBufferOffsetAlignment = 4;
    if (has("intel"))
        properties->vendorID = 0x8086;
    if (has("integrated"))
        properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    if (has("discrete"))
        properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

static void get_memory(VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties *memory) {
    next.GetPhysicalDeviceMemoryProperties(physical, memory);
    if (has("small-heap"))
        memory->memoryHeaps[memory->memoryTypes[0].heapIndex].size = SMALL_HEAP_BYTES;
    if (has("host-heap") && memory->memoryTypeCount == 1) {
        memory->memoryTypes[memory->memoryTypeCount++] =
            (VkMemoryType){VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT, memory->memoryHeapCount};
        memory->memoryHeaps[memory->memoryHeapCount++] = (VkMemoryHeap){GIB, 0};
    }
    if (has("one-gib"))
        memory->memoryHeaps[0].size = GIB;
    /* The host's memory, the card's, and the part of that which it lets the host map. */
    if (has("discrete"))
        *memory = (VkPhysicalDeviceMemoryProperties){
            has("no-bar") ? 2 : 3,
            {{MAPPABLE | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, 0},
             {DEVICE_LOCAL, 1},
             {MAPPABLE | DEVICE_LOCAL, has("large-bar") ? 1 : 2}},
            3,
            {{8ull * GIB, 0},
             {8ull * GIB, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT},
             {GIB / 4, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}}};
    uint32_t plain_count = memory->memoryTypeCount;
    for (uint32_t index = 0; has("amd-coherent") && index < plain_count; index++) {
        VkMemoryType *twin = &memory->memoryTypes[memory->memoryTypeCount++];
        *twin = memory->memoryTypes[index];
        twin->propertyFlags |= DEVICE_COHERENT;
    }
    shown_memory = *memory;
}

static void get_external(VkPhysicalDevice physical, const VkPhysicalDeviceExternalBufferInfo *info,
                         VkExternalBufferProperties *properties) {
    if (info->handleType != DMA_BUF)
        next.GetPhysicalDeviceExternalBufferProperties(physical, info, properties);
    else
        properties->externalMemoryProperties = (VkExternalMemoryProperties){
            VK_EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT, DMA_BUF, DMA_BUF};
}

static VkResult create_buffer(VkDevice device, const VkBufferCreateInfo *asked,
                              const VkAllocationCallbacks *allocator, VkBuffer *made) {
    VkBufferCreateInfo info = *asked;
    VkExternalMemoryBufferCreateInfo host = {TYPE(EXTERNAL_MEMORY_BUFFER_CREATE_INFO), NULL,
                                             HOST_ALLOCATION};
    if (find(info.pNext, host.sType))
        info.pNext = &host;
    if (info.sharingMode == VK_SHARING_MODE_CONCURRENT)
        fprintf(stderr, "spy: a buffer is shared by %u families\n", info.queueFamilyIndexCount);
    info.sharingMode = VK_SHARING_MODE_EXCLUSIVE;
    VkResult result = DEVICE(CreateBuffer)(device, &info, allocator, made);
    addressed_buffer = info.usage & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT ? *made : NULL;
    return result;
}

static void get_requirements(VkDevice device, VkBuffer buffer, VkMemoryRequirements *needs) {
    DEVICE(GetBufferMemoryRequirements)(device, buffer, needs);
    if (has("any-type") || (buffer == addressed_buffer && (has("discrete") || has("amd-coherent"))))
        needs->memoryTypeBits = (1 << shown_memory.memoryTypeCount) - 1;
    if (buffer == addressed_buffer && has("no-ring-type"))
        needs->memoryTypeBits = 0;
}

static VkDeviceMemory *find_unmappable(VkDeviceMemory memory) {
    for (size_t index = 0; index < sizeof unmappable / sizeof *unmappable; index++)
        if (unmappable[index] == memory)
            return &unmappable[index];
    return NULL;
}

/* A card's memory starts dirty, as it may. */
static VkResult allocate_on_card(VkDevice device, const VkMemoryAllocateInfo *info,
                                 VkMemoryPropertyFlags flags, VkDeviceMemory *made) {
    if (has("full-card") || (has("tight-card") && info->allocationSize > 1 << 20) ||
        find(info->pNext, TYPE(EXPORT_MEMORY_ALLOCATE_INFO)))
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    void *bytes;
    if (DEVICE(AllocateMemory)(device, info, NULL, made) ||
        DEVICE(MapMemory)(device, *made, 0, VK_WHOLE_SIZE, 0, &bytes))
        abort();
    memset(bytes, 0xa5, info->allocationSize);
    DEVICE(UnmapMemory)(device, *made);
    if (!(flags & MAPPABLE))
        *find_unmappable(VK_NULL_HANDLE) = *made;
    return VK_SUCCESS;
}

static VkResult map_memory(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset,
                           VkDeviceSize size, VkMemoryMapFlags flags, void **bytes) {
    if (find_unmappable(memory))
        abort();
    return DEVICE(MapMemory)(device, memory, offset, size, flags, bytes);
}

/* An exported dma-buf is a memory file that the driver imports. It starts dirty, as one may. */
static VkResult allocate(VkDevice device, const VkMemoryAllocateInfo *asked,
                         const VkAllocationCallbacks *allocator, VkDeviceMemory *made) {
    VkMemoryAllocateInfo info = *asked;
    VkImportMemoryHostPointerInfoEXT import = {TYPE(IMPORT_MEMORY_HOST_POINTER_INFO_EXT), NULL,
                                               HOST_ALLOCATION, NULL};
    VkMemoryAllocateFlagsInfo flags = {TYPE(MEMORY_ALLOCATE_FLAGS_INFO), &import,
                                       VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT, 0};
    if (has("spy-memory"))
        fprintf(stderr, "spy: allocation of %lu bytes\n", info.allocationSize);
    if (has("refuse-import") && find(info.pNext, import.sType))
        return VK_ERROR_INVALID_EXTERNAL_HANDLE;
    if (has("small-heap") && info.allocationSize > SMALL_HEAP_BYTES / 2)
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    if (has("refuse-ring") && find(info.pNext, flags.sType))
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    if (has("one-gib") && allocated + info.allocationSize > GIB)
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    allocated += info.allocationSize;
    VkMemoryPropertyFlags properties = shown_memory.memoryTypes[info.memoryTypeIndex].propertyFlags;
    if (properties & DEVICE_COHERENT && !is_coherent_enabled)
        abort();
    if (has("host-heap") || has("discrete") || has("amd-coherent"))
        info.memoryTypeIndex = 0;
    if (has("discrete") && properties & DEVICE_LOCAL)
        return allocate_on_card(device, &info, properties, made);
    if (find(info.pNext, TYPE(EXPORT_MEMORY_ALLOCATE_INFO))) {
        exported = memfd_create("dma-buf", MFD_CLOEXEC);
        off_t start = has("shifted-export") ? 1 << 16 : 0;
        if (ftruncate(exported, start + info.allocationSize))
            return VK_ERROR_OUT_OF_DEVICE_MEMORY;
        import.pHostPointer =
            mmap(NULL, info.allocationSize, PROT_READ | PROT_WRITE, MAP_SHARED, exported, start);
        memset(import.pHostPointer, 0xa5, info.allocationSize);
        info.pNext = &flags;
    }
    return DEVICE(AllocateMemory)(device, &info, allocator, made);
}

static VkResult get_descriptor(VkDevice device, const VkMemoryGetFdInfoKHR *info, int *descriptor) {
    (void)device, (void)info;
    *descriptor = dup(exported);
    return VK_SUCCESS;
}

static long number_of(const char *fault) {
    return has(fault) ? atol(strstr(getenv("FAULTS"), fault) + strlen(fault)) : 0;
}

/* As a driver's compiler with a bug would. The caller frees the copy. */
static uint32_t *with_wrong_products(const uint32_t *code, size_t size) {
    uint32_t *words = memcpy(malloc(size), code, size);
    for (size_t at = SPIRV_HEADER_WORDS; at < size / sizeof *words; at += words[at] >> 16)
        if ((words[at] & 0xffff) == OP_F_MUL)
            words[at] += OP_F_ADD - OP_F_MUL;
    return words;
}

static VkResult create_module(VkDevice device, const VkShaderModuleCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkShaderModule *made) {
    VkShaderModuleCreateInfo own = *info;
    uint32_t *wrong = NULL;
    if ((long)info->codeSize == number_of("wrong-products="))
        own.pCode = wrong = with_wrong_products(info->pCode, info->codeSize);
    VkResult result = DEVICE(CreateShaderModule)(device, &own, allocator, made);
    free(wrong);
    const uint32_t capability[] = {2 << 16 | 17, ADDRESSING_CAPABILITY};
    if (memmem(info->pCode, info->codeSize, capability, sizeof capability))
        instrumented_module = *made;
    if (has("spy"))
        fprintf(stderr, "spy: module of %zu bytes\n", info->codeSize);
    last_module = *made;
    return result;
}

static void get_identifier(VkDevice device, VkShaderModule module,
                           VkShaderModuleIdentifierEXT *identifier) {
    (void)device, (void)module;
    identifier->identifierSize = identifier->identifier[0] = 1;
}

static VkResult create_compute(VkDevice device, VkPipelineCache cache, uint32_t count,
                               const VkComputePipelineCreateInfo *asked,
                               const VkAllocationCallbacks *allocator, VkPipeline *made) {
    VkComputePipelineCreateInfo info = *asked;
    const VkPipelineShaderStageModuleIdentifierCreateInfoEXT *identifier =
        find(info.stage.pNext, TYPE(PIPELINE_SHADER_STAGE_MODULE_IDENTIFIER_CREATE_INFO_EXT));
    if (identifier && identifier->pIdentifier[0] != 1) {
        *made = VK_NULL_HANDLE;
        return VK_PIPELINE_COMPILE_REQUIRED;
    }
    info.flags &= ~VK_PIPELINE_CREATE_FAIL_ON_PIPELINE_COMPILE_REQUIRED_BIT;
    info.pNext = info.stage.pNext = NULL;
    if (!info.stage.module)
        info.stage.module = last_module;
    int instrumented = info.stage.module == instrumented_module;
    if (has("spy"))
        fprintf(stderr, "spy: pipeline instrumented=%d cached=%d\n", instrumented, !!cache);
    if (instrumented && has("crash-in-pipeline"))
        abort();
    if (has("slow-pipeline"))
        sleep(8);
    if (has("fail-pipeline") || (instrumented && has("refuse-instrumented")))
        return VK_ERROR_UNKNOWN;
    return DEVICE(CreateComputePipelines)(device, cache, count, &info, allocator, made);
}

static VkResult create_graphics(VkDevice device, VkPipelineCache cache, uint32_t count,
                                const VkGraphicsPipelineCreateInfo *info,
                                const VkAllocationCallbacks *allocator, VkPipeline *made) {
    if (has("spy"))
        fprintf(stderr, "spy: graphics stages=%u cached=%d\n", info->stageCount, !!cache);
    for (uint32_t index = 0; index < info->stageCount; index++)
        if (info->pStages[index].module == instrumented_module && has("crash-in-pipeline"))
            abort();
    return DEVICE(CreateGraphicsPipelines)(device, cache, count, info, allocator, made);
}

static VkResult wait_for_fences(VkDevice device, uint32_t count, const VkFence *fences,
                                VkBool32 all, uint64_t timeout) {
    VkResult result = DEVICE(WaitForFences)(device, count, fences, all, timeout);
    return has("lose-device") ? VK_ERROR_DEVICE_LOST : result;
}

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo *submits, VkFence fence) {
    /* As a driver does whose compiler fails when it first runs a shader. */
    if (instrumented_module && has("crash-at-launch"))
        abort();
    for (uint32_t index = 0; has("spy-barriers") && index < count; index++)
        fprintf(stderr, "spy: a batch ends with %p\n",
                (void *)submits[index].pCommandBuffers[submits[index].commandBufferCount - 1]);
    if (has("fail-submit"))
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    return has("lose-at-submit")
               ? VK_ERROR_DEVICE_LOST
               : next.QueueSubmit(real_queue ? real_queue : queue, count, submits, fence);
}

static void record_barrier(VkCommandBuffer commands, VkPipelineStageFlags earlier,
                           VkPipelineStageFlags later, VkDependencyFlags flags, uint32_t count,
                           const VkMemoryBarrier *barriers, uint32_t buffer_count,
                           const VkBufferMemoryBarrier *buffers, uint32_t image_count,
                           const VkImageMemoryBarrier *images) {
    if (buffer_count && later & VK_PIPELINE_STAGE_HOST_BIT &&
        buffers->srcAccessMask & VK_ACCESS_SHADER_WRITE_BIT &&
        buffers->dstAccessMask & VK_ACCESS_HOST_READ_BIT && has("spy-barriers"))
        fprintf(stderr, "spy: %p shows writes to the host\n", (void *)commands);
    next.CmdPipelineBarrier(commands, earlier, later, flags, count, barriers, buffer_count, buffers,
                            image_count, images);
}

static void free_memory(VkDevice device, VkDeviceMemory memory,
                        const VkAllocationCallbacks *allocator) {
    if (has("spy-memory") && memory)
        fprintf(stderr, "spy: free\n");
    if (memory && find_unmappable(memory))
        *find_unmappable(memory) = VK_NULL_HANDLE;
    DEVICE(FreeMemory)(device, memory, allocator);
}

/* Without its ordinal a launch has the number 0, as when a second queue begins a submit. */
static void update_buffer(VkCommandBuffer commands, VkBuffer buffer, VkDeviceSize offset,
                          VkDeviceSize size, const void *data) {
    if (size != sizeof(uint32_t) || !has("lose-ordinals"))
        next.CmdUpdateBuffer(commands, buffer, offset, size, data);
}

static void get_families(VkPhysicalDevice physical, uint32_t *count,
                         VkQueueFamilyProperties *families) {
    uint32_t room = families ? *count : 2;
    next.GetPhysicalDeviceQueueFamilyProperties(physical, count, families);
    if (!has("two-families") || room < 2)
        return;
    *count = 2;
    if (families) {
        families[1] = families[0];
        if (!has("both-draw"))
            families[1].queueFlags &= ~VK_QUEUE_GRAPHICS_BIT;
    }
}

/* With two-families, the second is the first again. */
static void get_queue(VkDevice device, uint32_t family, uint32_t index, VkQueue *queue) {
    next.QueueSubmit = DEVICE(QueueSubmit);
    next.CmdUpdateBuffer = DEVICE(CmdUpdateBuffer);
    next.CmdPipelineBarrier = DEVICE(CmdPipelineBarrier);
    DEVICE(GetDeviceQueue)(device, 0, index, queue);
    if (family && has("own-queues")) {
        static void *second_queue;
        second_queue = loader_key(real_queue = *queue);
        *queue = (VkQueue)&second_queue;
    }
}

static VkResult create_pool(VkDevice device, const VkCommandPoolCreateInfo *asked,
                            const VkAllocationCallbacks *allocator, VkCommandPool *made) {
    VkCommandPoolCreateInfo info = *asked;
    info.queueFamilyIndex = 0;
    return DEVICE(CreateCommandPool)(device, &info, allocator, made);
}

#define OWN(command, function)                                                                     \
    if (!strcmp(name, "vk" #command))                                                              \
    return (PFN_vkVoidFunction)function

static PFN_vkVoidFunction get_device_proc(VkDevice device, const char *name) {
    OWN(GetDeviceProcAddr, get_device_proc);
    OWN(CreateBuffer, create_buffer);
    OWN(GetBufferMemoryRequirements, get_requirements);
    OWN(GetShaderModuleIdentifierEXT, get_identifier);
    OWN(AllocateMemory, allocate);
    OWN(FreeMemory, free_memory);
    OWN(MapMemory, map_memory);
    OWN(CmdPipelineBarrier, record_barrier);
    OWN(GetMemoryFdKHR, get_descriptor);
    OWN(CreateShaderModule, create_module);
    OWN(CreateComputePipelines, create_compute);
    OWN(CreateGraphicsPipelines, create_graphics);
    OWN(WaitForFences, wait_for_fences);
    OWN(QueueSubmit, submit);
    OWN(CmdUpdateBuffer, update_buffer);
    OWN(GetDeviceQueue, get_queue);
    OWN(CreateCommandPool, create_pool);
    return next_device_proc(device, name);
}

static PFN_vkVoidFunction get_instance_proc(VkInstance handle, const char *name) {
    OWN(GetInstanceProcAddr, get_instance_proc);
    OWN(CreateInstance, create_instance);
    OWN(CreateDevice, create_device);
    OWN(EnumerateDeviceExtensionProperties, list_extensions);
    OWN(GetPhysicalDeviceFeatures, get_features);
    OWN(GetPhysicalDeviceFeatures2, get_features2);
    OWN(GetPhysicalDeviceProperties, get_properties);
    OWN(GetPhysicalDeviceMemoryProperties, get_memory);
    OWN(GetPhysicalDeviceQueueFamilyProperties, get_families);
    OWN(GetPhysicalDeviceExternalBufferProperties, get_external);
    return next_instance_proc ? next_instance_proc(handle, name) : NULL;
}

VkResult vkNegotiateLoaderLayerInterfaceVersion(LoaderNegotiation *negotiation) {
    *negotiation =
        (LoaderNegotiation){negotiation->type, NULL, LOADER_INTERFACE_VERSION, get_instance_proc,
                            get_device_proc,   NULL};
    return VK_SUCCESS;
}

#include "vulkan/ring/shared_block.h"

#include <sys/mman.h>
#include <unistd.h>

#include "common/ring.h"

#define HOST_ALLOCATION VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT
#define DMA_BUF VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT
#define OPAQUE_FD VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT
/* Shaders hold the ring's address, which on a CPU driver is the host's. Where it is the same in
 * each run, the driver's shader cache works. It is only a hint, far from where others map. */
#define USUAL_ADDRESS UINT64_C(0x3a5de0000000)
#define SECOND_RING_DISTANCE (UINT64_C(1) << 32)
#define COHERENT (VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)
#define DEVICE_LOCAL VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
#define DEVICE_COHERENT VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD
/* Launch numbers are written by transfers, and digests are read by them. */
#define USAGE                                                                                      \
    (VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |              \
     VK_BUFFER_USAGE_TRANSFER_DST_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT)

#define TRY(call)                                                                                  \
    do {                                                                                           \
        VkResult tried = (call);                                                                   \
        if (tried != VK_SUCCESS)                                                                   \
            return tried;                                                                          \
    } while (0)

/* One try at one way of sharing. */
typedef struct {
    Device *device;
    const Commands *driver;
    SharedBlock *block;
    VkMemoryRequirements needs;
} Attempt;

/* Only device-coherent memory is promised to show a write before its submit has ended. */
static VkMemoryPropertyFlags required_flags(const Device *device) {
    return COHERENT | (device->printing.has_coherent_memory ? DEVICE_COHERENT : 0);
}

static VkMemoryPropertyFlags preferred_flags(const Device *device) {
    return required_flags(device) | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
}

/* A device-coherent type is invalid without its feature, so it must be asked for. */
static bool has_flags(const VkMemoryType *type, VkMemoryPropertyFlags wanted) {
    return (type->propertyFlags & (wanted | DEVICE_COHERENT)) == wanted;
}

static const VkMemoryType *first_type(const Device *device, VkMemoryPropertyFlags wanted) {
    for (uint32_t index = 0; index < device->memory.memoryTypeCount; index++)
        if (has_flags(&device->memory.memoryTypes[index], wanted))
            return &device->memory.memoryTypes[index];
    return NULL;
}

const VkMemoryType *shared_block_likely_type(const Device *device) {
    const VkMemoryType *type = first_type(device, preferred_flags(device));
    return type ? type : first_type(device, required_flags(device));
}

static VkResult create_buffer(Attempt *attempt, VkExternalMemoryHandleTypeFlags handle_type) {
    Device *device = attempt->device;
    VkExternalMemoryBufferCreateInfo external = {
        VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, .handleTypes = handle_type};
    VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                               handle_type ? &external : NULL,
                               .size = attempt->block->size,
                               .usage = USAGE,
                               .sharingMode = device->family_count > 1 ? VK_SHARING_MODE_CONCURRENT
                                                                       : VK_SHARING_MODE_EXCLUSIVE,
                               .queueFamilyIndexCount = device->family_count,
                               .pQueueFamilyIndices = device->families};
    VkBuffer buffer;
    TRY(attempt->driver->CreateBuffer(device->handle, &info, NULL, &buffer));
    attempt->block->buffer = buffer;
    attempt->driver->GetBufferMemoryRequirements(device->handle, buffer, &attempt->needs);
    return VK_SUCCESS;
}

static VkResult allocate_with(Attempt *attempt, VkMemoryPropertyFlags wanted,
                              VkDeviceSize least_heap, const void *chain) {
    Device *device = attempt->device;
    VkMemoryAllocateFlagsInfo flags = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, chain,
                                       .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    VkResult result = VK_ERROR_FEATURE_NOT_PRESENT;
    /* Types come in order of preference. */
    for (uint32_t index = 0; index < device->memory.memoryTypeCount; index++) {
        const VkMemoryType *type = &device->memory.memoryTypes[index];
        if (!(attempt->needs.memoryTypeBits >> index & 1) || !has_flags(type, wanted))
            continue;
        /* Asking for more than the heap has is not merely a failure: it is invalid. */
        result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
        if (device->memory.memoryHeaps[type->heapIndex].size < least_heap)
            continue;
        VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags,
                                     attempt->needs.size, index};
        VkDeviceMemory memory;
        if ((result = attempt->driver->AllocateMemory(device->handle, &info, NULL, &memory)))
            continue;
        attempt->block->memory = memory;
        attempt->block->type = *type;
        attempt->block->type_index = index;
        return VK_SUCCESS;
    }
    return result;
}

static VkResult bind(const Attempt *attempt) {
    return attempt->driver->BindBufferMemory(attempt->device->handle, attempt->block->buffer,
                                             attempt->block->memory, 0);
}

static VkResult allocate(Attempt *attempt, const void *chain) {
    const Device *device = attempt->device;
    VkMemoryPropertyFlags preferred = preferred_flags(device);
    VkMemoryPropertyFlags required = required_flags(device);
    VkResult result = allocate_with(attempt, preferred, attempt->needs.size, chain);
    /* A lack of room is no reason to move to a heap that the ring was not sized for. */
    if (result == VK_ERROR_FEATURE_NOT_PRESENT)
        result = allocate_with(attempt, required, attempt->needs.size, chain);
    TRY(result);
    return bind(attempt);
}

static VkExternalMemoryFeatureFlags external_features(const Attempt *attempt,
                                                      VkExternalMemoryHandleTypeFlagBits type) {
    const Device *device = attempt->device;
    VkPhysicalDeviceExternalBufferInfo info = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_BUFFER_INFO, .usage = USAGE, .handleType = type};
    VkExternalBufferProperties properties = {.sType = VK_STRUCTURE_TYPE_EXTERNAL_BUFFER_PROPERTIES};
    device->instance->dispatch.driver.GetPhysicalDeviceExternalBufferProperties(device->physical,
                                                                                &info, &properties);
    return properties.externalMemoryProperties.externalMemoryFeatures;
}

static VkResult map_descriptor(const Attempt *attempt) {
    SharedBlock *block = attempt->block;
    /* Past the end of a memory file, a mapping is made but faults. */
    if (block->descriptor < 0 || lseek(block->descriptor, 0, SEEK_END) < (off_t)block->size)
        return VK_ERROR_MEMORY_MAP_FAILED;
    uintptr_t hint = USUAL_ADDRESS + (attempt->device->printing.ring ? SECOND_RING_DISTANCE : 0);
    void *memory =
        mmap((void *)hint, block->size, PROT_READ | PROT_WRITE, MAP_SHARED, block->descriptor, 0);
    if (memory == MAP_FAILED)
        return VK_ERROR_MEMORY_MAP_FAILED;
    block->shared = block->on_device = memory;
    return VK_SUCCESS;
}

static VkResult map_new_file(const Attempt *attempt) {
    attempt->block->descriptor = ring_create_file(attempt->block->size);
    return map_descriptor(attempt);
}

/* A driver need not clear memory, and the slots of an earlier run would pass for this run's. */
static VkResult map_and_clear(Attempt *attempt, void **memory) {
    TRY(attempt->driver->MapMemory(attempt->device->handle, attempt->block->memory, 0,
                                   VK_WHOLE_SIZE, 0, memory));
    memset(*memory, 0, attempt->block->size);
    return VK_SUCCESS;
}

static VkResult share_by_import(Attempt *attempt) {
    const Device *device = attempt->device;
    VkPhysicalDeviceExternalMemoryHostPropertiesEXT host = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT};
    VkPhysicalDeviceProperties2 query = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                         .pNext = &host};
    device->instance->dispatch.driver.GetPhysicalDeviceProperties2(device->physical, &query);
    TRY(map_new_file(attempt));
    void *memory = attempt->block->shared;
    VkExternalMemoryFeatureFlags features = external_features(attempt, HOST_ALLOCATION);
    if (((uintptr_t)memory | attempt->block->size) & (host.minImportedHostPointerAlignment - 1) ||
        !(features & VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT) ||
        features & VK_EXTERNAL_MEMORY_FEATURE_DEDICATED_ONLY_BIT)
        return VK_ERROR_FEATURE_NOT_PRESENT;
    VkMemoryHostPointerPropertiesEXT pointer = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
    TRY(attempt->driver->GetMemoryHostPointerPropertiesEXT(device->handle, HOST_ALLOCATION, memory,
                                                           &pointer));
    TRY(create_buffer(attempt, HOST_ALLOCATION));
    if (attempt->needs.size > attempt->block->size)
        return VK_ERROR_FEATURE_NOT_PRESENT;
    attempt->needs.memoryTypeBits &= pointer.memoryTypeBits;
    VkImportMemoryHostPointerInfoEXT import = {
        VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT, NULL, HOST_ALLOCATION, memory};
    return allocate(attempt, &import);
}

/* Nothing promises that a descriptor maps the same bytes from the same offset. Until that is known
 * it is only read, since the driver may keep something of its own there. */
static bool is_same_memory(void *mapped, const void *shared, size_t size) {
    const size_t ends[] = {0, size / WORD_BYTES - 1};
    const uint32_t values[] = {UINT32_C(0x5a3c96e1), 0};
    bool is_same = true;
    for (size_t value = 0; value < 2; value++)
        for (size_t end = 0; end < 2; end++) {
            ((volatile uint32_t *)mapped)[ends[end]] = values[value];
            /* Also drains the processor's write-combining buffers. */
            __atomic_thread_fence(__ATOMIC_SEQ_CST);
            is_same &= ((const volatile uint32_t *)shared)[ends[end]] == values[value];
        }
    return is_same;
}

static VkResult share_by_export(Attempt *attempt, VkExternalMemoryHandleTypeFlagBits handle_type) {
    const Device *device = attempt->device;
    SharedBlock *block = attempt->block;
    VkExternalMemoryFeatureFlags features = external_features(attempt, handle_type);
    if (!(features & VK_EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT))
        return VK_ERROR_FEATURE_NOT_PRESENT;
    /* A CPU driver makes a memory file, and heeds no limit. */
    if (device->type == VK_PHYSICAL_DEVICE_TYPE_CPU && !ring_file_is_allowed(block->size))
        return VK_ERROR_MEMORY_MAP_FAILED;
    TRY(create_buffer(attempt, handle_type));
    VkMemoryDedicatedAllocateInfo dedicated = {VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO,
                                               .buffer = block->buffer};
    VkExportMemoryAllocateInfo export = {
        VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO,
        features & VK_EXTERNAL_MEMORY_FEATURE_DEDICATED_ONLY_BIT ? &dedicated : NULL, handle_type};
    if (export.pNext && device->api_version < VK_API_VERSION_1_1)
        return VK_ERROR_FEATURE_NOT_PRESENT;
    TRY(allocate(attempt, &export));
    VkMemoryGetFdInfoKHR get = {VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR, NULL, block->memory,
                                handle_type};
    int descriptor;
    TRY(attempt->driver->GetMemoryFdKHR(device->handle, &get, &descriptor));
    block->descriptor = descriptor;
    TRY(map_descriptor(attempt));
    void *memory;
    TRY(map_and_clear(attempt, &memory));
    return is_same_memory(memory, block->shared, block->size) ? VK_SUCCESS
                                                              : VK_ERROR_MEMORY_MAP_FAILED;
}

static VkResult keep_mapped(Attempt *attempt) {
    void *memory;
    TRY(create_buffer(attempt, 0));
    TRY(allocate(attempt, NULL));
    TRY(map_and_clear(attempt, &memory));
    attempt->block->on_device = memory;
    return VK_SUCCESS;
}

static VkResult share_by_copy(Attempt *attempt) {
    TRY(map_new_file(attempt));
    return keep_mapped(attempt);
}

static VkResult share(Attempt *attempt, Sharing sharing) {
    if (sharing == SHARING_IMPORT)
        return share_by_import(attempt);
    if (sharing == SHARING_COPY)
        return share_by_copy(attempt);
    return share_by_export(attempt, sharing == SHARING_DMA_BUF ? DMA_BUF : OPAQUE_FD);
}

static VkResult keep_local(Attempt *attempt, uint32_t divisor) {
    SharedBlock *block = attempt->block;
    TRY(create_buffer(attempt, 0));
    VkDeviceSize size = attempt->needs.size;
    if (allocate_with(attempt, DEVICE_LOCAL | COHERENT, size * divisor, NULL) != VK_SUCCESS)
        TRY(allocate_with(attempt, DEVICE_LOCAL, size, NULL));
    TRY(bind(attempt));
    void *memory;
    if (has_flags(&block->type, COHERENT) &&
        !attempt->driver->MapMemory(attempt->device->handle, block->memory, 0, VK_WHOLE_SIZE, 0,
                                    &memory))
        block->on_device = memory;
    return VK_SUCCESS;
}

static VkResult conclude(const Attempt *attempt, VkResult result) {
    SharedBlock *block = attempt->block;
    if (result != VK_SUCCESS) {
        if (block->descriptor >= 0)
            close(block->descriptor);
        shared_block_deinit(block, attempt->device);
        return result;
    }
    VkBufferDeviceAddressInfo query = {VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, NULL,
                                       block->buffer};
    block->address = attempt->driver->GetBufferDeviceAddress(attempt->device->handle, &query);
    return VK_SUCCESS;
}

VkResult shared_block_init(SharedBlock *block, Device *device, Sharing sharing, size_t size) {
    *block = (SharedBlock){.size = size, .descriptor = -1};
    Attempt attempt = {device, &device->dispatch.driver, .block = block};
    return conclude(&attempt, share(&attempt, sharing));
}

/* Device-coherent memory is uncached, and the kernel may move it to the host. Atomics there cross
 * PCIe, which has no maximum and no subtraction. */
bool shared_block_takes_atomics(const SharedBlock *block) {
    return has_flags(&block->type, DEVICE_LOCAL);
}

VkResult shared_block_init_local(SharedBlock *block, Device *device, size_t size,
                                 uint32_t divisor) {
    *block = (SharedBlock){.size = size, .descriptor = -1};
    Attempt attempt = {device, &device->dispatch.driver, .block = block};
    return conclude(&attempt, keep_local(&attempt, divisor));
}

VkResult shared_block_init_mapped(SharedBlock *block, Device *device, size_t size) {
    *block = (SharedBlock){.size = size, .descriptor = -1};
    Attempt attempt = {device, &device->dispatch.driver, .block = block};
    return conclude(&attempt, keep_mapped(&attempt));
}

void shared_block_log(const SharedBlock *block, const Device *device, const char *contents) {
    emit_own_memory(device->dispatch.device_id, block->size, block->type_index,
                    block->type.heapIndex, block->type.propertyFlags, contents);
}

void shared_block_deinit(SharedBlock *block, const Device *device) {
    if (!block->size)
        return;
    device->dispatch.driver.DestroyBuffer(device->handle, block->buffer, NULL);
    device->dispatch.driver.FreeMemory(device->handle, block->memory, NULL);
    if (block->shared)
        munmap(block->shared, block->size);
    *block = (SharedBlock){0};
}

/* Allocates device memory. do= names one of the scenes at the end of this file. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

#include "harness.h"

#define MIB (1 << 20)
#define THREADS 4
#define HELD 50

static Gpu gpu;
static pthread_barrier_t everyone;
static _Atomic uint64_t allocated[2], held_at_once[2], leaked[2];

static VkResult try_block(VkDeviceSize size, uint32_t type, VkDeviceMemory *memory) {
    VkMemoryAllocateInfo info = {TYPE(MEMORY_ALLOCATE_INFO), NULL, size, type};
    return vkAllocateMemory(gpu.device, &info, NULL, memory); /* marks try_block */
}

static VkDeviceMemory block(VkDeviceSize size, uint32_t type, const char *name) {
    VkDeviceMemory memory;
    CHECK(try_block(size, type, &memory));
    set_name(&gpu, VK_OBJECT_TYPE_DEVICE_MEMORY, memory, name);
    return memory;
}

static VkBuffer place(VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                      const char *name) {
    VkBufferCreateInfo info = {TYPE(BUFFER_CREATE_INFO), .size = size,
                               .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                        VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer buffer;
    CHECK(vkCreateBuffer(gpu.device, &info, NULL, &buffer));
    CHECK(vkBindBufferMemory(gpu.device, buffer, memory, offset));
    set_name(&gpu, VK_OBJECT_TYPE_BUFFER, buffer, name);
    return buffer;
}

/* Every thread first holds large blocks at once, which fixes the peak, and then churns small ones.
 * Each leaks its last. */
static void *churn(void *seed_as_pointer) {
    unsigned seed = (uintptr_t)seed_as_pointer;
    VkPhysicalDeviceMemoryProperties memory;
    vkGetPhysicalDeviceMemoryProperties(gpu.physical, &memory);
    VkDeviceMemory held[HELD];
    long rounds = number("rounds", 2000);
    for (long index = 0; index <= HELD + rounds; index++) {
        uint32_t type = index % (memory.memoryTypeCount < 2 ? 1 : 2);
        bool local = memory.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
        VkDeviceSize size = rand_r(&seed) % 4000 + (index < HELD ? 50000 : 1);
        if (index == HELD) {
            pthread_barrier_wait(&everyone);
            for (int each = 0; each < HELD; each++)
                vkFreeMemory(gpu.device, held[each], NULL);
            pthread_barrier_wait(&everyone);
        }
        VkDeviceMemory made = block(size, type, NULL);
        allocated[local] += size;
        if (index < HELD)
            held[index] = made, held_at_once[local] += size;
        else if (index < HELD + rounds)
            vkFreeMemory(gpu.device, made, NULL);
        else
            leaked[local] += size;
    }
    return NULL;
}

static void threads(void) {
    pthread_t workers[THREADS];
    pthread_barrier_init(&everyone, NULL, THREADS);
    for (uintptr_t index = 0; index < THREADS; index++)
        pthread_create(&workers[index], NULL, churn, (void *)(index + 1));
    for (int index = 0; index < THREADS; index++)
        pthread_join(workers[index], NULL);
    for (int row = 0; row < 2; row++)
        printf("%lu %lu %lu %lu\n", held_at_once[row], allocated[row], allocated[row] - leaked[row],
               leaked[row]);
}

__attribute__((noinline)) static void load_weights(void) {
    VkDeviceMemory weights = block(2 * MIB, 0, option("name", "weights")); /* marks load_weights */
    vkDestroyBuffer(gpu.device, place(weights, 0, 2 * MIB, "layer 0"), NULL);
}

static void story(void) {
    vkFreeMemory(gpu.device, block(MIB, 0, "early"), NULL);
    VkDeviceMemory arena = block(8 * MIB, 0, "arena");
    VkBuffer buffers[] = {place(arena, 0, MIB, "a"), place(arena, MIB / 2, MIB, "aliases a"),
                          place(arena, 4 * MIB, MIB / 2, "b")};
    load_weights();
    for (int index = 0; index < 3; index++)
        vkDestroyBuffer(gpu.device, buffers[index], NULL);
    vkFreeMemory(gpu.device, arena, NULL);
    vkFreeMemory(gpu.device, block(3 * MIB, 0, NULL), NULL);
}

static void killed(void) {
    block(MIB, 0, NULL);
    raise(SIGKILL);
}

static void too_large(void) {
    VkDeviceMemory memory, kept = block(MIB, 0, NULL);
    printf("%d\n", try_block(number("size", -4096), 0, &memory));
    if (number("pause", 0))
        getchar();
    vkFreeMemory(gpu.device, kept, NULL);
}

static void import(void) {
    void *host = aligned_alloc(MIB, MIB);
    VkImportMemoryHostPointerInfoEXT from = {TYPE(IMPORT_MEMORY_HOST_POINTER_INFO_EXT), NULL,
                                             VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT,
                                             host};
    VkMemoryHostPointerPropertiesEXT types = {.sType = TYPE(MEMORY_HOST_POINTER_PROPERTIES_EXT)};
    CHECK(VK(GetMemoryHostPointerPropertiesEXT)(gpu.device, from.handleType, host, &types));
    VkMemoryAllocateInfo info = {TYPE(MEMORY_ALLOCATE_INFO), &from, MIB,
                                 __builtin_ctz(types.memoryTypeBits)};
    VkDeviceMemory memory;
    vkFreeMemory(gpu.device, block(4096, 0, NULL), NULL);
    CHECK(vkAllocateMemory(gpu.device, &info, NULL, &memory));
    if (number("leak", 0))
        return;
    vkFreeMemory(gpu.device, memory, NULL);
    free(host);
}

static void label(VkCommandBuffer commands, const char *text) {
    VkDebugUtilsLabelEXT info = {TYPE(DEBUG_UTILS_LABEL_EXT), .pLabelName = text};
    VK(CmdBeginDebugUtilsLabelEXT)(commands, &info);
}

static void copies(void) {
    VkDeviceMemory memory = block(MIB, 0, NULL);
    VkBuffer from = place(memory, 0, 4096, "from"), to = place(memory, MIB / 2, 4096, "to");
    VkCommandPool pool = pool_create(&gpu);
    VkCommandBuffer commands = commands_begin(&gpu, pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
    set_name(&gpu, VK_OBJECT_TYPE_COMMAND_BUFFER, commands, "uploads");
    label(commands, "outer");
    vkCmdFillBuffer(commands, from, 96, VK_WHOLE_SIZE, 0);
    label(commands, "inner");
    vkCmdCopyBuffer(commands, from, to, 2, (VkBufferCopy[]){{0, 0, 100}, {200, 200, 28}});
    VK(CmdEndDebugUtilsLabelEXT)(commands);
    vkCmdUpdateBuffer(commands, to, 1024, 8, "12345678");
    VK(CmdEndDebugUtilsLabelEXT)(commands);
    vkCmdFillBuffer(commands, to, 2048, 16, 0);
    submit_and_wait(&gpu, commands);
    VkImageFormatProperties unused;
    vkGetPhysicalDeviceImageFormatProperties(
        gpu.physical, VK_FORMAT_BC1_RGB_UNORM_BLOCK, VK_IMAGE_TYPE_2D, VK_IMAGE_TILING_LINEAR,
        VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT, 0, &unused);
    vkDestroyCommandPool(gpu.device, pool, NULL);
    vkDestroyBuffer(gpu.device, from, NULL);
    vkDestroyBuffer(gpu.device, to, NULL);
    vkFreeMemory(gpu.device, memory, NULL);
}

static void timed(void) {
    long count = number("count", 100000);
    double start = seconds();
    for (long index = 0; index < count; index++)
        vkFreeMemory(gpu.device, block(256, 0, NULL), NULL);
    fprintf(stderr, "loop seconds %f\n", seconds() - start);
}

/* Lists which of some commands gpusonde's layer intercepts. */
static void hooks(void) {
    const char *names[] = {"vkAllocateMemory", "vkCmdDraw",     "vkCmdCopyBuffer",
                           "vkQueueSubmit",    "vkCreateFence", "vkCreateComputePipelines"};
    for (int index = 0; index < 6; index++) {
        Dl_info owner;
        dladdr((void *)vkGetDeviceProcAddr(gpu.device, names[index]), &owner);
        if (strstr(owner.dli_fname, "libgpusonde"))
            puts(names[index]);
    }
}

/* Lists which commands it gets of extensions that it did not enable. */
static void not_enabled(void) {
    const char *names[] = {"vkGetBufferDeviceAddressKHR", "vkGetMemoryFdKHR",
                           "vkGetMemoryHostPointerPropertiesEXT"};
    for (int index = 0; index < 3; index++)
        if (vkGetDeviceProcAddr(gpu.device, names[index]))
            puts(names[index]);
}

int main(int count, char **arguments) {
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = {{"threads", threads},     {"story", story},   {"killed", killed},
                  {"too_large", too_large}, {"import", import}, {"copies", copies},
                  {"timed", timed},         {"hooks", hooks},   {"not_enabled", not_enabled}};
    options_init(count, arguments);
    gpu = gpu_create();
    for (size_t index = 0; index < sizeof scenes / sizeof *scenes; index++)
        if (option_is("do", scenes[index].name))
            scenes[index].run();
    gpu_destroy(&gpu);
    return 0;
}

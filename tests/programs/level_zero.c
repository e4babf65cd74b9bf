/* Level Zero scenarios. The first argument names one, and the second is a count or a size. */
#include <level_zero/ze_api.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(call) check(call, #call)
#define IS(name) (!strcmp(scenario, name))
/* The faulty driver never ends a launch of this many groups. */
#define ENDLESS 666

static ze_device_handle_t device;
static ze_context_handle_t context;
static ze_device_mem_alloc_desc_t on_device = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
static ze_host_mem_alloc_desc_t on_host = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
static ze_command_queue_desc_t queue_description = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
static long count;

#ifdef OWN_GETENV
char *getenv(const char *name) {
    return secure_getenv(name);
}
#endif

static void check(ze_result_t result, const char *call) {
    if (result) {
        printf("%s: %#x\n", call, result);
        exit(3);
    }
}

static void start(void) {
    ze_driver_handle_t driver;
    uint32_t one = 1;
    CHECK(zeInit(0));
    CHECK(zeDriverGet(&one, &driver));
    CHECK(zeDeviceGet(driver, &one, &device));
    ze_context_desc_t description = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    CHECK(zeContextCreate(driver, &description, &context));
}

static __attribute__((noinline)) void *weights(size_t size) {
    void *address = NULL;
    zeMemAllocDevice(context, &on_device, size, 0, device, &address); // weights
    return address;
}

/* A count of 1 leaks an allocation, and one of 2 an import. */
static void memory(void) {
    void *host, *shared, *anywhere, *imported, *reserved, *own = weights(1000);
    CHECK(zeMemAllocHost(context, &on_host, 20, 0, &host));
    CHECK(zeMemAllocShared(context, &on_device, &on_host, 300, 0, device, &shared));
    CHECK(zeMemAllocShared(context, &on_device, &on_host, 4, 0, NULL, &anywhere));

    ze_external_memory_import_fd_t import = {ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD, NULL,
                                             ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF, 0};
    ze_device_mem_alloc_desc_t importing = {.stype = on_device.stype, .pNext = &import};
    CHECK(zeMemAllocDevice(context, &importing, 7777, 0, device, &imported));

    ze_physical_mem_desc_t description = {ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC, NULL, 0, 65536};
    ze_physical_mem_handle_t physical;
    /* The null driver gives no address, and the old validation layer demands a wish for one. */
    reserved = &description;
    CHECK(zeVirtualMemReserve(context, reserved, 1 << 30, &reserved));
    CHECK(zePhysicalMemCreate(context, device, &description, &physical));
    CHECK(zeVirtualMemMap(context, reserved, 65536, physical, 0, 1));
    CHECK(zeVirtualMemUnmap(context, reserved, 65536));
    CHECK(zePhysicalMemDestroy(context, physical));
    CHECK(zeVirtualMemFree(context, reserved, 1 << 30));

    ze_memory_free_ext_desc_t freeing = {.stype = ZE_STRUCTURE_TYPE_MEMORY_FREE_EXT_DESC};
    CHECK(zeMemFreeExt(context, &freeing, shared));
    CHECK(zeMemFree(context, host));
    CHECK(zeMemFree(context, anywhere));
    if (count != 2)
        CHECK(zeMemFree(context, imported));
    if (count != 1)
        CHECK(zeMemFree(context, own));
}

/* The validation layer refuses a null context. With a count, each free is then made properly. */
static void refused_frees(void) {
    void *first = weights(100), *second = weights(200);
    ze_physical_mem_desc_t description = {ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC, NULL, 0, 65536};
    ze_memory_free_ext_desc_t freeing = {.stype = ZE_STRUCTURE_TYPE_MEMORY_FREE_EXT_DESC};
    ze_physical_mem_handle_t physical;
    CHECK(zePhysicalMemCreate(context, device, &description, &physical));
    CHECK(!zeMemFree(NULL, first));
    CHECK(!zeMemFreeExt(NULL, &freeing, second));
    CHECK(!zePhysicalMemDestroy(NULL, physical));
    if (!count)
        return;
    CHECK(zeMemFree(context, first));
    CHECK(zeMemFreeExt(context, &freeing, second));
    CHECK(zePhysicalMemDestroy(context, physical));
}

static void *allocate_meanwhile(void *handshake) {
    pthread_barrier_wait(handshake);
    weights(5);
    pthread_barrier_wait(handshake);
    return NULL;
}

/* The faulty driver frees a block of 13 B, waits twice at the barrier whose address is in it, and
 * only then returns. In between, the other thread gets the same address. */
static void overtaken(void) {
    pthread_barrier_t handshake, **block = weights(13);
    pthread_t other;
    pthread_barrier_init(*block = &handshake, NULL, 2);
    pthread_create(&other, NULL, allocate_meanwhile, &handshake);
    CHECK(zeMemFree(context, block));
    pthread_join(other, NULL);
}

static ze_image_handle_t image(ze_image_type_t type, ze_image_format_layout_t layout,
                               uint64_t width, uint32_t height, uint32_t depth, uint32_t layers) {
    ze_image_desc_t description = {.stype = ZE_STRUCTURE_TYPE_IMAGE_DESC, .type = type};
    description.format.layout = layout;
    description.width = width, description.height = height;
    description.depth = depth, description.arraylevels = layers;
    ze_image_handle_t made;
    CHECK(zeImageCreate(context, device, &description, &made));
    return made;
}

/* Each 99 is a size that its type of image ignores. With a count, the first image leaks. */
static void images(void) {
    ze_image_handle_t all[] = {
        image(ZE_IMAGE_TYPE_2D, ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8, 10, 20, 99, 99),
        image(ZE_IMAGE_TYPE_3D, ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32, 2, 3, 5, 99),
        image(ZE_IMAGE_TYPE_1DARRAY, ZE_IMAGE_FORMAT_LAYOUT_16, 7, 99, 99, 9),
        image(ZE_IMAGE_TYPE_BUFFER, ZE_IMAGE_FORMAT_LAYOUT_32, 100, 99, 99, 99),
    };
    for (long index = count; index < 4; index++)
        CHECK(zeImageDestroy(all[index]));
}

static void *churn(void *unused) {
    for (long round = 0; round < count; round++)
        CHECK(zeMemFree(context, weights(256)));
    return unused;
}

static void threads(void) {
    pthread_t all[4];
    for (int index = 0; index < 4; index++)
        pthread_create(&all[index], NULL, churn, NULL);
    for (int index = 0; index < 4; index++)
        pthread_join(all[index], NULL);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static void timed(void) {
    double began = now();
    churn(NULL);
    fprintf(stderr, "loop seconds %f\n", now() - began);
}

static void too_much(void) {
    ze_relaxed_allocation_limits_exp_desc_t relaxed = {
        ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC, NULL,
        ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE};
    weights(2 << 20);
    weights(1 << 20);
    on_device.pNext = &relaxed;
    weights(4 << 20);
}

static void mistakes(void) {
    void *address;
    ze_sampler_handle_t sampler;
    printf("%#x\n", zeMemAllocDevice(context, &on_device, 16, 0, NULL, &address));
    printf("%#x\n", zeSamplerCreate(context, device, NULL, &sampler));
}

static ze_result_t build(size_t size, ze_module_handle_t *module,
                         ze_module_build_log_handle_t *log) {
    static const uint8_t code[64];
    ze_module_desc_t description = {
        .stype = ZE_STRUCTURE_TYPE_MODULE_DESC, .inputSize = size, .pInputModule = code};
    return zeModuleCreate(context, device, &description, module, log);
}

/* The faulty driver refuses a module of one byte. */
static void bad_build(void) {
    ze_module_handle_t module;
    ze_module_build_log_handle_t log;
    printf("%#x\n", build(1, &module, count ? &log : NULL));
    size_t size = 0;
    if (count) {
        CHECK(zeModuleBuildLogGetString(log, &size, NULL));
        CHECK(zeModuleBuildLogDestroy(log));
        printf("log of %zu\n", size);
    }
}

static ze_kernel_handle_t kernel_named(const char *name, uint32_t size) {
    ze_module_handle_t module;
    ze_kernel_handle_t kernel;
    ze_kernel_desc_t description = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = name};
    CHECK(build(64, &module, NULL));
    CHECK(zeKernelCreate(module, &description, &kernel));
    CHECK(zeKernelSetGroupSize(kernel, size, 1, 1));
    return kernel;
}

static __attribute__((noinline)) void launch(ze_command_list_handle_t list,
                                             ze_kernel_handle_t kernel, uint32_t groups,
                                             ze_event_handle_t event) {
    ze_group_count_t counts = {groups, 2, 1};
    CHECK(zeCommandListAppendLaunchKernel(list, kernel, &counts, event, 0, NULL)); // launch
}

static ze_command_list_handle_t immediate_list(void) {
    ze_command_list_handle_t list;
    CHECK(zeCommandListCreateImmediate(context, device, &queue_description, &list));
    return list;
}

static ze_event_handle_t new_event(ze_event_pool_flags_t flags, ze_event_pool_handle_t *pool) {
    ze_event_pool_desc_t pool_description = {ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, NULL,
                                             ZE_EVENT_POOL_FLAG_HOST_VISIBLE | flags, 1};
    ze_event_desc_t description = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC};
    ze_event_handle_t event;
    CHECK(zeEventPoolCreate(context, &pool_description, 1, &device, pool));
    CHECK(zeEventCreate(*pool, &description, &event));
    return event;
}

static void kernels(void) {
    ze_kernel_handle_t scale = kernel_named("scale", 64), sum = kernel_named("_ZTS3Sum", 32);
    ze_event_pool_handle_t pools[2];
    ze_event_handle_t plain = new_event(0, &pools[0]);
    ze_event_handle_t stamped = new_event(ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP, &pools[1]);
    ze_command_list_handle_t at_once = immediate_list(), later;
    char host[100];
    void *own = weights(100);
    CHECK(zeCommandListAppendMemoryCopy(at_once, own, host, 100, NULL, 0, NULL));
    launch(at_once, scale, 1, NULL);
    launch(at_once, scale, 2, plain);
    CHECK(zeEventHostSynchronize(plain, UINT64_MAX));
    launch(at_once, sum, 3, stamped);
    CHECK(zeEventHostSynchronize(stamped, UINT64_MAX));
    ze_kernel_timestamp_result_t times = {0};
    CHECK(zeEventQueryKernelTimestamp(stamped, &times));
    printf("%u ticks\n", (uint32_t)(times.global.kernelEnd - times.global.kernelStart));

    ze_command_list_desc_t description = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
    ze_fence_desc_t fence_description = {.stype = ZE_STRUCTURE_TYPE_FENCE_DESC};
    ze_command_queue_handle_t queue;
    ze_fence_handle_t fence;
    CHECK(zeCommandQueueCreate(context, device, &queue_description, &queue));
    CHECK(zeFenceCreate(queue, &fence_description, &fence));
    CHECK(zeCommandListCreate(context, device, &description, &later));
    launch(later, scale, 99, NULL);
    CHECK(zeCommandListReset(later));
    CHECK(zeCommandListAppendMemoryFill(later, own, host, 1, 50, NULL, 0, NULL));
    launch(later, sum, 4, NULL);
    *(ze_group_count_t *)own = (ze_group_count_t){5, 1, 1};
    CHECK(zeCommandListAppendLaunchKernelIndirect(later, scale, own, NULL, 0, NULL));
    CHECK(zeCommandListClose(later));
    CHECK(zeCommandQueueExecuteCommandLists(queue, 1, &later, fence));
    CHECK(zeFenceHostSynchronize(fence, UINT64_MAX));
    CHECK(zeCommandQueueExecuteCommandLists(queue, 1, &later, NULL));
    CHECK(zeCommandQueueSynchronize(queue, UINT64_MAX));

    CHECK(zeFenceDestroy(fence));
    CHECK(zeCommandListDestroy(later));
    CHECK(zeCommandListDestroy(at_once));
    CHECK(zeCommandQueueDestroy(queue));
    CHECK(zeEventDestroy(plain));
    CHECK(zeEventDestroy(stamped));
    CHECK(zeEventPoolDestroy(pools[0]));
    CHECK(zeEventPoolDestroy(pools[1]));
    CHECK(zeMemFree(context, own));
}

static void queue_only(void) {
    ze_command_list_desc_t description = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
    ze_command_queue_handle_t queue;
    ze_command_list_handle_t list;
    ze_event_pool_handle_t pool;
    CHECK(zeCommandQueueCreate(context, device, &queue_description, &queue));
    CHECK(zeCommandListCreate(context, device, &description, &list));
    launch(list, kernel_named("step", 1), 2, new_event(ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP, &pool));
    CHECK(zeCommandListClose(list));
    CHECK(zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL));
    CHECK(zeCommandQueueSynchronize(queue, UINT64_MAX));
    exit(0);
}

static void many(void) {
    ze_kernel_handle_t kernel = kernel_named("step", 1);
    ze_command_list_handle_t list = immediate_list();
    for (long index = 0; index < count; index++)
        launch(list, kernel, 1 + index % 3, NULL);
    CHECK(zeCommandListDestroy(list));
}

static void refused(void) {
    ze_kernel_handle_t kernel = kernel_named("step", 1);
    ze_command_list_handle_t list = immediate_list();
    printf("%#x\n", zeCommandListAppendLaunchKernel(list, kernel, NULL, NULL, 0, NULL));
    launch(list, kernel, 7, NULL);
    CHECK(zeCommandListDestroy(list));
}

/* The count is the timeout of each wait in milliseconds, or 0 for none. */
static void hang(void) {
    ze_event_pool_handle_t pool;
    ze_event_handle_t event = new_event(0, &pool);
    ze_command_list_handle_t list = immediate_list();
    launch(list, kernel_named("fine", 1), 1, event);
    CHECK(zeEventHostSynchronize(event, UINT64_MAX));
    CHECK(zeEventHostReset(event));
    launch(list, kernel_named("spin", 1), ENDLESS, event);
    while (zeEventHostSynchronize(event, count ? count * 1000000ul : UINT64_MAX))
        continue;
}

/* Kernels of one name, from modules of these sizes. A count of 1 reverses their order. */
static void namesakes(void) {
    const size_t sizes[] = {32, 64, 64};
    ze_kernel_desc_t description = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = "scale"};
    ze_command_list_handle_t list = immediate_list();
    for (int index = 0; index < 3; index++) {
        ze_module_handle_t module;
        ze_kernel_handle_t kernel;
        CHECK(build(sizes[count ? 2 - index : index], &module, NULL));
        CHECK(zeKernelCreate(module, &description, &kernel));
        launch(list, kernel, 1, NULL);
    }
    CHECK(zeCommandListDestroy(list));
}

static void forked(void) {
    CHECK(zeMemFree(context, weights(10)));
    if (!fork()) {
        weights(22);
        exit(0);
    }
    wait(NULL);
}

int main(int argument_count, char **arguments) {
    const char *scenario = arguments[1];
    count = argument_count > 2 ? atol(arguments[2]) : 0;
    const struct {
        const char *name;
        void (*run)(void);
    } all[] = {{"memory", memory},      {"threads", threads},     {"timed", timed},
               {"too_much", too_much},  {"mistakes", mistakes},   {"bad_build", bad_build},
               {"kernels", kernels},    {"many", many},           {"queue_only", queue_only},
               {"refused", refused},    {"hang", hang},           {"forked", forked},
               {"images", images},      {"overtaken", overtaken}, {"refused_frees", refused_frees},
               {"namesakes", namesakes}};
    start();
    for (size_t index = 0; index < sizeof all / sizeof *all; index++)
        if (IS(all[index].name))
            all[index].run();
    CHECK(zeContextDestroy(context));
    return 0;
}

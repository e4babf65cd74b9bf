/* Takes one step for each argument, on the driver of level_zero_async.c. Each launch has one more
 * group than the last. An event's name after a step, as in launch:stamped, is the one to signal. */
#include <level_zero/loader/ze_loader.h>
#include <level_zero/ze_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call) check(call, #call)
#define IS(name) (!strcmp(step, name))
#define EXTENSION(name, ...) CHECK(((ze_result_t (*)())extension(name))(__VA_ARGS__))
#define CLONEABLE 16
#define COUNTER_WITH_TIMESTAMPS 16

static ze_driver_handle_t driver;
static ze_device_handle_t device;
static ze_context_handle_t context;
static ze_kernel_handle_t kernel;
static ze_command_queue_handle_t queues[2];
static ze_fence_handle_t fence;
static ze_command_list_handle_t regular, immediate, side;
static ze_event_handle_t plain, stamped, counter;
static ze_group_count_t groups = {0, 1, 1};
static void *executable;
static char memory[64];

static void check(ze_result_t result, const char *call) {
    if (result) {
        printf("%s: %#x\n", call, result);
        exit(3);
    }
}

static void *extension(const char *name) {
    void *address;
    CHECK(zeDriverGetExtensionFunctionAddress(driver, name, &address));
    return address;
}

static void *drivers(zel_handle_type_t type, void *handle) {
    if (handle)
        CHECK(zelLoaderTranslateHandle(type, handle, &handle));
    return handle;
}

static ze_event_handle_t new_event(ze_event_pool_flags_t flags) {
    ze_event_pool_desc_t description = {ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, NULL, flags, 1};
    ze_event_pool_handle_t pool;
    ze_event_handle_t event;
    CHECK(zeEventPoolCreate(context, &description, 1, &device, &pool));
    CHECK(zeEventCreate(pool, &(ze_event_desc_t){.stype = ZE_STRUCTURE_TYPE_EVENT_DESC}, &event));
    return event;
}

static void make_regular(ze_command_list_flags_t flags) {
    ze_command_list_desc_t list = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, .flags = flags};
    CHECK(zeCommandListCreate(context, device, &list, &regular));
}

static void start(void) {
    uint32_t one = 1;
    CHECK(zeInit(0));
    CHECK(zeDriverGet(&one, &driver));
    CHECK(zeDeviceGet(driver, &one, &device));
    CHECK(zeContextCreate(driver, &(ze_context_desc_t){.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC},
                          &context));
    ze_module_desc_t code = {.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                             .inputSize = sizeof memory,
                             .pInputModule = (void *)memory};
    ze_kernel_desc_t named = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = "step"};
    ze_module_handle_t module;
    CHECK(zeModuleCreate(context, device, &code, &module, NULL));
    CHECK(zeKernelCreate(module, &named, &kernel));
    ze_command_queue_desc_t queue = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
    CHECK(zeCommandQueueCreate(context, device, &queue, &queues[0]));
    CHECK(zeCommandQueueCreate(context, device, &queue, &queues[1]));
    CHECK(zeCommandListCreateImmediate(context, device, &queue, &immediate));
    CHECK(zeCommandListCreateImmediate(context, device, &queue, &side));
    CHECK(zeFenceCreate(queues[0], &(ze_fence_desc_t){.stype = ZE_STRUCTURE_TYPE_FENCE_DESC},
                        &fence));
    make_regular(0);
    plain = new_event(ZE_EVENT_POOL_FLAG_HOST_VISIBLE);
    stamped = new_event(ZE_EVENT_POOL_FLAG_HOST_VISIBLE | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP);
}

static void launch(ze_command_list_handle_t list, ze_event_handle_t event, uint32_t waits) {
    groups.groupCountX++;
    CHECK(zeCommandListAppendLaunchKernel(list, kernel, &groups, event, waits, &plain));
}

static void print_time(ze_event_handle_t event) {
    ze_kernel_timestamp_result_t times;
    CHECK(zeEventQueryKernelTimestamp(event, &times));
    printf("%u ticks\n", (uint32_t)(times.global.kernelEnd - times.global.kernelStart));
}

static void take_extension_step(const char *step, void *event) {
    void *list = drivers(ZEL_HANDLE_COMMAND_LIST, immediate), *graph, *none = NULL;
    void *recorded = drivers(ZEL_HANDLE_COMMAND_LIST, regular);
    if (IS("make_counter")) {
        ze_event_pool_desc_t description = {.flags = COUNTER_WITH_TIMESTAMPS};
        EXTENSION("zexCounterBasedEventCreate2", drivers(ZEL_HANDLE_CONTEXT, context),
                  drivers(ZEL_HANDLE_DEVICE, device), &description, &counter);
    } else if (IS("with_arguments")) {
        groups.groupCountX++;
        EXTENSION("zeCommandListAppendLaunchKernelWithArguments", list,
                  drivers(ZEL_HANDLE_KERNEL, kernel), groups, (ze_group_count_t){2, 3, 4}, none,
                  none, event, 0, none);
    } else if (IS("append")) {
        EXTENSION("zeCommandListImmediateAppendCommandListsExp", list, 1, &recorded, event, 0,
                  none);
    } else if (IS("copy")) {
        EXTENSION("zexCommandListAppendMemoryCopyWithParameters", list, memory, memory + 32, 24ul,
                  none, 0, none, event);
    } else if (IS("fill")) {
        EXTENSION("zexCommandListAppendMemoryFillWithParameters", list, memory, "x", 1ul, 48ul,
                  none, event, 0, none);
    } else if (IS("pin")) {
        EXTENSION("zexDriverImportExternalPointer", driver, memory, sizeof memory);
        EXTENSION("zexDriverReleaseImportedPointer", driver, memory);
    } else if (IS("begin") || IS("begin_side")) {
        EXTENSION("zeCommandListBeginGraphCaptureExp",
                  IS("begin") ? list : drivers(ZEL_HANDLE_COMMAND_LIST, side), none);
    } else if (IS("end")) {
        EXTENSION("zeCommandListEndGraphCaptureExp", list, &graph, none);
        EXTENSION("zeCommandListInstantiateGraphExp", graph, &executable, none);
    } else if (IS("replay")) {
        EXTENSION("zeCommandListAppendGraphExp", list, executable, none, event, 0, none);
    } else if (IS("mutate")) {
        EXTENSION("zeCommandListUpdateMutableCommandsExp", recorded, none);
    } else if (IS("query")) {
        EXTENSION("zexKernelGetBaseAddress", drivers(ZEL_HANDLE_KERNEL, kernel), memory);
    } else if (IS("look_up")) {
        for (int count = 0; count < 1000; count++)
            extension("zexAddUp");
    } else if (IS("unknown")) {
        long (*add_up)(int, double, long, long, long, long, long, float, long) =
            extension("zexAddUp");
        printf("%#lx\n", add_up(1, 2, 4, 8, 16, 32, 64, 128, 1l << 40));
    } else if (IS("count_events")) {
        printf("%d events\n", ((int (*)(void))extension("zetCountEvents"))());
    } else {
        /* A number lets the device run that many kernels. */
        CHECK(!atoi(step));
        EXTENSION("zetRunKernels", atoi(step));
    }
}

static void take_step(const char *step, ze_event_handle_t event) {
    if (IS("launch"))
        launch(immediate, event, 0);
    else if (IS("launch_side") || IS("fork"))
        launch(side, event, IS("fork"));
    else if (IS("record"))
        launch(regular, event, 0);
    else if (IS("record_reset"))
        CHECK(zeCommandListAppendEventReset(regular, event));
    else if (IS("barrier"))
        CHECK(zeCommandListAppendBarrier(immediate, event, 0, NULL));
    else if (IS("submit") || IS("submit_other"))
        CHECK(zeCommandQueueExecuteCommandLists(queues[IS("submit_other")], 1, &regular, NULL));
    else if (IS("submit_fence"))
        CHECK(zeCommandQueueExecuteCommandLists(queues[0], 1, &regular, fence));
    else if (IS("sync") || IS("sync_other"))
        CHECK(zeCommandQueueSynchronize(queues[IS("sync_other")], UINT64_MAX));
    else if (IS("sync_fence"))
        CHECK(zeFenceHostSynchronize(fence, UINT64_MAX));
    else if (IS("poll"))
        CHECK(zeFenceQueryStatus(fence));
    else if (IS("wait"))
        CHECK(zeEventHostSynchronize(event, UINT64_MAX));
    else if (IS("print"))
        print_time(event);
    else if (IS("reset"))
        CHECK(zeCommandListReset(regular));
    else if (IS("cloneable"))
        make_regular(CLONEABLE);
    else if (IS("destroy"))
        CHECK(zeCommandListDestroy(immediate));
    else if (IS("leave"))
        CHECK(zeContextDestroy(context));
    else
        take_extension_step(step, event == counter ? event : drivers(ZEL_HANDLE_EVENT, event));
}

int main(int count, char **arguments) {
    start();
    for (int index = 1; index < count; index++) {
        char *name = arguments[index], *step = strsep(&name, ":");
        ze_event_handle_t event = NULL;
        if (name)
            event = !strcmp(name, "plain") ? plain : !strcmp(name, "stamped") ? stamped : counter;
        take_step(step, event);
    }
    return 0;
}

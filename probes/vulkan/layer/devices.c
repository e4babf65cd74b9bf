#include "vulkan/layer/devices.h"

#include <stdlib.h>
#include <unistd.h>

#include "vulkan/commands/brackets.h"
#include "vulkan/commands/command_buffers.h"
#include "vulkan/commands/snapshot_mirror.h"
#include "vulkan/commands/stopwatches.h"
#include "vulkan/commands/turns.h"
#include "vulkan/core/loader.h"
#include "vulkan/events/memory.h"
#include "vulkan/fills/fills.h"
#include "vulkan/layer/capabilities.h"
#include "vulkan/layer/features.h"
#include "vulkan/layer/identity.h"
#include "vulkan/layer/known_drivers.h"
#include "vulkan/layer/tiers.h"
#include "vulkan/ring/message_ring.h"
#include "vulkan/ring/workspace.h"
#include "vulkan/shaders/kernels.h"
#include "vulkan/shaders/modules.h"
#include "vulkan/shaders/subgroup_sizes.h"

/* Such commands name a pipeline by the program's own handle, so no twin may be bound for it. */
static bool generates_commands(const VkDeviceCreateInfo *info) {
    Extensions enabled = {info->ppEnabledExtensionNames, info->enabledExtensionCount};
    return extensions_contain(enabled, VK_EXT_DEVICE_GENERATED_COMMANDS_EXTENSION_NAME) ||
           extensions_contain(enabled, VK_NV_DEVICE_GENERATED_COMMANDS_EXTENSION_NAME);
}

static void learn_queues(Device *device, const VkDeviceCreateInfo *info) {
    uint32_t drawing = 0, computing = 0;
    for (uint32_t index = 0; index < info->queueCreateInfoCount; index++) {
        uint32_t family = info->pQueueCreateInfos[index].queueFamilyIndex, place = 0;
        while (place < device->family_count && device->families[place] != family)
            place++;
        device->families[place] = family;
        device->family_count += place == device->family_count;
        device->queue_count += info->pQueueCreateInfos[index].queueCount;
        if (device->family_properties[family].queueFlags & VK_QUEUE_GRAPHICS_BIT)
            drawing += info->pQueueCreateInfos[index].queueCount;
        else if (device_runs_shaders_on(device, family))
            computing += info->pQueueCreateInfos[index].queueCount;
    }
    device->has_second_bank = settings.numbers && drawing && computing && !generates_commands(info);
    /* A pipeline that can have no twin reads the first bank on any queue. */
    if (settings.numbers && drawing + computing > 1)
        device->shared_banks = device->has_second_bank && computing > 1 ? 3 : 1;
}

static bool learn(Device *device, const VkDeviceCreateInfo *info) {
    const Commands *driver = &device->instance->dispatch.driver;
    VkPhysicalDeviceProperties properties;
    driver->GetPhysicalDeviceProperties(device->physical, &properties);
    driver->GetPhysicalDeviceMemoryProperties(device->physical, &device->memory);
    device->vendor = properties.vendorID;
    device->type = properties.deviceType;
    uint32_t asked = device->instance->api_version, *count = &device->supported_count;
    device->api_version = asked < properties.apiVersion ? asked : properties.apiVersion;
    driver->EnumerateDeviceExtensionProperties(device->physical, NULL, count, NULL);
    device->supported = calloc(*count + 1, sizeof *device->supported);
    device->families = calloc(info->queueCreateInfoCount + 1, sizeof *device->families);
    uint32_t families = 0;
    driver->GetPhysicalDeviceQueueFamilyProperties(device->physical, &families, NULL);
    device->family_properties = calloc(families + 1, sizeof *device->family_properties);
    if (!device->supported || !device->families || !device->family_properties)
        return false;
    driver->GetPhysicalDeviceQueueFamilyProperties(device->physical, &families,
                                                   device->family_properties);
    device->work.timestamp_period = properties.limits.timestampPeriod;
    driver->EnumerateDeviceExtensionProperties(device->physical, NULL, count, device->supported);
    learn_queues(device, info);
    return true;
}

static VkResult create_below(Device *device, const VkDeviceCreateInfo *asked, bool for_printing,
                             const VkAllocationCallbacks *allocator, VkDevice *handle) {
    LoaderCreateInfo *links =
        loader_find_links(asked->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    LoaderLink *link = links->link;
    VkInstance instance = device->instance->handle;
    /* Before the chain is copied, so that a copy has the next layer's link too. */
    links->link = link->next;
    Arena arena = {0};
    VkDeviceCreateInfo info = *asked;
    device->changes_subgroup_size = false;
    if (for_printing)
        features_enable(device, &arena, &info);
    if (device->printing.obstacle.problem) {
        info = *asked;
        device->work.can_calibrate = device->printing.has_long_atomics =
            device->changes_subgroup_size = false;
    }
    PFN_vkCreateDevice create =
        (PFN_vkCreateDevice)link->get_instance_proc(instance, "vkCreateDevice");
    VkResult result = create(device->physical, &info, allocator, handle);
    links->link = link;
    if (result == VK_SUCCESS) {
        Extensions enabled = {info.ppEnabledExtensionNames, info.enabledExtensionCount};
        CommandSource source = {instance, link->get_instance_proc, device->handle = *handle,
                                device->get_proc = link->get_device_proc, enabled};
        device->printing.saves_pipelines =
            extensions_contain(enabled, VK_KHR_PIPELINE_BINARY_EXTENSION_NAME);
        if (settings.replaces || settings.lists_buffers || settings.fills_memory || settings.cuts)
            capabilities_report(device, &info);
        if (settings.messages) {
            capabilities_report_ballots(device);
            capabilities_report_atomics(device);
            known_drivers_report(device);
        }
        Dispatch *dispatch = &device->dispatch;
        for (uint32_t index = asked->enabledExtensionCount;
             index < enabled.count && dispatch->added_count < MAX_ADDED_EXTENSIONS; index++)
            dispatch->added[dispatch->added_count++] = enabled.names[index];
        if (!tiers_init(&device->dispatch, *handle, &source)) {
            device->dispatch.driver.DestroyDevice(*handle, allocator);
            result = VK_ERROR_OUT_OF_HOST_MEMORY;
        }
    }
    arena_deinit(&arena);
    return result;
}

static void announce(Device *device, const VkDeviceCreateInfo *info, uint64_t duration) {
    const Commands *driver = &device->instance->dispatch.driver;
    uint32_t id = device->dispatch.device_id;
    VkPhysicalDeviceMaintenance3Properties sizes = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
    VkPhysicalDeviceProperties2 query = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                         .pNext = &sizes};
    VkPhysicalDeviceMaintenance4Properties buffers = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES};
    if (device->api_version >= VK_API_VERSION_1_3 || device_supports(device, "VK_KHR_maintenance4"))
        sizes.pNext = &buffers;
    const VkPhysicalDeviceProperties *properties = &query.properties;
    if (device->instance->has_queries2 && (device->api_version >= VK_API_VERSION_1_1 ||
                                           device_supports(device, "VK_KHR_maintenance3")))
        driver->GetPhysicalDeviceProperties2(device->physical, &query);
    else
        driver->GetPhysicalDeviceProperties(device->physical, &query.properties);
    connection_send(MESSAGE_DEVICE, &(DeviceKey){id}, sizeof(DeviceKey), properties->deviceName,
                    strlen(properties->deviceName));
    if (settings.shares_memory)
        identity_report_device(device);
    uint32_t subgroup_size = device->changes_subgroup_size
                                 ? settings.subgroup_size
                                 : subgroup_size_usual(device->instance, device->physical);
    if (settings.subgroup_size && settings.subgroup_size != subgroup_size)
        connection_report(PROBLEM_NO_SUBGROUP_SIZE, id, settings.subgroup_size);
    if (settings.cuts)
        call_subgroup_size(&device->calls, subgroup_size);
    emit_device(id, properties->apiVersion, sizes.maxMemoryAllocationSize, buffers.maxBufferSize,
                properties->limits.maxMemoryAllocationCount, subgroup_size, duration,
                properties->deviceName);
    for (uint32_t index = 0; index < info->enabledExtensionCount; index++)
        emit_device_extension(id, info->ppEnabledExtensionNames[index]);
    memory_report_heaps(device, settings.budgets);
    if (settings.messages && !device->printing.obstacle.problem)
        emit_features(id);
}

static void init_tables_and_locks(Device *device) {
    Printing *printing = &device->printing;
    Work *work = &device->work;
    Checking *checking = &device->checking;
    Table *tables[] = {&printing->modules,       &printing->plain_objects, &work->pools,
                       &work->recordings,        &work->multiviews,        &work->pipelines,
                       &work->shader_objects,    &checking->buffers,       &checking->render_passes,
                       &device->turns.timelines, &work->templates};
    for (size_t index = 0; index < sizeof tables / sizeof *tables; index++)
        table_init(tables[index]);
    calls_init(&device->calls, device->dispatch.device_id);
    printing->lock = work->lock = work->recipe_lock = work->twin_lock = device->turns.lock =
        checking->lock = device->cutting.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static void work_deinit(Device *device) {
    brackets_deinit(device);
    turns_deinit(device);
    command_buffers_deinit(device);
    snapshot_mirror_stop(device);
    device->dispatch.driver.DestroyFence(device->handle, device->cutting.late_fence, NULL);
    stopwatches_deinit(device);
    kernels_deinit(device);
    table_deinit(&device->work.multiviews, free);
    table_deinit(&device->work.templates, free);
    call_end_device(&device->calls);
    calls_send(&device->calls);
}

static void release(Device *device) {
    pthread_mutex_destroy(&device->printing.lock);
    free(device->supported);
    free(device->families);
    free(device->family_properties);
    free(device);
}

VkResult device_create(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                       const VkAllocationCallbacks *allocator, VkDevice *handle) {
    static _Atomic uint32_t created;
    uint64_t start = event_clock();
    Device *device = calloc(1, sizeof *device);
    if (!device)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    device->dispatch.device_id = created++ % UINT16_MAX + 1;
    device->instance = instance_of(physical);
    device->physical = physical;
    device->process = getpid();
    init_tables_and_locks(device);
    bool for_printing = connection_open(RUNTIME_VULKAN) && settings.shares_memory;
    VkResult result = VK_ERROR_OUT_OF_HOST_MEMORY;
    if (learn(device, info)) {
        result = create_below(device, info, for_printing, allocator, handle);
        if (result != VK_SUCCESS && for_printing && !device->printing.obstacle.problem) {
            device->printing.obstacle = (Notice){PROBLEM_FEATURES_REFUSED, .detail = result};
            result = create_below(device, info, false, allocator, handle);
        }
    }
    if (result == VK_SUCCESS) {
        announce(device, info, event_clock() - start);
        device->fills = fills_create(device);
    } else {
        emit_failed(0, result, "vkCreateDevice");
        connection_report(PROBLEM_DEVICE_FAILED, 0, result);
        release(device);
    }
    return result;
}

void device_destroy(VkDevice handle, const VkAllocationCallbacks *allocator) {
    Device *device = handle ? device_of(handle) : NULL;
    if (!device)
        return;
    uint64_t start = event_clock();
    /* First, because the next device may get the same key as soon as this one is gone. */
    dispatch_deinit(&device->dispatch);
    work_deinit(device);
    modules_deinit(device);
    message_ring_destroy(device);
    workspace_destroy(device);
    fills_destroy(device);
    device->dispatch.driver.DestroyDevice(handle, allocator);
    emit_idle(device->dispatch.device_id, 0);
    emit_device_destroyed(device->dispatch.device_id, event_clock() - start);
    release(device);
}

#include "vulkan/layer/instances.h"

#include <stdlib.h>
#include <string.h>

#include "vulkan/core/loader.h"
#include "vulkan/layer/features.h"
#include "vulkan/layer/identity.h"
#include "vulkan/layer/tiers.h"

#define MOST_NAME_BYTES 64

/* What Vulkan 1.1 made core, and the device extensions for printing depend on. */
static const char *const for_vulkan_1_0[] = {
    VK_KHR_GET_PHYSICAL_DEVICE_PROPERTIES_2_EXTENSION_NAME,
    VK_KHR_DEVICE_GROUP_CREATION_EXTENSION_NAME,
    VK_KHR_EXTERNAL_MEMORY_CAPABILITIES_EXTENSION_NAME,
};

static bool add_extensions(Arena *arena, Extensions *extensions) {
    for (size_t index = 0; index < sizeof for_vulkan_1_0 / sizeof *for_vulkan_1_0; index++)
        if (!extensions_add(arena, extensions, for_vulkan_1_0[index]))
            return false;
    return true;
}

static VkResult create_below(const VkInstanceCreateInfo *info, Extensions extensions,
                             const VkAllocationCallbacks *allocator, VkInstance *handle) {
    LoaderCreateInfo *links =
        loader_find_links(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    LoaderLink *link = links->link;
    VkInstanceCreateInfo copy = *info;
    copy.ppEnabledExtensionNames = extensions.names;
    copy.enabledExtensionCount = extensions.count;
    links->link = link->next;
    PFN_vkCreateInstance create =
        (PFN_vkCreateInstance)link->get_instance_proc(NULL, "vkCreateInstance");
    VkResult result = create(&copy, allocator, handle);
    links->link = link;
    return result;
}

static VkResult set_up(Instance *instance, Arena *arena, const VkInstanceCreateInfo *info,
                       const VkAllocationCallbacks *allocator, VkInstance *handle) {
    const VkApplicationInfo *application = info->pApplicationInfo;
    bool has_version = application && application->apiVersion;
    instance->api_version = has_version ? application->apiVersion : VK_API_VERSION_1_0;
    instance->get_proc =
        loader_find_links(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO)
            ->link->get_instance_proc;
    Extensions asked = {info->ppEnabledExtensionNames, info->enabledExtensionCount};
    Extensions enabled = asked;
    instance->can_name_objects = extensions_contain(asked, VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
    VkResult result = VK_ERROR_EXTENSION_NOT_PRESENT;
    if (connection_open(RUNTIME_VULKAN) && instance->api_version < VK_API_VERSION_1_1 &&
        add_extensions(arena, &enabled))
        result = create_below(info, enabled, allocator, handle);
    instance->has_queries2 = result == VK_SUCCESS || instance->api_version >= VK_API_VERSION_1_1;
    if (result == VK_ERROR_EXTENSION_NOT_PRESENT)
        result = create_below(info, enabled = asked, allocator, handle);
    if (result != VK_SUCCESS)
        return result;
    instance->handle = *handle;
    CommandSource source = {*handle, instance->get_proc, .enabled = enabled};
    if (tiers_init(&instance->dispatch, *handle, &source))
        return VK_SUCCESS;
    instance->dispatch.driver.DestroyInstance(*handle, allocator);
    return VK_ERROR_OUT_OF_HOST_MEMORY;
}

/* The collector knows from these which framework the program uses. */
static void send_application(const Instance *instance, const VkApplicationInfo *info) {
    const char *name = info && info->pApplicationName ? info->pApplicationName : "";
    const char *engine = info && info->pEngineName ? info->pEngineName : "";
    char names[2 * MOST_NAME_BYTES];
    Application head = {strnlen(name, MOST_NAME_BYTES), instance->can_name_objects};
    size_t engine_size = strnlen(engine, MOST_NAME_BYTES);
    memcpy(names, name, head.name_size);
    memcpy(names + head.name_size, engine, engine_size);
    connection_send(MESSAGE_APPLICATION, &head, sizeof head, names, head.name_size + engine_size);
}

VkResult instance_create(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator,
                         VkInstance *handle) {
    uint64_t start = event_clock();
    Arena arena = {0};
    Instance *instance = calloc(1, sizeof *instance);
    VkResult result =
        instance ? set_up(instance, &arena, info, allocator, handle) : VK_ERROR_OUT_OF_HOST_MEMORY;
    arena_deinit(&arena);
    if (result != VK_SUCCESS) {
        emit_failed(0, result, "vkCreateInstance");
        connection_report(PROBLEM_INSTANCE_FAILED, 0, result);
        free(instance);
        return result;
    }
    send_application(instance, info->pApplicationInfo);
    identity_report_environment(instance);
    const char *name = info->pApplicationInfo ? info->pApplicationInfo->pApplicationName : NULL;
    emit_instance(0, instance->api_version, event_clock() - start, name);
    for (uint32_t index = 0; index < info->enabledExtensionCount; index++)
        emit_instance_extension(0, info->ppEnabledExtensionNames[index]);
    return VK_SUCCESS;
}

void instance_destroy(VkInstance handle, const VkAllocationCallbacks *allocator) {
    Instance *instance = handle ? instance_of(handle) : NULL;
    if (!instance)
        return;
    /* First, because the next instance may get the same key as soon as this one is gone. */
    dispatch_deinit(&instance->dispatch);
    instance->dispatch.driver.DestroyInstance(handle, allocator);
    free(instance);
    emit_instance_destroyed(0);
}

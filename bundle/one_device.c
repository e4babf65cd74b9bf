/* A layer that hides every device but the one whose index is CHOSEN. It hands out no
 * vkGetDeviceProcAddr, so the loader leaves it out of each device's chain. */
#include <string.h>

#include "vulkan/core/loader.h"

#define MAX_DEVICES 64

/* The instances of one test program all have the same layers, so one copy of these serves. */
static PFN_vkGetInstanceProcAddr next_instance_proc;
static PFN_vkEnumeratePhysicalDevices next_enumerate;

static VkResult create_instance(const VkInstanceCreateInfo *info,
                                const VkAllocationCallbacks *allocator, VkInstance *made) {
    LoaderCreateInfo *links =
        loader_find_links(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    next_instance_proc = links->link->get_instance_proc;
    links->link = links->link->next;
    PFN_vkCreateInstance create =
        (PFN_vkCreateInstance)next_instance_proc(NULL, "vkCreateInstance");
    VkResult result = create(info, allocator, made);
    if (result == VK_SUCCESS)
        next_enumerate =
            (PFN_vkEnumeratePhysicalDevices)next_instance_proc(*made, "vkEnumeratePhysicalDevices");
    return result;
}

static VkResult enumerate(VkInstance instance, uint32_t *count, VkPhysicalDevice *devices) {
    VkPhysicalDevice all[MAX_DEVICES];
    uint32_t total = MAX_DEVICES;
    VkResult result = next_enumerate(instance, &total, all);
    if (result < 0)
        return result;
    if (total <= CHOSEN)
        return VK_ERROR_INITIALIZATION_FAILED;
    if (devices && *count == 0)
        return VK_INCOMPLETE;
    if (devices)
        devices[0] = all[CHOSEN];
    *count = 1;
    return VK_SUCCESS;
}

static PFN_vkVoidFunction get_instance_proc(VkInstance instance, const char *name) {
    if (!strcmp(name, "vkGetInstanceProcAddr"))
        return (PFN_vkVoidFunction)get_instance_proc;
    if (!strcmp(name, "vkCreateInstance"))
        return (PFN_vkVoidFunction)create_instance;
    if (!strcmp(name, "vkEnumeratePhysicalDevices"))
        return (PFN_vkVoidFunction)enumerate;
    return next_instance_proc ? next_instance_proc(instance, name) : NULL;
}

VkResult vkNegotiateLoaderLayerInterfaceVersion(LoaderNegotiation *negotiation) {
    negotiation->version = LOADER_INTERFACE_VERSION;
    negotiation->get_instance_proc = get_instance_proc;
    negotiation->get_device_proc = NULL;
    negotiation->get_physical_device_proc = NULL;
    return VK_SUCCESS;
}

/* The layer's entry points. */
#include "vulkan/core/loader.h"
#include "vulkan/layer/devices.h"
#include "vulkan/layer/instances.h"
#include "vulkan/layer/tiers.h"

static PFN_vkVoidFunction get_instance_proc(VkInstance handle, const char *name);
static PFN_vkVoidFunction get_device_proc(VkDevice handle, const char *name);

#define RETURN_IF_NAMED(command, function)                                                         \
    if (!strcmp(name, command))                                                                    \
    return (PFN_vkVoidFunction)function

static PFN_vkVoidFunction get_device_proc(VkDevice handle, const char *name) {
    RETURN_IF_NAMED("vkGetDeviceProcAddr", get_device_proc);
    RETURN_IF_NAMED("vkDestroyDevice", device_destroy);
    Device *device = device_of(handle);
    return tiers_intercept(&device->dispatch, name, device->get_proc(handle, name));
}

static PFN_vkVoidFunction get_instance_proc(VkInstance handle, const char *name) {
    RETURN_IF_NAMED("vkGetInstanceProcAddr", get_instance_proc);
    RETURN_IF_NAMED("vkCreateInstance", instance_create);
    RETURN_IF_NAMED("vkDestroyInstance", instance_destroy);
    RETURN_IF_NAMED("vkCreateDevice", device_create);
    RETURN_IF_NAMED("vkGetDeviceProcAddr", get_device_proc);
    RETURN_IF_NAMED("vkDestroyDevice", device_destroy);
    Instance *instance = handle ? instance_of(handle) : NULL;
    if (!instance)
        return NULL;
    return tiers_intercept(&instance->dispatch, name, instance->get_proc(handle, name));
}

__attribute__((visibility("default"))) VkResult
vkNegotiateLoaderLayerInterfaceVersion(LoaderNegotiation *negotiation) {
    if (negotiation->version < LOADER_INTERFACE_VERSION)
        return VK_ERROR_INITIALIZATION_FAILED;
    negotiation->version = LOADER_INTERFACE_VERSION;
    negotiation->get_instance_proc = get_instance_proc;
    negotiation->get_device_proc = get_device_proc;
    negotiation->get_physical_device_proc = NULL;
    return VK_SUCCESS;
}

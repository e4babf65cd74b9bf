/* A thin layer in the place of a Vulkan driver. It passes all on to the real one, but for a fault.
 * To the loader it is a driver, since a proof runs without the program's layers.
 *
 *   REAL_DRIVER     the real one's library
 *   DRIVER_FAULTS   drop-nan-test  idle-atomic-max  idle-dispatch  as-gpu
 *                   and, for gpusonde's own program only: hang  crash  refuse-device
 *   DRIVER_VERSION  what it gives as its version
 *   DRIVER_LOG      a file that gets a line for each instance, which says whose it is
 *
 * It serves one instance at a time. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "vulkan_core.h"

#define HEADER_WORDS 5
#define OP_CONSTANT 43
#define OP_ATOMIC_UMIN 237
#define OP_ATOMIC_UMAX 239
#define INFINITY_BITS 0x7F800000

#define REAL(name) ((PFN_vk##name)real_instance_proc(instance, "vk" #name))
#define OWN(command, function)                                                                     \
    if (!strcmp(name, "vk" #command))                                                              \
    return (PFN_vkVoidFunction)function

static PFN_vkGetInstanceProcAddr real_instance_proc;
static VkInstance instance;
static int is_gpusonde;

static int has(const char *fault) {
    return getenv("DRIVER_FAULTS") && strstr(getenv("DRIVER_FAULTS"), fault);
}

static void *real_symbol(const char *name) {
    return dlsym(dlopen(getenv("REAL_DRIVER"), RTLD_NOW), name);
}

static VkResult create_instance(const VkInstanceCreateInfo *info,
                                const VkAllocationCallbacks *allocator, VkInstance *made) {
    const char *name = info->pApplicationInfo ? info->pApplicationInfo->pApplicationName : NULL;
    is_gpusonde = name && !strcmp(name, "gpusonde doctor");
    FILE *log = getenv("DRIVER_LOG") ? fopen(getenv("DRIVER_LOG"), "a") : NULL;
    if (log) {
        fprintf(log, "%s %d\n", is_gpusonde ? "proof" : "program", getpid());
        fclose(log);
    }
    instance = NULL;
    VkResult result = REAL(CreateInstance)(info, allocator, made);
    instance = *made;
    return result;
}

static void disguise(VkPhysicalDeviceProperties *properties) {
    if (has("as-gpu"))
        properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    if (getenv("DRIVER_VERSION"))
        properties->driverVersion = atoi(getenv("DRIVER_VERSION"));
}

static void get_properties(VkPhysicalDevice physical, VkPhysicalDeviceProperties *properties) {
    REAL(GetPhysicalDeviceProperties)(physical, properties);
    disguise(properties);
}

static void get_properties2(VkPhysicalDevice physical, VkPhysicalDeviceProperties2 *query) {
    REAL(GetPhysicalDeviceProperties2)(physical, query);
    disguise(&query->properties);
}

static VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkDevice *made) {
    while (is_gpusonde && has("hang"))
        pause();
    if (is_gpusonde && has("crash"))
        _exit(9);
    if (is_gpusonde && has("refuse-device"))
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    return REAL(CreateDevice)(physical, info, allocator, made);
}

static void patch(uint32_t *words, size_t count) {
    for (size_t at = HEADER_WORDS; at < count; at += words[at] >> 16) {
        uint32_t *instruction = words + at, opcode = *instruction & 0xFFFF;
        /* No float's magnitude is then above, or equal to, what stands for infinity. */
        if (has("drop-nan-test") && opcode == OP_CONSTANT && instruction[3] == INFINITY_BITS)
            instruction[3] = UINT32_MAX;
        /* A minimum changes nothing in a shadow that was cleared. */
        if (has("idle-atomic-max") && opcode == OP_ATOMIC_UMAX)
            instruction[0] += OP_ATOMIC_UMIN - OP_ATOMIC_UMAX;
    }
}

static VkResult create_module(VkDevice device, const VkShaderModuleCreateInfo *asked,
                              const VkAllocationCallbacks *allocator, VkShaderModule *made) {
    VkShaderModuleCreateInfo info = *asked;
    uint32_t *words = memcpy(malloc(info.codeSize), info.pCode, info.codeSize);
    patch(words, info.codeSize / sizeof *words);
    info.pCode = words;
    PFN_vkVoidFunction create = REAL(GetDeviceProcAddr)(device, "vkCreateShaderModule");
    VkResult result = ((PFN_vkCreateShaderModule)create)(device, &info, allocator, made);
    free(words);
    return result;
}

static void dispatch_nothing(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    (void)commands, (void)x, (void)y, (void)z;
}

static PFN_vkVoidFunction get_device_proc(VkDevice device, const char *name) {
    OWN(GetDeviceProcAddr, get_device_proc);
    OWN(CreateShaderModule, create_module);
    if (has("idle-dispatch"))
        OWN(CmdDispatch, dispatch_nothing);
    return REAL(GetDeviceProcAddr)(device, name);
}

PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance handle, const char *name) {
    real_instance_proc = (PFN_vkGetInstanceProcAddr)real_symbol("vk_icdGetInstanceProcAddr");
    OWN(CreateInstance, create_instance);
    OWN(CreateDevice, create_device);
    OWN(GetDeviceProcAddr, get_device_proc);
    OWN(GetPhysicalDeviceProperties, get_properties);
    OWN(GetPhysicalDeviceProperties2, get_properties2);
    OWN(GetPhysicalDeviceProperties2KHR, get_properties2);
    return real_instance_proc(handle, name);
}

PFN_vkVoidFunction vk_icdGetPhysicalDeviceProcAddr(VkInstance handle, const char *name) {
    return ((PFN_vkGetInstanceProcAddr)real_symbol(__func__))(handle, name);
}

VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
    return ((VkResult (*)(uint32_t *))real_symbol(__func__))(version);
}

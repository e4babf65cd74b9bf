#include "vulkan/commands/held_objects.h"

#include "vulkan/commands/snapshot.h"

typedef struct HeldObject {
    struct HeldObject *next;
    VkObjectType type;
    uint64_t handle;
    bool has_allocator;
    VkAllocationCallbacks allocator;
} HeldObject;

static bool is_held(const Device *device, uint64_t handle) {
    for (const Snapshot *each = device->cutting.snapshots; each; each = each->next)
        for (uint32_t index = 0; index < each->plan->held; index++)
            if (plan_held(each->plan)[index] == handle)
                return true;
    return false;
}

static void destroy(const Device *device, const HeldObject *object) {
    const Commands *next = &device->dispatch.below_launches;
    const VkAllocationCallbacks *allocator = object->has_allocator ? &object->allocator : NULL;
    if (object->type == VK_OBJECT_TYPE_BUFFER)
        next->DestroyBuffer(device->handle, (VkBuffer)object->handle, allocator);
    else if (object->type == VK_OBJECT_TYPE_IMAGE)
        next->DestroyImage(device->handle, (VkImage)object->handle, allocator);
    else
        next->FreeMemory(device->handle, (VkDeviceMemory)object->handle, allocator);
}

void held_objects_release(Device *device) {
    pthread_mutex_lock(&device->cutting.lock);
    for (HeldObject **link = &device->cutting.held, *object; (object = *link);) {
        if (is_held(device, object->handle)) {
            link = &object->next;
        } else {
            *link = object->next;
            destroy(device, object);
            free(object);
        }
    }
    pthread_mutex_unlock(&device->cutting.lock);
}

static void end(VkDevice owner, VkObjectType type, uint64_t handle,
                const VkAllocationCallbacks *allocator) {
    Device *device = device_of(owner);
    HeldObject object = {.type = type, .handle = handle, .has_allocator = allocator};
    if (allocator)
        object.allocator = *allocator;
    pthread_mutex_lock(&device->cutting.lock);
    bool must_wait = is_held(device, handle);
    /* If memory runs out, a leak does less harm than a copy from what is gone. */
    HeldObject *kept = must_wait ? malloc(sizeof *kept) : NULL;
    if (kept) {
        object.next = device->cutting.held;
        *kept = object;
        device->cutting.held = kept;
    }
    pthread_mutex_unlock(&device->cutting.lock);
    if (!must_wait)
        destroy(device, &object);
}

#define END(name, Handle, type)                                                                    \
    static void name(VkDevice owner, Handle handle, const VkAllocationCallbacks *allocator) {      \
        end(owner, type, HANDLE(handle), allocator);                                               \
    }

END(destroy_buffer, VkBuffer, VK_OBJECT_TYPE_BUFFER)
END(destroy_image, VkImage, VK_OBJECT_TYPE_IMAGE)
END(free_memory, VkDeviceMemory, VK_OBJECT_TYPE_DEVICE_MEMORY)

const Hook held_object_hooks[] = {
    HOOK(DestroyBuffer, destroy_buffer, &settings.cuts),
    HOOK(DestroyImage, destroy_image, &settings.cuts),
    HOOK(FreeMemory, free_memory, &settings.cuts),
    {0},
};

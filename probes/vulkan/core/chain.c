#include "vulkan/core/chain.h"

#include "vulkan/core/loader.h"

/* Links are reached through void pointers and structures of many types. */
typedef struct __attribute__((may_alias)) {
    VkStructureType type;
    const void *next;
} Link;

const void *chain_find(const void *chain, VkStructureType type) {
    const Link *link = chain;
    while (link && link->type != type)
        link = link->next;
    return link;
}

void *chain_edit(Arena *arena, const void **chain, VkStructureType type, VkStructureType *unknown) {
    for (;;) {
        const Link *original = *chain;
        size_t size = original->type == VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO
                          ? offsetof(LoaderCreateInfo, second_callback)
                          : chain_registered_size(original->type);
        Link *copy = size ? arena_copy(arena, original, size) : NULL;
        if (!copy) {
            *unknown = original->type;
            return NULL;
        }
        *chain = copy;
        if (copy->type == type)
            return copy;
        chain = &copy->next;
    }
}

#include "vulkan/core/dispatch.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "vulkan/core/loader.h"

/* Entries are reused but never freed, so a look-up needs no lock. */
typedef struct Owner {
    struct Owner *next;
    Dispatch *_Atomic dispatch;
    void *_Atomic key;
} Owner;

static Owner *_Atomic owners;

static bool add_owner(Dispatch *dispatch, void *key) {
    Owner *owner = owners;
    while (owner && !atomic_compare_exchange_strong(&owner->dispatch, &(Dispatch *){0}, dispatch))
        owner = owner->next;
    if (!owner) {
        if (!(owner = calloc(1, sizeof *owner)))
            return false;
        owner->dispatch = dispatch;
        while (!atomic_compare_exchange_weak(&owners, &owner->next, owner)) {
        }
    }
    owner->key = key;
    return true;
}

Dispatch *dispatch_of(const void *handle) {
    void *key = loader_key(handle);
    for (Owner *owner = owners; owner; owner = owner->next)
        if (owner->key == key)
            return owner->dispatch;
    return NULL;
}

void dispatch_deinit(Dispatch *dispatch) {
    for (Owner *owner = owners; owner; owner = owner->next)
        if (owner->dispatch == dispatch) {
            owner->key = NULL;
            owner->dispatch = NULL;
        }
}

bool extensions_contain(Extensions extensions, const char *name) {
    for (uint32_t index = 0; index < extensions.count; index++)
        if (!strcmp(extensions.names[index], name))
            return true;
    return false;
}

static PFN_vkVoidFunction load(const CommandSource *source, const CommandName *command) {
    if ((command->level == LEVEL_INSTANCE) != !source->device)
        return NULL;
    if (!source->device)
        return source->get_instance_proc(source->instance, command->name);
    PFN_vkVoidFunction function = source->get_device_proc(source->device, command->name);
    if (!function && command->level == LEVEL_DEVICE_OF_INSTANCE_EXTENSION)
        return source->get_instance_proc(source->instance, command->name);
    return function;
}

static void load_driver(Commands *driver, const CommandSource *source) {
    for (size_t index = 0; index < command_name_count; index++) {
        const CommandName *command = &command_names[index];
        /* Layers may hand out a name that is not enabled, so an enabled alias is the safest. */
        bool alias_enabled = command->alias_extension &&
                             extensions_contain(source->enabled, command->alias_extension);
        if (alias_enabled || (!command->alias_extension && !driver->slots[command->slot])) {
            PFN_vkVoidFunction function = load(source, command);
            if (function)
                driver->slots[command->slot] = function;
        }
    }
}

bool dispatch_init(Dispatch *dispatch, const void *handle, const CommandSource *source) {
    load_driver(&dispatch->driver, source);
    return add_owner(dispatch, loader_key(handle));
}

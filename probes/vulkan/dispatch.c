#include "vulkan/dispatch.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "vulkan/attachments.h"
#include "vulkan/loader.h"

static const Hook *const results[] = {result_hooks, NULL};
static const Hook *const events[] = {memory_hooks,   object_hooks, work_hooks,
                                     transfer_hooks, queue_hooks,  wait_hooks,
                                     resource_hooks, sparse_hooks, NULL};
static const Hook *const launches[] = {recording_hooks, render_pass_hooks, launch_hooks,
                                       submit_hooks, NULL};
static const Hook *const printing[] = {module_hooks,        recipe_hooks, pipeline_hooks,
                                       shader_object_hooks, pacing_hooks, workspace_hooks,
                                       attachment_hooks,    NULL};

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

static void add_tier(Commands *above, const Commands *below, const Hook *const *tier) {
    *above = *below;
    for (; *tier; tier++)
        for (const Hook *hook = *tier; hook->function; hook++)
            if (*hook->wanted && below->slots[hook->slot])
                above->slots[hook->slot] = hook->function;
}

bool dispatch_init(Dispatch *dispatch, const void *handle, const CommandSource *source) {
    load_driver(&dispatch->driver, source);
    add_tier(&dispatch->below_launches, &dispatch->driver, printing);
    add_tier(&dispatch->below_events, &dispatch->below_launches, launches);
    add_tier(&dispatch->below_results, &dispatch->below_events, events);
    return add_owner(dispatch, loader_key(handle));
}

static PFN_vkVoidFunction find_hook(const Hook *const *tier, size_t slot) {
    for (; *tier; tier++)
        for (const Hook *hook = *tier; hook->function; hook++)
            if (hook->slot == slot && *hook->wanted)
                return hook->function;
    return NULL;
}

static int compare_names(const void *name, const void *command) {
    return strcmp(name, ((const CommandName *)command)->name);
}

PFN_vkVoidFunction dispatch_intercept(const Dispatch *dispatch, const char *name,
                                      PFN_vkVoidFunction next) {
    const CommandName *command =
        bsearch(name, command_names, command_name_count, sizeof *command, compare_names);
    if (!next || !command)
        return next;
    Extensions added = {dispatch->added, dispatch->added_count};
    if (command->only_extension && extensions_contain(added, command->only_extension))
        return NULL;
    /* An instance also hands out the commands of devices that do not exist yet. */
    bool is_own = dispatch->device_id || command->level == LEVEL_INSTANCE;
    if (is_own && !dispatch->driver.slots[command->slot])
        return next;
    PFN_vkVoidFunction hook = find_hook(results, command->slot);
    hook = hook ? hook : find_hook(events, command->slot);
    hook = hook ? hook : find_hook(launches, command->slot);
    hook = hook ? hook : find_hook(printing, command->slot);
    return hook ? hook : next;
}

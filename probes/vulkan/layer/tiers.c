#include "vulkan/layer/tiers.h"

#include <stdlib.h>

#include "vulkan/core/device.h"

/* Each ends with an empty hook. */
extern const Hook result_hooks[];
extern const Hook memory_hooks[], object_hooks[], work_hooks[], transfer_hooks[], queue_hooks[],
    wait_hooks[], resource_hooks[], sparse_hooks[];
extern const Hook bindable_hooks[], layout_hooks[], write_hooks[], bind_hooks[],
    memory_bind_hooks[], descriptor_byte_hooks[], descriptor_read_hooks[], transfer_access_hooks[],
    indirect_hooks[], barrier_hooks[], host_order_hooks[];
extern const Hook recording_hooks[], render_pass_hooks[], launch_hooks[], submit_hooks[],
    turn_hooks[], bracket_hooks[], copy_source_hooks[], held_object_hooks[], subgroup_size_hooks[];
extern const Hook module_hooks[], recipe_hooks[], pipeline_hooks[], shader_object_hooks[],
    pacing_hooks[], workspace_hooks[], attachment_hooks[];
extern const Hook allocation_fill_hooks[], bind_fill_hooks[], device_fill_hooks[];

static const Hook *const results[] = {result_hooks, NULL};
static const Hook *const events[] = {memory_hooks,   object_hooks, work_hooks,
                                     transfer_hooks, queue_hooks,  wait_hooks,
                                     resource_hooks, sparse_hooks, NULL};
static const Hook *const state[] = {
    bindable_hooks,    layout_hooks,          write_hooks,           bind_hooks,
    memory_bind_hooks, descriptor_byte_hooks, descriptor_read_hooks, transfer_access_hooks,
    indirect_hooks,    barrier_hooks,         host_order_hooks,      NULL};
static const Hook *const fills[] = {allocation_fill_hooks, bind_fill_hooks, device_fill_hooks,
                                    NULL};
static const Hook *const launches[] = {
    recording_hooks, render_pass_hooks, launch_hooks,      submit_hooks,        turn_hooks,
    bracket_hooks,   copy_source_hooks, held_object_hooks, subgroup_size_hooks, NULL};
static const Hook *const printing[] = {module_hooks,        recipe_hooks, pipeline_hooks,
                                       shader_object_hooks, pacing_hooks, workspace_hooks,
                                       attachment_hooks,    NULL};

static void add_tier(Commands *above, const Commands *below, const Hook *const *tier) {
    *above = *below;
    for (; *tier; tier++)
        for (const Hook *hook = *tier; hook->function; hook++)
            if (*hook->wanted && below->slots[hook->slot])
                above->slots[hook->slot] = hook->function;
}

static void forward_extensions(Device *device, Extensions enabled) {
    /* A snapshot is planned before the submit, at which such descriptors are read. */
    device->dispatch.has_descriptor_memory =
        !settings.cuts && (extensions_contain(enabled, "VK_EXT_descriptor_buffer") ||
                           extensions_contain(enabled, "VK_EXT_descriptor_heap"));
    if (device->dispatch.has_descriptor_memory)
        call_enable_descriptor_memory(&device->calls);
    /* A command buffer inherits the last one's sets, or each stage has its own bindings. */
    if (extensions_contain(enabled, "VK_NV_command_buffer_inheritance") ||
        extensions_contain(enabled, "VK_NV_per_stage_descriptor_set"))
        call_unfollowed_device(&device->calls);
}

bool tiers_init(Dispatch *dispatch, const void *handle, const CommandSource *source) {
    if (!dispatch_init(dispatch, handle, source))
        return false;
    add_tier(&dispatch->below_launches, &dispatch->driver, printing);
    add_tier(&dispatch->below_fills, &dispatch->below_launches, launches);
    add_tier(&dispatch->below_state, &dispatch->below_fills, fills);
    add_tier(&dispatch->below_events, &dispatch->below_state, state);
    add_tier(&dispatch->below_results, &dispatch->below_events, events);
    if (source->device)
        forward_extensions((Device *)dispatch, source->enabled);
    return true;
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

PFN_vkVoidFunction tiers_intercept(const Dispatch *dispatch, const char *name,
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
    hook = hook ? hook : find_hook(state, command->slot);
    hook = hook ? hook : find_hook(fills, command->slot);
    hook = hook ? hook : find_hook(launches, command->slot);
    hook = hook ? hook : find_hook(printing, command->slot);
    return hook ? hook : next;
}

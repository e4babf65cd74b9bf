#include "vulkan/commands/command_buffers.h"

#include "vulkan/commands/launch_counts.h"
#include "vulkan/commands/marks.h"
#include "vulkan/commands/render_passes.h"
#include "vulkan/commands/snapshots.h"
#include "vulkan/commands/stopwatches.h"
#include "vulkan/ring/message_ring.h"
#include "vulkan/shaders/kernels.h"

/* The program itself keeps two threads from using one pool at once. */
typedef struct CommandPool {
    uint64_t handle;
    uint32_t family;
    Recording *first;
} CommandPool;

static void clear(Recording *recording) {
    if (recording_bears_on_launches(recording))
        emit_recording_ended(recording->device->dispatch.device_id, recording->now.serial);
    if (recording->now.serial)
        call_reset(&recording->device->calls, recording->handle);
    stopwatches_release(recording);
    snapshots_release(recording);
    launches_note_settled(recording);
    recording->passes.count = 0;
    recording->now = (Contents){0};
}

static void release(void *entry) {
    clear(entry);
    recording_destroy(entry);
}

static void forget(Recording *recording) {
    *(recording->previous ? &recording->previous->next : &recording->pool->first) = recording->next;
    if (recording->next)
        recording->next->previous = recording->previous;
    release(table_remove(&recording->device->work.recordings, recording->handle));
}

void command_buffers_deinit(Device *device) {
    table_deinit(&device->work.recordings, release);
    table_deinit(&device->work.pools, free);
}

static VkResult create_pool(VkDevice handle, const VkCommandPoolCreateInfo *info,
                            const VkAllocationCallbacks *allocator, VkCommandPool *made) {
    Device *device = device_of(handle);
    VkResult result =
        device->dispatch.below_launches.CreateCommandPool(handle, info, allocator, made);
    if (result == VK_SUCCESS) {
        CommandPool pool = {HANDLE(*made), info->queueFamilyIndex, NULL};
        table_add_copy(&device->work.pools, &pool, sizeof pool);
    }
    return result;
}

static void destroy_pool(VkDevice handle, VkCommandPool destroyed,
                         const VkAllocationCallbacks *allocator) {
    Device *device = device_of(handle);
    CommandPool *pool = table_remove(&device->work.pools, HANDLE(destroyed));
    while (pool && pool->first)
        forget(pool->first);
    free(pool);
    device->dispatch.below_launches.DestroyCommandPool(handle, destroyed, allocator);
}

static bool remember(Device *device, CommandPool *pool, VkCommandBuffer commands,
                     bool is_secondary) {
    if (!pool)
        return false;
    Recording empty = {HANDLE(commands),
                       device,
                       pool,
                       .next = pool->first,
                       .family = pool->family,
                       .is_secondary = is_secondary};
    Recording *recording = table_add_copy(&device->work.recordings, &empty, sizeof empty);
    if (!recording)
        return false;
    if (pool->first)
        pool->first->previous = recording;
    pool->first = recording;
    return true;
}

static VkResult allocate(VkDevice handle, const VkCommandBufferAllocateInfo *info,
                         VkCommandBuffer *made) {
    Device *device = device_of(handle);
    VkResult result = device->dispatch.below_launches.AllocateCommandBuffers(handle, info, made);
    CommandPool *pool = table_find(&device->work.pools, HANDLE(info->commandPool));
    for (uint32_t index = 0; result == VK_SUCCESS && index < info->commandBufferCount; index++)
        if (!remember(device, pool, made[index], info->level == VK_COMMAND_BUFFER_LEVEL_SECONDARY))
            connection_report(PROBLEM_OUT_OF_MEMORY, device->dispatch.device_id, 0);
    return result;
}

static void free_commands(VkDevice handle, VkCommandPool pool, uint32_t count,
                          const VkCommandBuffer *commands) {
    Device *device = device_of(handle);
    for (uint32_t index = 0; index < count; index++) {
        Recording *recording = table_find(&device->work.recordings, HANDLE(commands[index]));
        if (recording)
            forget(recording);
    }
    device->dispatch.below_launches.FreeCommandBuffers(handle, pool, count, commands);
}

static VkResult begin(VkCommandBuffer commands, const VkCommandBufferBeginInfo *info) {
    static _Atomic uint64_t last_serial;
    Device *device = device_of(commands);
    Recording *recording = recording_of(commands);
    if (recording) {
        clear(recording);
        recording->now.serial = ++last_serial;
        recording->now.usage = info->flags;
        recording->now.banks = 1u << device_bank_of(device, recording->family);
        recording->now.is_untimed = info->flags & VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT &&
                                    (recording->is_secondary || device->queue_count > 1);
        if (recording->is_secondary &&
            info->flags & VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT)
            render_pass_inherit(recording, info->pInheritanceInfo);
    }
    /* Now, since a render pass may begin before the program has made its first pipeline. */
    if (settings.numbers)
        message_ring_prepare(device);
    return device->dispatch.below_launches.BeginCommandBuffer(commands, info);
}

static VkResult end(VkCommandBuffer commands) {
    const Dispatch *dispatch = dispatch_of(commands);
    const Recording *recording = recording_of(commands);
    for (uint32_t depth = 1; recording && depth <= recording->now.open_labels; depth++)
        emit_label_left_open(dispatch->device_id, recording->handle, recording->now.serial, depth);
    return dispatch->below_launches.EndCommandBuffer(commands);
}

static void begin_label(VkCommandBuffer commands, const VkDebugUtilsLabelEXT *label) {
    Recording *recording = recording_of(commands);
    if (recording)
        recording->now.open_labels++;
    dispatch_of(commands)->below_launches.CmdBeginDebugUtilsLabelEXT(commands, label);
}

static void end_label(VkCommandBuffer commands) {
    const Dispatch *dispatch = dispatch_of(commands);
    Recording *recording = recording_of(commands);
    if (recording && recording->now.open_labels) {
        recording->now.open_labels--;
    } else if (recording) {
        recording->now.ends_outer_label = true;
        emit_outer_label_end(dispatch->device_id, recording->handle, recording->now.serial,
                             recording->now.count);
    }
    dispatch->below_launches.CmdEndDebugUtilsLabelEXT(commands);
}

static void bind(Recording *recording, Point point, Bound bound) {
    if (recording && point != POINT_NONE)
        recording->now.bound[point] = recording->now.bound[POINT_LAST] = bound;
}

static void bind_pipeline(VkCommandBuffer commands, VkPipelineBindPoint point,
                          VkPipeline pipeline) {
    Device *device = device_of(commands);
    Point own = point_of(point);
    Recording *recording = recording_of(commands);
    uint32_t bank = recording ? device_bank_of(device, recording->family) : 0;
    VkPipeline chosen = kernel_choose_pipeline(device, pipeline, &bank);
    bind(recording, own, (Bound){HANDLE(pipeline), false, bank});
    if (recording && own == POINT_GRAPHICS)
        memset(recording->now.objects, 0, sizeof recording->now.objects);
    device->dispatch.below_launches.CmdBindPipeline(commands, point, chosen);
}

/* A draw is named after its fragment shader, or else after the one that makes its vertices. */
static void bind_graphics_object(Recording *recording, VkShaderStageFlagBits stage,
                                 uint64_t handle) {
    static const VkShaderStageFlagBits namers[] = {
        VK_SHADER_STAGE_FRAGMENT_BIT, VK_SHADER_STAGE_VERTEX_BIT, VK_SHADER_STAGE_MESH_BIT_EXT};
    Contents *now = &recording->now;
    now->objects[__builtin_ctz(stage)] = handle;
    now->new_stages |= stage;
    uint64_t namer = 0;
    for (size_t index = 0; !namer && index < sizeof namers / sizeof *namers; index++)
        namer = now->objects[__builtin_ctz(namers[index])];
    /* The one that named the draws so far may stay bound. */
    if (namer != now->bound[POINT_GRAPHICS].handle)
        now->new_stages |= VK_SHADER_STAGE_VERTEX_BIT | VK_SHADER_STAGE_MESH_BIT_EXT;
    if (namer)
        bind(recording, POINT_GRAPHICS, (Bound){namer, true, 0});
}

static void bind_shaders(VkCommandBuffer commands, uint32_t count,
                         const VkShaderStageFlagBits *stages, const VkShaderEXT *shaders) {
    Recording *recording = recording_of(commands);
    for (uint32_t index = 0; recording && index < count; index++) {
        uint64_t handle = shaders ? HANDLE(shaders[index]) : 0;
        if (stages[index] == VK_SHADER_STAGE_COMPUTE_BIT)
            bind(recording, handle ? POINT_COMPUTE : POINT_NONE, (Bound){handle, true, 0});
        else if (stages[index] && stages[index] < 1 << STAGE_PLACES)
            bind_graphics_object(recording, stages[index], handle);
    }
    dispatch_of(commands)->below_launches.CmdBindShadersEXT(commands, count, stages, shaders);
}

static void absorb(Recording *outer, Recording *inner) {
    Contents *now = &outer->now;
    uint32_t offset = now->count;
    if (inner->now.count)
        emit_execute(outer->device->dispatch.device_id, outer->handle, now->serial, offset,
                     now->pass, inner->now.serial);
    for (uint32_t index = 0; index < inner->passes.count; index++) {
        PassSpan span = inner->passes.items[index];
        now->is_unnumbered |=
            !LIST_ADD(outer->passes, (PassSpan){offset + span.first, offset + span.end});
    }
    stopwatches_absorb(outer, inner);
    launches_note_settled(inner);
    launches_note_recorded(outer, inner->now.count);
    now->count += inner->now.count;
    now->banks |= inner->now.banks;
    now->has_secondaries = true;
    /* The device has one word for where a secondary's ordinals begin, so they cannot nest. */
    if (!now->in_pass)
        now->is_unnumbered |= inner->now.is_unnumbered || inner->now.has_secondaries;
    now->resumes |= inner->now.resumes && !now->is_suspended;
    if (inner->now.resumes || inner->now.is_suspended) {
        now->is_unnumbered = true;
        now->is_suspended = inner->now.is_suspended;
    }
}

static void execute(VkCommandBuffer commands, uint32_t count, const VkCommandBuffer *secondaries) {
    const Commands *next = &dispatch_of(commands)->below_launches;
    Recording *outer = recording_of(commands);
    bool one_by_one = outer && settings.numbers && !outer->now.in_pass;
    for (uint32_t index = 0; outer && index < count; index++) {
        Recording *inner = recording_of(secondaries[index]);
        bool is_marked = one_by_one && inner && inner->now.count && !inner->now.resumes;
        if (is_marked)
            mark_offset(outer, inner->now.banks, outer->now.count);
        if (one_by_one)
            next->CmdExecuteCommands(commands, 1, &secondaries[index]);
        if (inner)
            absorb(outer, inner);
        if (is_marked)
            mark_offset(outer, inner->now.banks, 0);
    }
    if (!one_by_one)
        next->CmdExecuteCommands(commands, count, secondaries);
}

const Hook recording_hooks[] = {
    HOOK(CreateCommandPool, create_pool, &settings.launches),
    HOOK(DestroyCommandPool, destroy_pool, &settings.launches),
    HOOK(AllocateCommandBuffers, allocate, &settings.launches),
    HOOK(FreeCommandBuffers, free_commands, &settings.launches),
    HOOK(BeginCommandBuffer, begin, &settings.launches),
    HOOK(EndCommandBuffer, end, &settings.launches),
    HOOK(CmdBeginDebugUtilsLabelEXT, begin_label, &settings.launches),
    HOOK(CmdEndDebugUtilsLabelEXT, end_label, &settings.launches),
    HOOK(CmdBindPipeline, bind_pipeline, &settings.launches),
    HOOK(CmdBindShadersEXT, bind_shaders, &settings.launches),
    HOOK(CmdExecuteCommands, execute, &settings.launches),
    {0},
};

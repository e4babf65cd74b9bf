#include "vulkan/commands/launches.h"

#include "common/stack.h"
#include "vulkan/commands/launch_counts.h"
#include "vulkan/commands/marks.h"
#include "vulkan/commands/snapshot_copies.h"
#include "vulkan/commands/snapshots.h"
#include "vulkan/commands/stopwatches.h"

uint64_t launch_total(uint32_t draws, const uint32_t *counts, uint32_t stride) {
    uint64_t total = 0;
    for (uint32_t index = 0; index < draws; index++)
        total += *(const uint32_t *)((const char *)counts + (size_t)index * stride);
    return total;
}

#define WHO id, caller, recording->handle, bound.handle, bound.is_shader_object

static void log_launch(const Recording *recording, const Launch *launch, Bound bound,
                       uint64_t caller) {
    uint32_t id = recording->device->dispatch.device_id;
    switch (launch->event) {
    case EVENT_DISPATCH:
        return emit_dispatch(WHO, launch->x, launch->y, launch->z);
    case EVENT_DISPATCH_INDIRECT:
        return emit_dispatch_indirect(WHO, HANDLE(launch->buffer));
    case EVENT_DRAW:
        return emit_draw(WHO, launch->x, launch->y);
    case EVENT_DRAW_INDEXED:
        return emit_draw_indexed(WHO, launch->x, launch->y);
    case EVENT_DRAW_MULTI:
        return emit_draw_multi(WHO, launch->x, launch->y, launch->z);
    case EVENT_DRAW_MESH:
        return emit_draw_mesh(WHO, launch->x, launch->y, launch->z);
    case EVENT_DRAW_INDIRECT:
        return emit_draw_indirect(WHO, HANDLE(launch->buffer), launch->count);
    case EVENT_TRACE_RAYS:
        return emit_trace_rays(WHO, launch->x, launch->y, launch->z);
    case EVENT_TRACE_RAYS_INDIRECT:
        return emit_trace_rays_indirect(WHO);
    case EVENT_OTHER_LAUNCH:
        return emit_other_launch(WHO, launch->command);
    }
}

static void report_new_objects(Recording *recording) {
    Contents *now = &recording->now;
    for (; now->new_stages; now->new_stages &= now->new_stages - 1) {
        uint64_t handle = now->objects[__builtin_ctz(now->new_stages)];
        if (handle && handle != now->bound[POINT_GRAPHICS].handle)
            emit_draws_with(recording->device->dispatch.device_id, now->serial, handle, true);
    }
}

BegunLaunch launch_begin(VkCommandBuffer commands, const Launch *launch, const void *caller) {
    Recording *recording = recording_of(commands);
    if (!recording)
        return (BegunLaunch){0};
    Contents *now = &recording->now;
    Bound bound = now->bound[launch->point];
    if (launch->point != POINT_COMPUTE && launch->point != POINT_RAYS)
        report_new_objects(recording);
    uint64_t address = stack_caller(caller, emit_library);
    log_launch(recording, launch, bound, address);

    Stack stack;
    stack.frames[0] = address;
    stack.size = address ? sizeof address : 0;
    if (settings.launch_stacks)
        stack_capture(&stack, emit_library);
    emit_launch(recording->device->dispatch.device_id, recording->handle, bound.handle,
                bound.is_shader_object, now->serial, now->count, now->pass, launch->command,
                launch->has_size ? launch->x : UINT64_MAX, launch->y, launch->z, stack.frames,
                stack.size);

    call_launch(&recording->device->calls, recording->handle, launch->point);
    if (settings.hazards) {
        if (!settings.launch_stacks)
            stack_capture(&stack, emit_library);
        call_command(&recording->device->calls, recording->handle, RECORDED_LAUNCH, stack.frames,
                     stack.size);
    }
    launches_note_recorded(recording, 1);
    const Snapshot *snapshot = settings.cuts ? snapshot_plan(recording, launch) : NULL;
    if (snapshot)
        snapshot_record(snapshot, recording, SNAPSHOT_HAS_INPUTS);
    now->banks |= 1u << bound.bank;
    mark_launch(recording, bound.bank, now->count);
    bool is_timed = stopwatch_start(recording);
    now->count++;
    return (BegunLaunch){recording, is_timed, snapshot};
}

void launch_end(BegunLaunch begun) {
    if (begun.is_timed)
        stopwatch_stop(begun.recording);
    if (begun.snapshot)
        snapshot_record(begun.snapshot, begun.recording, SNAPSHOT_HAS_OUTPUTS);
}

#include "vulkan/commands/snapshots.h"

#include <unistd.h>

#include "vulkan/commands/held_objects.h"
#include "vulkan/commands/launch_counts.h"
#include "vulkan/commands/snapshot_mirror.h"

#define PATIENCE_NANOSECONDS UINT64_C(10000000000)

static bool is_dispatch(const Launch *launch) {
    return launch->event == EVENT_DISPATCH || launch->event == EVENT_DISPATCH_INDIRECT;
}

static SnapshotPlan *ask(Recording *recording, const Launch *launch) {
    Device *device = recording->device;
    const Contents *now = &recording->now;
    PlanRequest request = {
        recording->handle,
        launches_submitted() + now->count + 1,
        launches_submitted() + launches_unsubmitted(),
        HANDLE(launch->buffer),
        launch->offset,
        device->dispatch.device_id,
        {launch->x, launch->y, launch->z},
        {launch->base[0], launch->base[1], launch->base[2]},
        now->usage & VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT,
        now->usage & VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT,
        now->in_pass,
        now->is_conditional,
        device->family_properties[recording->family].queueFlags & VK_QUEUE_GRAPHICS_BIT,
    };
    bool is_too_early = request.runs_once && request.highest < settings.first_launch;
    bool is_too_late = request.lowest > settings.last_launch;
    if (is_too_early || is_too_late)
        return NULL;
    size_t size;
    calls_send(&device->calls);
    return connection_ask(MESSAGE_PLAN_SNAPSHOT, &request, sizeof request, &size);
}

/* Returns what a SnapshotKey takes for a failure. */
static int32_t make_block(Device *device, Snapshot *snapshot) {
    if (device->printing.obstacle.problem)
        return device->printing.obstacle.problem;
    size_t size = (snapshot->plan->size + MAPPING_UNIT - 1) / MAPPING_UNIT * MAPPING_UNIT;
    VkResult result = VK_ERROR_FEATURE_NOT_PRESENT;
    for (Sharing way = settings.first_sharing; result && way <= SHARING_COPY; way++)
        if (device->printing.can_share[way])
            result = shared_block_init(&snapshot->block, device, way, size);
    return result;
}

const Snapshot *snapshot_plan(Recording *recording, const Launch *launch) {
    Device *device = recording->device;
    Cutting *cutting = &device->cutting;
    SnapshotPlan *plan =
        is_dispatch(launch) && !cutting->is_finished ? ask(recording, launch) : NULL;
    if (!plan)
        return NULL;
    Snapshot *snapshot = malloc(sizeof *snapshot);
    SnapshotKey key = {plan->snapshot, VK_ERROR_OUT_OF_HOST_MEMORY};
    if (snapshot) {
        *snapshot = (Snapshot){.next_in_recording = recording->snapshots, .plan = plan};
        key.failure = make_block(device, snapshot);
    }
    if (key.failure) {
        connection_send(MESSAGE_SNAPSHOT, &key, sizeof key, NULL, 0);
        free(snapshot);
        free(plan);
        return NULL;
    }
    connection_send_descriptor(MESSAGE_SNAPSHOT, &key, sizeof key, snapshot->block.descriptor);
    close(snapshot->block.descriptor);
    pthread_mutex_lock(&cutting->lock);
    snapshot->next = cutting->snapshots;
    recording->snapshots = cutting->snapshots = snapshot;
    if (snapshot->block.shared != snapshot->block.on_device)
        snapshot_mirror_start(device);
    pthread_mutex_unlock(&cutting->lock);
    return snapshot;
}

static Drain drain(Device *device, VkQueue queue) {
    const Commands *driver = &device->dispatch.driver;
    VkFenceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VkFence fence;
    if (device->cutting.late_fence || driver->CreateFence(device->handle, &info, NULL, &fence))
        return DRAIN_FAILED;
    VkResult result = driver->QueueSubmit(queue, 0, NULL, fence);
    if (result == VK_SUCCESS)
        result = driver->WaitForFences(device->handle, 1, &fence, VK_TRUE, PATIENCE_NANOSECONDS);
    if (result == VK_TIMEOUT)
        device->cutting.late_fence = fence;
    else
        driver->DestroyFence(device->handle, fence, NULL);
    return result == VK_SUCCESS ? DRAIN_DONE : DRAIN_FAILED;
}

static Arming ask_to_arm(Device *device, const ArmRequest *request) {
    size_t size;
    snapshot_mirror_update(device);
    uint8_t *answer = connection_ask(MESSAGE_ARM_SNAPSHOTS, request, sizeof *request, &size);
    Arming arming = answer ? *answer : ARMING_FINISHED;
    free(answer);
    /* Again, since the collector may have cleared a stage. */
    snapshot_mirror_update(device);
    return arming;
}

void snapshots_arm(Device *device, VkQueue queue, uint64_t submit) {
    if (device->cutting.is_finished)
        return;
    ArmRequest request = {HANDLE(queue), submit, device->dispatch.device_id, DRAIN_UNTRIED};
    Arming arming = ask_to_arm(device, &request);
    if (arming == ARMING_DRAIN_FIRST) {
        request.drain = drain(device, queue);
        arming = ask_to_arm(device, &request);
    }
    device->cutting.is_finished = arming == ARMING_FINISHED;
}

void snapshots_release(Recording *recording) {
    Device *device = recording->device;
    if (!recording->snapshots)
        return;
    snapshot_mirror_update(device);
    while (recording->snapshots) {
        Snapshot *snapshot = recording->snapshots, **link = &device->cutting.snapshots;
        recording->snapshots = snapshot->next_in_recording;
        pthread_mutex_lock(&device->cutting.lock);
        while (*link != snapshot)
            link = &(*link)->next;
        *link = snapshot->next;
        pthread_mutex_unlock(&device->cutting.lock);
        SnapshotKey key = {snapshot->plan->snapshot, 0};
        connection_send(MESSAGE_SNAPSHOT_GONE, &key, sizeof key, NULL, 0);
        shared_block_deinit(&snapshot->block, device);
        free(snapshot->plan);
        free(snapshot);
    }
    held_objects_release(device);
}

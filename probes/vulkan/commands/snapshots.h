/* The snapshots of gpusonde/wire/snapshots.py. Each lives as long as the recording that fills it.
 */
#pragma once

#include "vulkan/commands/launches.h"
#include "vulkan/ring/shared_block.h"

typedef struct Snapshot {
    struct Snapshot *next; /* of its device */
    struct Snapshot *next_in_recording;
    SnapshotPlan *plan;
    SharedBlock block;
    SnapshotStage mirrored; /* only if the collector maps other memory than the device writes */
} Snapshot;

static inline const SnapshotCopy *plan_copies(const SnapshotPlan *plan) {
    return (const SnapshotCopy *)(plan + 1);
}

static inline const SnapshotTransition *plan_transitions(const SnapshotPlan *plan) {
    return (const SnapshotTransition *)(plan_copies(plan) + plan->copies);
}

static inline const uint64_t *plan_held(const SnapshotPlan *plan) {
    return (const uint64_t *)(plan_transitions(plan) + plan->transitions);
}

/* Call it once the launch has been forwarded. NULL if the collector wants none of it. */
const Snapshot *snapshot_plan(Recording *recording, const Launch *launch);
/* Hold the lock of the device's calls, which have told of a batch that the driver has yet to get.
 */
void snapshots_arm(Device *device, VkQueue queue, uint64_t submit);
void snapshots_release(Recording *recording);

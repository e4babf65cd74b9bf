/* One of the snapshots of gpusonde/wire/snapshots.py, and the parts of its plan. */
#pragma once

#include "vulkan/commands/launch.h"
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

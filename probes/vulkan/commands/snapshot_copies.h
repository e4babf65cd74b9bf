#pragma once

#include "vulkan/commands/snapshot.h"

/* Records the copies that bring the snapshot to that stage, after all earlier work of the queue. */
void snapshot_record(const Snapshot *snapshot, const Recording *recording, SnapshotStage stage);

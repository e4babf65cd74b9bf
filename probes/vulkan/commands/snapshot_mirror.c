#include "vulkan/commands/snapshot_mirror.h"

#include <signal.h>
#include <unistd.h>

#include "vulkan/commands/snapshot.h"

#define PAUSE_MICROSECONDS 2000

static void update(Snapshot *snapshot) {
    const SharedBlock *block = &snapshot->block;
    uint32_t *own = &((SnapshotWords *)block->on_device)->stage;
    uint32_t *shared = &((SnapshotWords *)block->shared)->stage;
    /* The collector has armed it again, for a batch that the driver has yet to get. */
    if (snapshot->mirrored && !__atomic_load_n(shared, __ATOMIC_ACQUIRE))
        *own = snapshot->mirrored = SNAPSHOT_EMPTY;
    SnapshotStage stage = __atomic_load_n(own, __ATOMIC_ACQUIRE);
    if (stage <= snapshot->mirrored)
        return;
    memcpy(block->shared + SNAPSHOT_ALIGNMENT, block->on_device + SNAPSHOT_ALIGNMENT,
           block->size - SNAPSHOT_ALIGNMENT);
    __atomic_store_n(shared, snapshot->mirrored = stage, __ATOMIC_RELEASE);
}

void snapshot_mirror_update(Device *device) {
    if (!device->cutting.has_mirror)
        return;
    pthread_mutex_lock(&device->cutting.lock);
    for (Snapshot *each = device->cutting.snapshots; each; each = each->next)
        if (each->block.shared != each->block.on_device)
            update(each);
    pthread_mutex_unlock(&device->cutting.lock);
}

static void *keep_updating(void *context) {
    Device *device = context;
    while (device->cutting.has_mirror) {
        snapshot_mirror_update(device);
        usleep(PAUSE_MICROSECONDS);
    }
    return NULL;
}

void snapshot_mirror_start(Device *device) {
    Cutting *cutting = &device->cutting;
    if (cutting->has_mirror)
        return;
    cutting->has_mirror = true;
    /* The program's signals are not for this thread. Without it, waits and submits still copy. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    cutting->has_thread = !pthread_create(&cutting->thread, NULL, keep_updating, device);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void snapshot_mirror_stop(Device *device) {
    device->cutting.has_mirror = false;
    if (device->cutting.has_thread && device->process == getpid())
        pthread_join(device->cutting.thread, NULL);
}

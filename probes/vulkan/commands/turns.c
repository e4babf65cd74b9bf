#include "vulkan/commands/turns.h"

#include "vulkan/core/chain.h"

typedef struct {
    uint64_t handle;
    /* The highest value that it is sure to reach with no further submit. */
    uint64_t promised;
} Timeline;

static bool is_sure_to_end(Device *device, VkSemaphore semaphore, uint64_t value) {
    Timeline *timeline = table_find(&device->turns.timelines, HANDLE(semaphore));
    if (!timeline || value <= timeline->promised)
        return true;
    uint64_t reached = 0;
    device->dispatch.driver.GetSemaphoreCounterValue(device->handle, semaphore, &reached);
    return value <= reached;
}

/* Also forgets the waits that are sure to end by now. */
static bool has_open_wait(Device *device, VkQueue queue) {
    Turns *turns = &device->turns;
    bool has_wait = turns->has_lost_a_wait;
    uint32_t kept = 0;
    for (uint32_t index = 0; index < turns->open_waits.count; index++) {
        OpenWait wait = turns->open_waits.items[index];
        if (wait.queue == queue && is_sure_to_end(device, wait.semaphore, wait.value))
            continue;
        has_wait |= wait.queue == queue;
        turns->open_waits.items[kept++] = wait;
    }
    turns->open_waits.count = kept;
    return has_wait;
}

Turn turn_begin(Device *device, VkQueue queue) {
    /* The host may write descriptors while a submit is blocked, so that must be known too. */
    bool reads_descriptors = settings.guards_descriptors ||
                             (settings.bindings && device->dispatch.has_descriptor_memory);
    if (!device->shared_banks && !reads_descriptors)
        return (Turn){0};
    pthread_mutex_lock(&device->turns.lock);
    return (Turn){device, queue, .is_blocked = has_open_wait(device, queue)};
}

void turn_note_wait(Turn *turn, VkSemaphore semaphore, uint64_t value) {
    if (is_sure_to_end(turn->device, semaphore, value))
        return;
    Turns *turns = &turn->device->turns;
    turn->is_blocked = true;
    /* Only the highest matters, and a program may queue thousands behind one semaphore. */
    for (uint32_t index = 0; index < turns->open_waits.count; index++) {
        OpenWait *known = &turns->open_waits.items[index];
        if (known->queue == turn->queue && known->semaphore == semaphore) {
            known->value = value > known->value ? value : known->value;
            return;
        }
    }
    if (!LIST_ADD(turns->open_waits, (OpenWait){turn->queue, semaphore, value}))
        turns->has_lost_a_wait = true;
}

void turn_note_signal(const Turn *turn, VkSemaphore semaphore, uint64_t value) {
    Timeline *timeline = table_find(&turn->device->turns.timelines, HANDLE(semaphore));
    if (timeline && !turn->is_blocked && value > timeline->promised)
        timeline->promised = value;
}

/* A wait holds back all that is submitted to its queue later, so it can be a submit of its own. */
static bool wait_for_bank(const Turn *turn, BankTurn *bank) {
    const Device *device = turn->device;
    const Commands *driver = &device->dispatch.driver;
    VkSemaphoreCreateInfo binary = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO};
    VkSemaphore made;
    if (!bank->semaphore && !driver->CreateSemaphore(device->handle, &binary, NULL, &made))
        bank->semaphore = made;
    if (!bank->is_signalled)
        return bank->semaphore;
    VkPipelineStageFlags stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    VkSubmitInfo wait = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .waitSemaphoreCount = 1,
                         .pWaitSemaphores = &bank->semaphore, .pWaitDstStageMask = &stages};
    if (driver->QueueSubmit(turn->queue, 1, &wait, VK_NULL_HANDLE))
        return false;
    bank->is_signalled = false;
    emit_batch_awaits(device->dispatch.device_id, HANDLE(turn->queue), HANDLE(bank->semaphore), 0);
    return true;
}

void turn_take(Turn *turn) {
    if (turn->device && turn->is_blocked) {
        if (turn->banks & turn->device->shared_banks)
            turn->device->turns.has_skipped_a_turn = true;
        call_hold_back(&turn->device->calls, HANDLE(turn->queue));
        /* A driver may hold the call until another thread has submitted the signal. */
        pthread_mutex_unlock(&turn->device->turns.lock);
        *turn = (Turn){.is_blocked = true};
    }
    turn->banks &= turn->device ? turn->device->shared_banks : 0;
    for (uint32_t bank = 0; bank < LAUNCH_BANKS; bank++)
        if (turn->banks >> bank & 1 && !wait_for_bank(turn, &turn->device->turns.banks[bank]))
            turn->banks &= ~(1u << bank);
}

void turn_report_last_batch(const Turn *turn) {
    for (uint32_t bank = 0; bank < LAUNCH_BANKS; bank++)
        if (turn->banks >> bank & 1)
            emit_batch_signals(turn->device->dispatch.device_id, HANDLE(turn->queue),
                               HANDLE(turn->device->turns.banks[bank].semaphore), 0);
}

void turn_end(const Turn *turn) {
    Device *device = turn->device;
    if (!device)
        return;
    for (uint32_t index = 0; index < LAUNCH_BANKS; index++) {
        BankTurn *bank = &device->turns.banks[index];
        VkSubmitInfo signal = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .signalSemaphoreCount = 1,
                               .pSignalSemaphores = &bank->semaphore};
        if (turn->banks >> index & 1)
            bank->is_signalled =
                !device->dispatch.driver.QueueSubmit(turn->queue, 1, &signal, VK_NULL_HANDLE);
    }
    pthread_mutex_unlock(&device->turns.lock);
}

void turns_deinit(Device *device) {
    const Commands *driver = &device->dispatch.driver;
    for (uint32_t bank = 0; bank < LAUNCH_BANKS; bank++) {
        VkSemaphore semaphore = device->turns.banks[bank].semaphore;
        if (!semaphore)
            continue;
        /* Its last signal comes after the last fence that the program has waited for. */
        driver->DeviceWaitIdle(device->handle);
        driver->DestroySemaphore(device->handle, semaphore, NULL);
    }
    table_deinit(&device->turns.timelines, free);
    free(device->turns.open_waits.items);
}

static VkResult create_semaphore(VkDevice handle, const VkSemaphoreCreateInfo *info,
                                 const VkAllocationCallbacks *allocator, VkSemaphore *made) {
    Device *device = device_of(handle);
    const VkSemaphoreTypeCreateInfo *type =
        chain_find(info->pNext, VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO);
    VkResult result =
        device->dispatch.below_launches.CreateSemaphore(handle, info, allocator, made);
    if (result != VK_SUCCESS || !type || type->semaphoreType != VK_SEMAPHORE_TYPE_TIMELINE)
        return result;
    Timeline timeline = {HANDLE(*made), 0};
    if (!table_add_copy(&device->turns.timelines, &timeline, sizeof timeline))
        device->turns.has_lost_a_wait = true;
    return result;
}

static void destroy_semaphore(VkDevice handle, VkSemaphore semaphore,
                              const VkAllocationCallbacks *allocator) {
    Device *device = device_of(handle);
    Turns *turns = &device->turns;
    pthread_mutex_lock(&turns->lock);
    free(table_remove(&turns->timelines, HANDLE(semaphore)));
    /* Its waits have ended, and a new semaphore may get its handle. */
    for (uint32_t index = turns->open_waits.count; index-- > 0;)
        if (turns->open_waits.items[index].semaphore == semaphore)
            turns->open_waits.items[index] = turns->open_waits.items[--turns->open_waits.count];
    pthread_mutex_unlock(&turns->lock);
    device->dispatch.below_launches.DestroySemaphore(handle, semaphore, allocator);
}

/* Its waits may hold up the submits behind it too. */
static VkResult bind_sparse(VkQueue queue, uint32_t count, const VkBindSparseInfo *infos,
                            VkFence fence) {
    Device *device = device_of(queue);
    Turn turn = turn_begin(device, queue);
    for (const VkBindSparseInfo *info = infos; turn.device && info < infos + count; info++) {
        const VkTimelineSemaphoreSubmitInfo *values =
            chain_find(info->pNext, VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO);
        uint32_t with_values =
            values && values->pWaitSemaphoreValues ? values->waitSemaphoreValueCount : 0;
        for (uint32_t index = 0; index < with_values && index < info->waitSemaphoreCount; index++)
            turn_note_wait(&turn, info->pWaitSemaphores[index],
                           values->pWaitSemaphoreValues[index]);
    }
    turn_end(&turn);
    return device->dispatch.below_launches.QueueBindSparse(queue, count, infos, fence);
}

const Hook turn_hooks[] = {
    HOOK(CreateSemaphore, create_semaphore, &settings.numbers),
    HOOK(DestroySemaphore, destroy_semaphore, &settings.numbers),
    HOOK(QueueBindSparse, bind_sparse, &settings.numbers),
    {0},
};

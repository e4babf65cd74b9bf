/* Gives launches their numbers as they are submitted, and reports what each batch depends on.
 *
 * A batch is reported before the driver gets it, since another thread may see it finish before the
 * call returns. */
#include "common/arena.h"
#include "vulkan/commands/brackets.h"
#include "vulkan/commands/closings.h"
#include "vulkan/commands/descriptor_table.h"
#include "vulkan/commands/launch_counts.h"
#include "vulkan/commands/order.h"
#include "vulkan/commands/snapshots.h"
#include "vulkan/commands/turns.h"
#include "vulkan/core/chain.h"
#include "vulkan/ring/message_ring.h"

/* A signal that waits only for these says nothing of shaders. */
#define TRANSFER_STAGES                                                                            \
    (VK_PIPELINE_STAGE_2_TOP_OF_PIPE_BIT | VK_PIPELINE_STAGE_2_ALL_TRANSFER_BIT |                  \
     VK_PIPELINE_STAGE_2_COPY_BIT | VK_PIPELINE_STAGE_2_BLIT_BIT |                                 \
     VK_PIPELINE_STAGE_2_RESOLVE_BIT | VK_PIPELINE_STAGE_2_CLEAR_BIT)

static _Atomic uint64_t submits;
static _Atomic uint32_t presents;

static void start_again_in_child(void) {
    submits = presents = 0;
}

__attribute__((constructor)) static void watch_for_fork(void) {
    pthread_atfork(NULL, NULL, start_again_in_child);
}

/* One call that submits. */
typedef struct {
    Device *device;
    uint32_t id;
    VkQueue queue;
    VkFence fence;
    uint32_t batch_count;
    uint64_t number;
    Arena arena;
    LIST(Brackets *) brackets;
    /* Asked once, since another thread may instrument the first shader meanwhile. */
    bool needs_closings;
    VkResult upload_result;
    Turn turn;
    const VkBaseInStructure *batch; /* the program's, that is being prepared */
} Submit;

static Submit submit_begin(VkQueue queue, uint32_t batch_count, VkFence fence) {
    Device *device = device_of(queue);
    Submit submit = {device,      device->dispatch.device_id, queue, fence,
                     batch_count, .number = ++submits};
    submit.needs_closings = closings_are_needed(device);
    brackets_collect(device);
    /* With no batch, the fence stands for all earlier work. */
    if (!batch_count)
        emit_batch(submit.id, HANDLE(queue), 0, HANDLE(fence), submit.number, 0, 0, false, 0);
    if (!batch_count && settings.hazards)
        order_forward_empty_batch(device, queue, NULL, fence);
    submit.turn = turn_begin(device, queue);
    return submit;
}

static VkResult submit_end(Submit *submit, VkResult result) {
    for (uint32_t index = 0; index < submit->brackets.count; index++)
        brackets_submitted(submit->device, submit->queue, submit->brackets.items[index], result);
    turn_end(&submit->turn);
    if (submit->arena.has_failed)
        connection_report(PROBLEM_OUT_OF_MEMORY, submit->id, 0);
    free(submit->brackets.items);
    arena_deinit(&submit->arena);
    return result;
}

/* A render pass writes its number even if no draw follows. */
static uint32_t banks_of(const Recording *recording) {
    bool writes = recording && (recording->now.count || recording->passes.count);
    return writes ? recording->now.banks : 0;
}

/* Before the batch's event, at which the collector waits for these. */
static void forward_batch(const Submit *submit, Batch *batch, bool has_launches, bool is_last) {
    Device *device = submit->device;
    CallLog *log = &device->calls;
    uint64_t first = batch->first_launch;
    calls_lock(log);
    if (settings.hazards)
        order_begin_batch(log, submit->queue, submit->batch, is_last ? submit->fence : NULL);
    for (uint32_t index = 0; index < batch->count; index++) {
        const Recording *recording = batch->recordings[index];
        if (recording && settings.hazards)
            call_batch_runs(log, recording->handle, first, batch->frame, submit->number);
        if (recording && recording->now.count) {
            call_submit(log, recording->handle, first, recording->now.count);
            first += recording->now.count;
        }
    }
    if (has_launches)
        call_end_batch(log, batch->first_launch);
    calls_send(log);
    if (settings.has_tables)
        descriptor_table_ask(device, batch, submit->turn.is_blocked);
    if (settings.cuts)
        snapshots_arm(device, submit->queue, submit->number);
    calls_unlock(log);
}

/* `recordings` has those of the batch's command buffers. Returns what `brackets_make` sets, or NULL
 * if nothing is to be added. */
static VkCommandBuffer *number_batch(Submit *submit, uint32_t place, Recording **recordings,
                                     uint32_t count, bool can_add) {
    uint64_t total = 0;
    uint32_t banks = 0;
    for (uint32_t index = 0; index < count; index++) {
        banks |= banks_of(recordings[index]);
        if (recordings[index])
            launches_note_settled(recordings[index]);
        if (recordings[index] && recording_bears_on_launches(recordings[index])) {
            total += recordings[index]->now.count;
            emit_batch_runs(submit->id, HANDLE(submit->queue), recordings[index]->now.serial);
        }
    }
    Batch batch = {recordings,   count,         launches_take_numbers(total),
                   presents + 1, submit->queue, .banks = banks};
    bool is_last = place + 1 == submit->batch_count;
    if ((total && settings.bindings) || settings.hazards)
        forward_batch(submit, &batch, total, is_last);
    VkCommandBuffer *added = NULL;
    if (total && can_add)
        added = arena_allocate(&submit->arena, (count + 1) * sizeof *added);
    Brackets *brackets = added ? brackets_make(submit->device, &batch, added) : NULL;
    if (batch.table && !added)
        connection_report(PROBLEM_OUT_OF_MEMORY, submit->id, 0);
    free(batch.table);
    if (brackets && !LIST_ADD(submit->brackets, brackets))
        brackets = NULL;
    if (is_last)
        turn_report_last_batch(&submit->turn);
    emit_batch(submit->id, HANDLE(submit->queue), total, is_last ? HANDLE(submit->fence) : 0,
               submit->number, batch.first_launch, batch.frame, brackets_are_timed(brackets),
               banks);
    return brackets ? added : NULL;
}

/* Uploads what the batch's shaders need, and returns the command buffer to close it with, if any.
 */
static VkCommandBuffer serve_rings(Submit *submit, Recording **recordings, uint32_t count,
                                   bool can_add) {
    const Recording *any = recordings_find_launches(recordings, count);
    if (!any || submit->upload_result != VK_SUCCESS)
        return NULL;
    Device *device = submit->device;
    VkCommandBuffer closing = NULL;
    if (submit->needs_closings && can_add)
        closing = closings_take(device, submit->queue, any->family);
    if (submit->needs_closings && !closing)
        connection_report(PROBLEM_OUT_OF_MEMORY, submit->id, 0);
    /* Last, so that it fills every ring that the closing copies, though another thread adds one. */
    submit->upload_result = message_ring_upload(device, submit->queue, any->family);
    return closing;
}

typedef enum { WAIT, SIGNAL, SIGNAL_AFTER_TRANSFERS } Role;
/* The value means nothing for a binary semaphore. */
typedef void (*Visit)(Submit *submit, Role role, VkSemaphore semaphore, uint64_t value);

static void visit_semaphores(Submit *submit, const VkSubmitInfo *batch, Visit visit) {
    const VkTimelineSemaphoreSubmitInfo none = {0};
    const VkTimelineSemaphoreSubmitInfo *values =
        chain_find(batch->pNext, VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO);
    values = values ? values : &none;
    for (uint32_t index = 0; index < batch->waitSemaphoreCount; index++) {
        bool has_value = values->pWaitSemaphoreValues && index < values->waitSemaphoreValueCount;
        visit(submit, WAIT, batch->pWaitSemaphores[index],
              has_value ? values->pWaitSemaphoreValues[index] : 0);
    }
    for (uint32_t index = 0; index < batch->signalSemaphoreCount; index++) {
        bool has_value =
            values->pSignalSemaphoreValues && index < values->signalSemaphoreValueCount;
        visit(submit, SIGNAL, batch->pSignalSemaphores[index],
              has_value ? values->pSignalSemaphoreValues[index] : 0);
    }
}

static void visit_semaphores2(Submit *submit, const VkSubmitInfo2 *batch, Visit visit) {
    const VkSemaphoreSubmitInfo *waits = batch->pWaitSemaphoreInfos;
    const VkSemaphoreSubmitInfo *signals = batch->pSignalSemaphoreInfos;
    for (uint32_t index = 0; index < batch->waitSemaphoreInfoCount; index++)
        visit(submit, WAIT, waits[index].semaphore, waits[index].value);
    for (uint32_t index = 0; index < batch->signalSemaphoreInfoCount; index++) {
        Role role = signals[index].stageMask & ~TRANSFER_STAGES ? SIGNAL : SIGNAL_AFTER_TRANSFERS;
        visit(submit, role, signals[index].semaphore, signals[index].value);
    }
}

static void report_semaphore(Submit *submit, Role role, VkSemaphore semaphore, uint64_t value) {
    if (role == WAIT)
        emit_batch_awaits(submit->id, HANDLE(submit->queue), HANDLE(semaphore), value);
    else if (role == SIGNAL)
        emit_batch_signals(submit->id, HANDLE(submit->queue), HANDLE(semaphore), value);
}

static void note_for_turn(Submit *submit, Role role, VkSemaphore semaphore, uint64_t value) {
    if (role == WAIT)
        turn_note_wait(&submit->turn, semaphore, value);
    else
        turn_note_signal(&submit->turn, semaphore, value);
}

static void take_turn(Submit *submit, const VkSubmitInfo *batches) {
    for (uint32_t place = 0; submit->turn.device && place < submit->batch_count; place++) {
        visit_semaphores(submit, &batches[place], note_for_turn);
        for (uint32_t index = 0; index < batches[place].commandBufferCount; index++)
            submit->turn.banks |= banks_of(recording_of(batches[place].pCommandBuffers[index]));
    }
    turn_take(&submit->turn);
}

static void take_turn2(Submit *submit, const VkSubmitInfo2 *batches) {
    for (uint32_t place = 0; submit->turn.device && place < submit->batch_count; place++) {
        visit_semaphores2(submit, &batches[place], note_for_turn);
        const VkCommandBufferSubmitInfo *infos = batches[place].pCommandBufferInfos;
        for (uint32_t index = 0; index < batches[place].commandBufferInfoCount; index++)
            submit->turn.banks |= banks_of(recording_of(infos[index].commandBuffer));
    }
    turn_take(&submit->turn);
}

/* A bracket on each side of each of the program's, and the closing one. */
static uint32_t most_commands(uint32_t count) {
    return 2 * count + 2;
}

/* A device group's structure has a mask for each command buffer. Sets `*group` to a copy of it with
 * room for `most`, if the batch has one. False if it has, and that cannot be copied. */
static bool copy_device_masks(Submit *submit, const void **chain, uint32_t most,
                              VkDeviceGroupSubmitInfo **group) {
    VkStructureType type = VK_STRUCTURE_TYPE_DEVICE_GROUP_SUBMIT_INFO, unknown;
    if (!chain_find(*chain, type))
        return true;
    uint32_t *masks = arena_allocate(&submit->arena, most * sizeof *masks);
    if (!masks || !(*group = chain_edit(&submit->arena, chain, type, &unknown)))
        return false;
    /* The layer adds nothing on a group of several devices. */
    for (uint32_t index = 0; index < most; index++)
        masks[index] = 1;
    (*group)->pCommandBufferDeviceMasks = masks;
    return true;
}

/* `copy` is NULL if the batch is to stay as it is. */
static void prepare(Submit *submit, uint32_t place, const VkSubmitInfo *batch, VkSubmitInfo *copy) {
    uint32_t count = batch->commandBufferCount;
    Recording *recordings[count + 1];
    for (uint32_t index = 0; index < count; index++)
        recordings[index] = recording_of(batch->pCommandBuffers[index]);
    submit->batch = (const void *)batch;
    visit_semaphores(submit, batch, report_semaphore);
    const void *chain = batch->pNext;
    VkDeviceGroupSubmitInfo *group = NULL;
    bool can_add = copy && copy_device_masks(submit, &chain, most_commands(count), &group);
    VkCommandBuffer *all =
        can_add ? arena_allocate(&submit->arena, most_commands(count) * sizeof *all) : NULL;
    VkCommandBuffer *added = number_batch(submit, place, recordings, count, all);
    VkCommandBuffer closing = serve_rings(submit, recordings, count, all);
    if (!added && !closing)
        return;
    copy->pCommandBuffers = all;
    copy->commandBufferCount = 0;
    for (uint32_t index = 0; index <= count; index++) {
        if (added && added[index])
            all[copy->commandBufferCount++] = added[index];
        if (index < count)
            all[copy->commandBufferCount++] = batch->pCommandBuffers[index];
    }
    if (closing)
        all[copy->commandBufferCount++] = closing;
    copy->pNext = chain;
    if (group)
        group->commandBufferCount = copy->commandBufferCount;
}

static void prepare2(Submit *submit, uint32_t place, const VkSubmitInfo2 *batch,
                     VkSubmitInfo2 *copy) {
    uint32_t count = batch->commandBufferInfoCount;
    Recording *recordings[count + 1];
    for (uint32_t index = 0; index < count; index++)
        recordings[index] = recording_of(batch->pCommandBufferInfos[index].commandBuffer);
    submit->batch = (const void *)batch;
    visit_semaphores2(submit, batch, report_semaphore);
    VkCommandBufferSubmitInfo *all =
        copy ? arena_allocate(&submit->arena, most_commands(count) * sizeof *all) : NULL;
    VkCommandBuffer *added = number_batch(submit, place, recordings, count, all);
    VkCommandBuffer closing = serve_rings(submit, recordings, count, all);
    if (!added && !closing)
        return;
    copy->pCommandBufferInfos = all;
    copy->commandBufferInfoCount = 0;
    for (uint32_t index = 0; index <= count; index++) {
        if (added && added[index])
            all[copy->commandBufferInfoCount++] = (VkCommandBufferSubmitInfo){
                VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, .commandBuffer = added[index]};
        if (index < count)
            all[copy->commandBufferInfoCount++] = batch->pCommandBufferInfos[index];
    }
    if (closing)
        all[copy->commandBufferInfoCount++] = (VkCommandBufferSubmitInfo){
            VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, .commandBuffer = closing};
}

static void *copy_batches(Submit *submit, const void *batches, size_t size) {
    bool may_change = settings.numbers || settings.timing || submit->needs_closings;
    return may_change ? arena_copy(&submit->arena, batches, submit->batch_count * size) : NULL;
}

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo *batches, VkFence fence) {
    Submit call = submit_begin(queue, count, fence);
    take_turn(&call, batches);
    VkSubmitInfo *copies = copy_batches(&call, batches, sizeof *batches);
    for (uint32_t place = 0; place < count; place++)
        prepare(&call, place, &batches[place], copies ? &copies[place] : NULL);
    if (call.upload_result != VK_SUCCESS)
        return submit_end(&call, call.upload_result);
    const Commands *next = &call.device->dispatch.below_launches;
    return submit_end(&call, next->QueueSubmit(queue, count, copies ? copies : batches, fence));
}

static VkResult submit2(VkQueue queue, uint32_t count, const VkSubmitInfo2 *batches,
                        VkFence fence) {
    Submit call = submit_begin(queue, count, fence);
    take_turn2(&call, batches);
    VkSubmitInfo2 *copies = copy_batches(&call, batches, sizeof *batches);
    for (uint32_t place = 0; place < count; place++)
        prepare2(&call, place, &batches[place], copies ? &copies[place] : NULL);
    if (call.upload_result != VK_SUCCESS)
        return submit_end(&call, call.upload_result);
    const Commands *next = &call.device->dispatch.below_launches;
    return submit_end(&call, next->QueueSubmit2(queue, count, copies ? copies : batches, fence));
}

static VkResult present(VkQueue queue, const VkPresentInfoKHR *info) {
    presents++;
    return dispatch_of(queue)->below_launches.QueuePresentKHR(queue, info);
}

const Hook submit_hooks[] = {
    HOOK(QueueSubmit, submit, &settings.launches),
    HOOK(QueueSubmit2, submit2, &settings.launches),
    HOOK(QueuePresentKHR, present, &settings.launches),
    {0},
};

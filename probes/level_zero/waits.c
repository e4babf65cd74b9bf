/* The calls by which the program learns that work has ended. */
#include "level_zero/calls.h"
#include "level_zero/stopwatches.h"

/* With no timeout it is a poll, of which a program may make millions. */
static bool may_block(const Call *call) {
    return call->hook->kind == AWAITED_DEVICE || ARGUMENT(uint64_t, call, 1);
}

static void polling(Call *call) {
    call->mark = stopwatches_mark();
}

static void waiting(Call *call) {
    polling(call);
    if (may_block(call))
        emit_wait(0, call->hook->kind, ADDRESS(HANDLE(call, 0)));
}

static void waited(Call *call) {
    if (!may_block(call))
        return;
    emit_waited(0, call->hook->kind, ADDRESS(HANDLE(call, 0)), call->result, call_duration(call));
    emit_returned(0, call->result);
}

static void reached(Call *call) {
    emit_reached(0, call->hook->kind, ADDRESS(HANDLE(call, 0)));
    if (call->hook->kind == AWAITED_EVENT)
        stopwatch_read(HANDLE(call, 0), false);
    stopwatches_read_all(HANDLE(call, 0), call->mark);
}

#define WAIT waiting, waited, reached

const Hook wait_hooks[] = {
    {"zeCommandQueueSynchronize", WAIT, .kind = AWAITED_QUEUE},
    {"zeCommandListHostSynchronize", WAIT, .kind = AWAITED_LIST},
    {"zeFenceHostSynchronize", WAIT, .kind = AWAITED_FENCE},
    {"zeEventHostSynchronize", WAIT, .kind = AWAITED_EVENT},
    {"zeDeviceSynchronize", WAIT, .kind = AWAITED_DEVICE},
    {"zeFenceQueryStatus", polling, .succeeded = reached, .kind = AWAITED_FENCE},
    {"zeEventQueryStatus", .succeeded = reached, .kind = AWAITED_EVENT},
    {0},
};

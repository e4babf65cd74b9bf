/* The program's calls, as the loader's tracing layer or a wrapper in extensions.c shows them.
 *
 * The layer calls back before and after each one, with a pointer to each argument. Calls that a
 * hook makes itself are not traced. */
#pragma once

#include "level_zero/api.h"
#include "level_zero_events.h"

#define ADDRESS(pointer) ((uintptr_t)(pointer))
/* Arguments count from 0. One that is assigned to before the call reaches the driver so. */
#define ARGUMENT(Type, call, index) (*(Type *)(call)->arguments[index])
#define HANDLE(call, index) ARGUMENT(Handle, call, index)

typedef struct Hook Hook;

typedef struct {
    const Hook *hook;
    const char *name;
    void **arguments;
    Result result;
    uint64_t start;
    /* From before the call to after it: what a hook put in place of an argument, and what that
     * argument was. */
    Handle ours, theirs;
    bool is_launch;
    uint64_t mark; /* of a wait: see stopwatches_mark */
    /* It is of an extension, whose handles are the driver's and differ from the loader's. */
    bool has_other_handles;
} Call;

struct Hook {
    const char *name;
    void (*before)(Call *call);
    void (*after)(Call *call);     /* whatever the result */
    void (*succeeded)(Call *call); /* comes last */
    int kind;                      /* for functions that serve several calls */
    int signal;                    /* the argument that is an event or a fence to signal, or 0 */
    bool is_extension; /* it may run for an extension, as may any command with a signal */
};

typedef struct {
    char name[96];
    const Hook *hook;
} Function;

/* To define many functions that differ only in a number. They count in octal. */
// clang-format off
#define EIGHT(Do, n) Do(n##0) Do(n##1) Do(n##2) Do(n##3) Do(n##4) Do(n##5) Do(n##6) Do(n##7)
#define SIXTY_FOUR(Do, n) EIGHT(Do, n##0) EIGHT(Do, n##1) EIGHT(Do, n##2) EIGHT(Do, n##3) \
                          EIGHT(Do, n##4) EIGHT(Do, n##5) EIGHT(Do, n##6) EIGHT(Do, n##7)
// clang-format on

/* Each ends with a hook that has no name. A call may have a hook in only one of them. */
extern const Hook device_hooks[], memory_hooks[], module_hooks[], list_hooks[], launch_hooks[],
    transfer_hooks[], wait_hooks[], event_hooks[], graph_hooks[], extension_hooks[];

/* One that does nothing, if no table has the name. */
const Hook *hook_find(const char *name);

/* These run the hooks of a call, before and after it reaches the driver. */
void call_begin(Call *call);
void call_end(Call *call, Result result);

/* Registers for every call that the layer knows. */
bool calls_trace(void *layer);

/* The time since the call began, or 0 if no log needs it. */
uint64_t call_duration(const Call *call);

/* Functions from zeDriverGetExtensionFunctionAddress, which go straight to the driver.
 *
 * The program gets a wrapper in place of each, which runs the same hooks as the tracing layer does.
 * A function that the probe does not know is reported when it is called, and not before, since
 * runtimes look up far more than they use.
 *
 * One kind of wrapper serves every signature. It passes on each register that can hold an argument
 * and the top of the stack, of which the function reads only what it has parameters for. */
#include <ctype.h>
#include <pthread.h>
#include <stdio.h>

#include "level_zero/calls.h"
#include "level_zero/graphs.h"
#include "level_zero/handles.h"

#define MOST_EXTENSIONS 128
#define WORD_COUNT 24

// clang-format off
#define EACH_OF_8(Do, n) Do(n##0), Do(n##1), Do(n##2), Do(n##3), Do(n##4), Do(n##5), Do(n##6), Do(n##7)
#define EACH_WORD(Do) EACH_OF_8(Do, 00), EACH_OF_8(Do, 01), EACH_OF_8(Do, 02)
#define DECLARE_WORD(n) Handle word_##n
#define DECLARE_REAL(n) double real_##n
#define NAME_WORD(n) word_##n
#define NAME_REAL(n) real_##n
#define PASS_WORD(n) words[n]
#define PASS_REAL(n) reals[n]
#define PARAMETERS EACH_WORD(DECLARE_WORD), EACH_OF_8(DECLARE_REAL, 0)
// clang-format on

typedef uintptr_t AnyFunction(PARAMETERS);

typedef struct {
    Function function;
    AnyFunction *address;
} Extension;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Extension extensions[MOST_EXTENSIONS];
static size_t extension_count;

static void unknown(Call *call) {
    emit_unknown_extension(0, call->name);
}

static const Hook unknown_hook = {.before = unknown};

/* They launch, allocate, free and copy nothing, and signal no event. */
static const char *const harmless[] = {
    "zeCommandListUpdateMutableCommandWaitEventsExp",
    "zeGraphCreateExp",
    "zeGraphDumpContentsExp",
    "zeGraphPauseCaptureExt",
    "zeGraphResumeCaptureExt",
    "zeGraphSetDestructionCallbackExp",
    "zeIntelMemMapDeviceMemToHost",
    "zexCommandListAppendWriteToMemory",
    "zexCommandListSetCleanupCallback",
    "zexCommandListVerifyMemory",
    "zexCounterBasedEventCloseIpcHandle",
    "zexCounterBasedEventCreate",
    "zexCounterBasedEventOpenIpcHandle",
    "zexMemFreeRegisterCallbackExt",
    "zexMemOpenIpcHandles",
};

static bool has_word(const char *name, const char *word) {
    for (const char *at = name; (at = strstr(at, word)); at++)
        if (!islower((unsigned char)at[strlen(word)]))
            return true;
    return false;
}

/* Queries, the tools API and Sysman are harmless too. */
static bool is_harmless(const char *name) {
    for (size_t index = 0; index < sizeof harmless / sizeof *harmless; index++)
        if (!strcmp(name, harmless[index]))
            return true;
    bool is_query = has_word(name, "Get") || has_word(name, "Is") || has_word(name, "Query");
    return (is_query && !has_word(name, "Append")) || !strncmp(name, "zet", 3) ||
           !strncmp(name, "zes", 3);
}

/* Points at each argument in a copy of the words, and gives that copy the loader's handles. */
static void find_arguments(Call *call, Handle *words) {
    const Hook *hook = call->hook;
    bool is_launch = has_word(call->name, "Launch");
    /* Its group counts and sizes are passed by value, in two words each. */
    bool has_structures = is_launch && hook->kind == COMMAND_KERNEL_WITH_ARGUMENTS;
    for (int index = 0, word = 0; word < WORD_COUNT; index++) {
        call->arguments[index] = &words[word];
        word += has_structures && (index == 2 || index == 3) ? 2 : 1;
    }
    Handle first = HANDLE(call, 0);
    HANDLE(call, 0) = handle_for_loader(first);
    call->has_other_handles = HANDLE(call, 0) != first;
    if (!call->has_other_handles)
        return;
    if (is_launch)
        HANDLE(call, 1) = handle_for_loader(HANDLE(call, 1));
    if (hook->signal)
        HANDLE(call, hook->signal) = handle_for_loader(HANDLE(call, hook->signal));
}

static uintptr_t call_extension(const Extension *extension, Handle *words, const double *reals) {
    Handle copy[WORD_COUNT];
    void *arguments[WORD_COUNT];
    memcpy(copy, words, sizeof copy);
    const Function *function = &extension->function;
    Call call = {.hook = function->hook, .name = function->name, .arguments = arguments};
    find_arguments(&call, copy);
    call_begin(&call);
    if (call.ours) {
        size_t word = (Handle *)arguments[call.hook->signal] - copy;
        words[word] = handle_for_driver(HANDLE_EVENT, call.ours);
    }
    uintptr_t result = extension->address(EACH_WORD(PASS_WORD), EACH_OF_8(PASS_REAL, 0));
    /* What an unknown function returns may be no result. */
    if (call.hook != &unknown_hook)
        call_end(&call, result);
    return result;
}

// clang-format off
#define DEFINE_WRAPPER(n) \
    static uintptr_t wrapper_##n(PARAMETERS) { \
        return call_extension(&extensions[n], (Handle[]){EACH_WORD(NAME_WORD)}, \
                              (double[]){EACH_OF_8(NAME_REAL, 0)}); \
    }
#define NAME_WRAPPER(n) wrapper_##n,
SIXTY_FOUR(DEFINE_WRAPPER, 00) SIXTY_FOUR(DEFINE_WRAPPER, 01)
static AnyFunction *const wrappers[MOST_EXTENSIONS] = {
    SIXTY_FOUR(NAME_WRAPPER, 00) SIXTY_FOUR(NAME_WRAPPER, 01)};
// clang-format on

/* NULL if there are none left. */
static AnyFunction *wrap(const char *name, const Hook *hook, AnyFunction *address) {
    Extension wanted = {.function.hook = hook, .address = address};
    snprintf(wanted.function.name, sizeof wanted.function.name, "%s", name);
    size_t index = 0;
    pthread_mutex_lock(&lock);
    while (index < extension_count && memcmp(&extensions[index], &wanted, sizeof wanted))
        index++;
    if (index == extension_count && index < MOST_EXTENSIONS)
        extensions[extension_count++] = wanted;
    pthread_mutex_unlock(&lock);
    return index < MOST_EXTENSIONS ? wrappers[index] : NULL;
}

static void looked_up(Call *call) {
    const char *name = ARGUMENT(char *, call, 1);
    AnyFunction **address = ARGUMENT(AnyFunction **, call, 2);
    if (!name || !address || !*address || is_harmless(name))
        return;
    if (has_word(name, "Capture"))
        graphs_find_query(HANDLE(call, 0));
    const Hook *hook = hook_find(name);
    /* Other hooks use handles that find_arguments does not translate. */
    bool is_followed = hook->is_extension || (hook->signal && !has_word(name, "Queue"));
    AnyFunction *wrapper = wrap(name, is_followed ? hook : &unknown_hook, *address);
    if (wrapper)
        *address = wrapper;
    else
        emit_unknown_extension(0, name);
}

const Hook extension_hooks[] = {
    {"zeDriverGetExtensionFunctionAddress", .succeeded = looked_up},
    {0},
};

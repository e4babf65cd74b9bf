#include "level_zero/calls.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>

#define MOST_FUNCTIONS 512
#define REGISTER_PREFIX "zelTracer"
#define REGISTER_SUFFIX "RegisterCallback"
#define API_VERSION_1_0 0x10000

typedef void Callback(void *arguments, Result result, void *tracer_data, void **call_data);
typedef Result Register(Handle tracer, int is_after, Callback *callback);

static Function functions[MOST_FUNCTIONS];
static const Hook no_hook;
/* The layer traces one call at a time on each thread. */
static _Thread_local Call current;
/* The layer hides a hook's own calls only if it called that hook itself. */
static _Thread_local bool is_in_hook;
static _Atomic bool has_tried_to_connect;

static void note_fork(void) {
    has_tried_to_connect = false;
}

uint64_t call_duration(const Call *call) {
    return settings.durations ? event_clock() - call->start : 0;
}

void call_begin(Call *call) {
    if (!has_tried_to_connect) {
        connection_open(RUNTIME_LEVEL_ZERO);
        has_tried_to_connect = true;
    }
    is_in_hook = true;
    if (call->hook->before)
        call->hook->before(call);
    is_in_hook = false;
    if (settings.durations)
        call->start = event_clock();
}

void call_end(Call *call, Result result) {
    call->result = result;
    is_in_hook = true;
    if (call->hook->after)
        call->hook->after(call);
    if (result == RESULT_SUCCESS && call->hook->succeeded)
        call->hook->succeeded(call);
    is_in_hook = false;
    if (result > RESULT_NOT_READY && result != RESULT_QUERY_TRUE && result != RESULT_QUERY_FALSE)
        emit_error(0, result, call->name);
}

static void before(const Function *function, void *arguments) {
    if (is_in_hook)
        return;
    current = (Call){.hook = function->hook, .name = function->name, .arguments = arguments};
    call_begin(&current);
}

static void after(void *arguments, Result result, void *tracer_data, void **call_data) {
    (void)arguments, (void)tracer_data, (void)call_data;
    if (!is_in_hook)
        call_end(&current, result);
}

/* A callback is not told which function it is for, so each has its own. */
// clang-format off
#define EACH_NUMBER(Do) SIXTY_FOUR(Do, 00) SIXTY_FOUR(Do, 01) SIXTY_FOUR(Do, 02) SIXTY_FOUR(Do, 03) \
                        SIXTY_FOUR(Do, 04) SIXTY_FOUR(Do, 05) SIXTY_FOUR(Do, 06) SIXTY_FOUR(Do, 07)
#define DEFINE_BEFORE(n) \
    static void before_##n(void *arguments, Result result, void *tracer_data, void **call_data) { \
        (void)result, (void)tracer_data, (void)call_data; \
        before(&functions[n], arguments); \
    }
#define NAME_BEFORE(n) before_##n,
EACH_NUMBER(DEFINE_BEFORE)
static Callback *const befores[MOST_FUNCTIONS] = {EACH_NUMBER(NAME_BEFORE)};
// clang-format on

const Hook *hook_find(const char *name) {
    const Hook *const tables[] = {device_hooks, memory_hooks,   module_hooks, list_hooks,
                                  launch_hooks, transfer_hooks, wait_hooks,   event_hooks,
                                  graph_hooks,  extension_hooks};
    for (size_t table = 0; table < sizeof tables / sizeof *tables; table++)
        for (const Hook *hook = tables[table]; hook->name; hook++)
            if (!strcmp(hook->name, name))
                return hook;
    return &no_hook;
}

/* The names of the library's symbols, each ended by a zero. */
static const char *symbol_names(void *library, size_t *size) {
    struct link_map *map;
    ElfW(Addr) names = 0;
    *size = 0;
    if (dlinfo(library, RTLD_DI_LINKMAP, &map))
        return NULL;
    for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_STRTAB)
            names = entry->d_un.d_ptr;
        else if (entry->d_tag == DT_STRSZ)
            *size = entry->d_un.d_val;
    }
    /* Whether this address has been relocated depends on the C library and the processor. */
    return (const char *)(names < map->l_addr ? names + map->l_addr : names);
}

/* The layer also has names that only look like these, and take other arguments. */
static bool returns_result(void *loader, const char *name) {
    return dlsym(loader, name) && strcmp(name, "zeDriverGetDefaultContext");
}

/* Asks the layer for its functions, so that those newer than the probe are covered too. */
static bool register_all(void *layer, Handle tracer) {
    void *loader = dlopen(LOADER, RTLD_LAZY | RTLD_NOLOAD);
    size_t size, count = 0;
    const char *names = symbol_names(layer, &size);
    for (const char *name = names; loader && name < names + size; name += strlen(name) + 1) {
        const char *suffix = strstr(name, REGISTER_SUFFIX);
        if (!suffix || strncmp(name, REGISTER_PREFIX, strlen(REGISTER_PREFIX)))
            continue;
        if (count == MOST_FUNCTIONS)
            return false;
        Function *function = &functions[count];
        const char *stem = name + strlen(REGISTER_PREFIX);
        snprintf(function->name, sizeof function->name, "ze%.*s", (int)(suffix - stem), stem);
        Register *register_callback = (Register *)dlsym(layer, name);
        if (!register_callback || !returns_result(loader, function->name))
            continue;
        function->hook = hook_find(function->name);
        if (register_callback(tracer, false, befores[count++]) ||
            register_callback(tracer, true, after))
            return false;
    }
    /* Or the program's next dlerror would report one of these lookups. */
    dlerror();
    return count;
}

bool calls_trace(void *layer) {
    struct {
        uint32_t stype;
        const void *pNext;
        void *pUserData;
    } description = {1, NULL, functions};
    struct {
        Result (*create)(const void *description, Handle *tracer);
        void *unused[3];
        Result (*set_enabled)(Handle tracer, uint8_t is_enabled);
        void *room_for_later_versions[32];
    } table = {0};
    Result (*fill_table)(uint32_t version, void *table) =
        dlsym(layer, "zelGetTracerApiProcAddrTable");
    Handle tracer;
    pthread_atfork(NULL, NULL, note_fork);
    return fill_table && !fill_table(API_VERSION_1_0, &table) && table.create &&
           table.set_enabled && !table.create(&description, &tracer) &&
           register_all(layer, tracer) && !table.set_enabled(tracer, true);
}

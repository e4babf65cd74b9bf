/* Gets the probe onto the loader's tracing layer, at the moment when the loader has opened it.
 *
 * The loader has no way to load a tool, so the probe is preloaded. It cannot stand in for zeInit,
 * since most runtimes find that with dlsym. Nor may it open the layer itself, which would bring
 * a C++ library, perhaps the wrong one, into every process. But each version of the loader reads
 * one variable as it begins, and another just after it has opened its layers. So the probe
 * supplies getenv, and does nothing else in a process that never starts Level Zero.
 *
 * A loader that is opened with RTLD_DEEPBIND, or in a program that defines getenv, never calls the
 * probe's. The probe then sees the layer arrive unannounced, and reports that it is left out. */
#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "level_zero/calls.h"

#define READ_FIRST "ZE_ENABLE_NULL_DRIVER"
#define READ_AFTER_LAYERS "ZE_ENABLE_LOADER_INTERCEPT"
#define EXPORT __attribute__((visibility("default")))

static _Atomic bool is_layer_expected;

static void report(Obstacle obstacle) {
    if (connection_open(RUNTIME_LEVEL_ZERO))
        connection_report(PROBLEM_NO_TRACING_LAYER, 0, obstacle);
}

/* A process that is already running calls this before it loads the layer itself. */
EXPORT void gpusonde_level_zero_expect_layer(void) {
    is_layer_expected = true;
}

static int is_tracing_layer(struct dl_phdr_info *library, size_t size, void *context) {
    (void)size, (void)context;
    return !strcmp(basename(library->dlpi_name), TRACING_LAYER);
}

/* glibc's start-up code in each library calls this profiling hook, if anything defines it. The C
 * library does not, so even a lookup under RTLD_DEEPBIND ends here. It is too early to attach: the
 * layer's constructors have yet to run. */
EXPORT void __gmon_start__(void) {
    if (!is_layer_expected && dl_iterate_phdr(is_tracing_layer, NULL)) {
        is_layer_expected = true;
        report(OBSTACLE_OTHER_GETENV);
    }
}

/* Also for a process that is already running, which loads the layer and then calls this. */
EXPORT void gpusonde_level_zero_attach(void) {
    static atomic_flag has_tried = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&has_tried))
        return;
    void *layer = dlopen(TRACING_LAYER, RTLD_LAZY | RTLD_NOLOAD);
    const char *setting = getenv(TRACING_VARIABLE);
    bool is_attached = layer && calls_trace(layer);
    if (!setting || strcmp(setting, "1"))
        report(OBSTACLE_SWITCHED_OFF);
    else if (!is_attached)
        report(OBSTACLE_LAYER_MISSING);
}

typedef char *Getenv(const char *name);

/* Not secure_getenv, which a program may define by way of getenv. */
static char *search_environment(const char *name) {
    size_t length = strlen(name);
    for (char **entry = environ; length && entry && *entry; entry++)
        if (!strncmp(*entry, name, length) && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

static Getenv *_Atomic next_getenv = search_environment;

/* One of the program's libraries may have a getenv of its own. It cannot be looked up at the first
 * call, since dlsym allocates, and an allocator calls getenv as it starts. */
__attribute__((constructor)) static void find_next_getenv(void) {
    Getenv *found = (Getenv *)dlsym(RTLD_NEXT, "getenv");
    if (found)
        next_getenv = found;
}

EXPORT char *getenv(const char *name) {
    if (!strcmp(name, READ_FIRST)) {
        is_layer_expected = true;
        connection_open(RUNTIME_LEVEL_ZERO);
    } else if (!strcmp(name, READ_AFTER_LAYERS) && connection_open(RUNTIME_LEVEL_ZERO)) {
        gpusonde_level_zero_attach();
    }
    return next_getenv(name);
}

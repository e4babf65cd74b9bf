#include "common/stack.h"

#include <execinfo.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "common/connection.h"
#include "common/python.h"

/* How many libraries had ever been loaded at the last report. */
static _Atomic uint64_t reported_loads;

static void forget_in_child(void) {
    reported_loads = 0;
}

__attribute__((constructor)) static void watch_for_fork(void) {
    pthread_atfork(NULL, NULL, forget_in_child);
}

typedef struct {
    LibraryReport *report;
    uint64_t loads;
} Walk;

/* `path` has room for PATH_MAX bytes. */
static bool find_mapped_file(uint64_t address, char *path) {
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    char *line = NULL, *name = NULL;
    size_t room = 0;
    while (!name && getline(&line, &room, maps) > 0) {
        uint64_t start, end;
        if (sscanf(line, "%" SCNx64 "-%" SCNx64, &start, &end) == 2 && start <= address &&
            address < end)
            name = strchr(line, '/');
    }
    bool is_found = name && realpath(strsep(&name, "\n"), path);
    free(line);
    fclose(maps);
    return is_found;
}

/* The program has no name here, and /proc/self/exe is ld.so if that was run to start it. The kernel
 * has then loaded no interpreter. A relative name is from a folder that the program may have left.
 */
static bool find_file(const struct dl_phdr_info *library, char *path) {
    const char *name = library->dlpi_name;
    if (!*name && getauxval(AT_BASE))
        name = "/proc/self/exe";
    if (*name == '/')
        return realpath(name, path);
    for (int index = 0; index < library->dlpi_phnum; index++)
        if (library->dlpi_phdr[index].p_type == PT_LOAD)
            return find_mapped_file(library->dlpi_addr + library->dlpi_phdr[index].p_vaddr, path);
    return false;
}

static int report_library(struct dl_phdr_info *library, size_t size, void *context) {
    (void)size;
    Walk *walk = context;
    walk->loads = library->dlpi_adds;
    if (walk->loads == reported_loads)
        return 1;
    char path[PATH_MAX];
    bool is_vdso = library->dlpi_addr && library->dlpi_addr == getauxval(AT_SYSINFO_EHDR);
    if (is_vdso || !find_file(library, path))
        return 0;
    for (int index = 0; index < library->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[index];
        uint64_t start = library->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            walk->report(0, start, start + segment->p_memsz, library->dlpi_addr, path);
    }
    return 0;
}

static void report_libraries(LibraryReport *report) {
    Walk walk = {report, 0};
    dl_iterate_phdr(report_library, &walk);
    reported_loads = walk.loads;
}

uint64_t stack_caller(const void *return_address, LibraryReport *report) {
    if (!settings.callers)
        return 0;
    report_libraries(report);
    return (uintptr_t)return_address;
}

void stack_capture(Stack *stack, LibraryReport *report) {
    stack->size = 0;
    if (!settings.stacks)
        return;
    void *frames[MAX_STACK_FRAMES];
    int count = backtrace(frames, MAX_STACK_FRAMES);
    for (int index = 0; index < count; index++)
        stack->frames[index] = (uintptr_t)frames[index];
    stack->size = count * sizeof *stack->frames;
    stack->frames[count] = 0;
    size_t start = stack->size + sizeof *stack->frames;
    size_t size = python_frames((char *)stack->frames + start, sizeof stack->frames - start);
    if (size)
        stack->size = start + size;
    report_libraries(report);
}

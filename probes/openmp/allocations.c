#include "openmp/allocations.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <stddef.h>

#define HOST_ALLOCATOR "llvm_omp_target_alloc_host"
/* Enough to get from the probe, through the runtime, to the function that the program called. */
#define RUNTIME_FRAMES 16

static _Atomic uintptr_t host_allocator_start, host_allocator_end;

/* Just after it has loaded an image with indirect functions or virtual calls, the runtime reads
 * their addresses from the device, and then allocates its table of them. All of that happens on one
 * thread, in one call of the program's. No construct or routine reads and then allocates so. */
static _Thread_local enum { IDLE, HAS_LOADED, HAS_READ } progress;
static _Thread_local const void *reader;

static bool find_host_allocator(const void *address_in_library) {
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    void *library = NULL;
    if (dladdr(address_in_library, &info))
        library = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return false;
    void *function = dlsym(library, HOST_ALLOCATOR);
    if (function && dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol) {
        host_allocator_start = (uintptr_t)function;
        host_allocator_end = (uintptr_t)function + symbol->st_size;
    }
    dlclose(library);
    return symbol;
}

/* The runtime may not be in the global scope, but it is among the callers. */
void allocations_find_runtime(void) {
    void *frames[RUNTIME_FRAMES];
    int count = backtrace(frames, RUNTIME_FRAMES);
    for (int index = 0; index < count; index++)
        if (find_host_allocator(frames[index]))
            break;
    /* Or the program's next dlerror would report one of these lookups. */
    dlerror();
}

void allocations_note_image(void) {
    progress = HAS_LOADED;
}

void allocations_note_copy(bool is_to_host, const void *return_address) {
    progress = is_to_host && progress != IDLE ? HAS_READ : IDLE;
    reader = return_address;
}

static bool is_in_host_allocator(void) {
    void *frames[RUNTIME_FRAMES];
    int count = host_allocator_end ? backtrace(frames, RUNTIME_FRAMES) : 0;
    for (int index = 0; index < count; index++) {
        uintptr_t address = (uintptr_t)frames[index];
        if (host_allocator_start < address && address <= host_allocator_end)
            return true;
    }
    return false;
}

Allocation allocation_kind(const void *host, const void *return_address) {
    bool follows_reads = progress == HAS_READ && reader == return_address;
    progress = IDLE;
    if (host)
        return ALLOCATION_DEVICE;
    if (follows_reads)
        return ALLOCATION_RUNTIME;
    return is_in_host_allocator() ? ALLOCATION_HOST : ALLOCATION_DEVICE;
}

#include "vulkan/fills/budget.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define HOST_MEMORY_DIVISOR 4

static _Atomic uint64_t taken;
static uint64_t budget;

/* A container's limit counts, since a process that passes it is killed. */
static uint64_t host_memory_bytes(void) {
    uint64_t bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), limit;
    FILE *file = fopen("/sys/fs/cgroup/memory.max", "re");
    if (!file)
        return bytes;
    if (fscanf(file, "%" SCNu64, &limit) == 1 && limit < bytes)
        bytes = limit;
    fclose(file);
    return bytes;
}

static void find_budget(void) {
    budget = host_memory_bytes() / HOST_MEMORY_DIVISOR;
}

bool fill_budget_take(uint64_t bytes) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_budget);
    if ((taken += bytes) <= budget)
        return true;
    taken -= bytes;
    return false;
}

void fill_budget_return(uint64_t bytes) {
    taken -= bytes;
}

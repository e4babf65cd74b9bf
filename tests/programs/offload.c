/* OpenMP target constructs. The first argument names a function, and the second is its count.
 * Tests find a pragma's line by the comment that ends it. */
#include <dlfcn.h>
#include <omp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int small[100], large[5000];

static void basic(int count) {
    for (int step = 0; step < count; step++) {
#pragma omp target map(tofrom : small) // first
        small[0]++;
#pragma omp target teams distribute num_teams(2) map(to : large) map(from : small) // second
        for (int index = 0; index < 100; index++)
            small[index] = large[index] + 7;
    }
    printf("%d\n", small[0]);
}

static void leak(int count) {
    (void)count;
#pragma omp target enter data map(to : large) // leak
#pragma omp target data map(to : small)       // data
    {
#pragma omp target update from(small[0 : 10]) // update
    }
}

static void nowait(int count) {
    static int parts[64][10];
    for (int part = 0; part < count; part++) {
#pragma omp target map(tofrom : parts[part]) nowait // nowait
        parts[part][0]++;
    }
#pragma omp taskwait
}

static void threads(int count) {
#pragma omp parallel num_threads(8)
    for (int step = 0; step < count; step++) {
        int own[16] = {0};
#pragma omp target map(tofrom : own) device(omp_get_thread_num() % 2) // threads
        own[0]++;
    }
}

static void routines(int count) {
    (void)count;
    int host = omp_get_initial_device();
    void *first = omp_target_alloc(256, 0);
    void *second = omp_target_alloc(512, 2); // kept
    omp_target_memcpy(first, small, 200, 0, 0, 0, host);
    omp_target_memcpy(small, second, 100, 0, 0, host, 2);
    omp_target_associate_ptr(large, first, 256, 0, 0);
    omp_target_disassociate_ptr(large, 0);
    if (omp_target_alloc((size_t)1 << 50, 0))
        abort();
    omp_target_free(first, 0);
}

void *llvm_omp_target_alloc_host(size_t, int), llvm_omp_target_free_host(void *, int);
void *llvm_omp_target_alloc_shared(size_t, int), llvm_omp_target_free_shared(void *, int);

static void kinds(int count) {
    (void)count;
    void *(*volatile by_pointer)(size_t, int) = llvm_omp_target_alloc_host;
    void *host = by_pointer(1000, 0);
    llvm_omp_target_alloc_host(1, 0); // pinned
    void *shared = llvm_omp_target_alloc_shared(20, 0), *device = omp_target_alloc(300, 0);
    llvm_omp_target_free_host(host, 0);
    llvm_omp_target_free_shared(shared, 0);
    omp_target_free(device, 0);
}

static void crash(int count) {
    (void)count;
#pragma omp target map(to : small) // crash
    abort();
}

static void hang(int count) {
    basic(count);
#pragma omp target // hang
    {
        kill(getpid(), SIGKILL);
        pause();
    }
}

static void sleeps(int count) {
#pragma omp target // sleeps
    usleep(count * 1000);
}

static void forks(int count) {
    basic(1);
    fflush(stdout);
    if (!fork()) {
        basic(count);
        _exit(0);
    }
    wait(NULL);
}

static void timed(int count) {
    struct timespec start, end;
    basic(1);
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int step = 0; step < count; step++) {
#pragma omp target map(tofrom : small)
        small[0]++;
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    double seconds = end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9;
    fprintf(stderr, "loop seconds %f\n", seconds);
}

/* Open MPI is loaded by name, since its development package brings in a Fortran compiler. */
static void ranks(int count) {
    (void)count;
    void *mpi = dlopen("libmpi.so.40", RTLD_NOW | RTLD_GLOBAL);
    int rank;
    ((int (*)(void *, void *))dlsym(mpi, "MPI_Init"))(NULL, NULL);
    ((int (*)(void *, int *))dlsym(mpi, "MPI_Comm_rank"))(dlsym(mpi, "ompi_mpi_comm_world"), &rank);
    basic(rank + 1);
    ((int (*)(void))dlsym(mpi, "MPI_Finalize"))();
}

void from_library(void) {
    basic(2);
}

void from_allocator(void) {
    omp_free(omp_alloc(100, llvm_omp_target_host_mem_alloc), llvm_omp_target_host_mem_alloc);
}

int main(int count, char **arguments) {
    int repeats = count > 2 ? atoi(arguments[2]) : 1;
#define OFFER(name) (strcmp(arguments[1], #name) ? (void)0 : name(repeats))
    OFFER(basic), OFFER(leak), OFFER(nowait), OFFER(threads), OFFER(routines), OFFER(crash);
    OFFER(timed), OFFER(ranks), OFFER(forks), OFFER(hang), OFFER(sleeps), OFFER(kinds);
}

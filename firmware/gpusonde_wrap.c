/* Records the heap, with no change to the code that uses it. Compile with -ffunction-sections, and
 * link with --gc-sections and a --wrap for each of these functions that the firmware has. */
#include "gpusonde.h"

#if GPUSONDE_STATISTICS_ENABLE

#ifndef GPUSONDE_HEAP_LOCALITY
#define GPUSONDE_HEAP_LOCALITY GPUSONDE_HOST_LOCAL
#endif

/* Define it as __thread where threads allocate. */
#ifndef GPUSONDE_THREAD_LOCAL
#define GPUSONDE_THREAD_LOCAL
#endif

#define CALLER __builtin_return_address(0)

void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size), *__wrap_realloc(void *old, size_t size);
void *__real_aligned_alloc(size_t unit, size_t size),
    *__wrap_aligned_alloc(size_t unit, size_t size);
void *__real_memalign(size_t unit, size_t size), *__wrap_memalign(size_t unit, size_t size);
int __real_posix_memalign(void **result, size_t unit, size_t size);
int __wrap_posix_memalign(void **result, size_t unit, size_t size);
void __real_free(void *block), __wrap_free(void *block);

/* An allocator's functions call each other, and only the outermost call counts. */
static GPUSONDE_THREAD_LOCAL volatile unsigned depth;

static void *record(void *block, size_t size, const void *caller) {
    if (!--depth)
        gpusonde_allocated_(GPUSONDE_HEAP_LOCALITY, (uintptr_t)block, size, NULL, caller);
    return block;
}

void *__wrap_malloc(size_t size) {
    depth++;
    return record(__real_malloc(size), size, CALLER);
}

void *__wrap_calloc(size_t count, size_t size) {
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        total = SIZE_MAX;
    depth++;
    return record(__real_calloc(count, size), total, CALLER);
}

void *__wrap_realloc(void *old, size_t size) {
    depth++;
    void *block = __real_realloc(old, size);
    /* A failure leaves the old block, but a size of zero frees it. */
    if (depth == 1 && (block || !size))
        GPUSONDE_FREED(GPUSONDE_HEAP_LOCALITY, old);
    return record(block, size, CALLER);
}

void *__wrap_aligned_alloc(size_t unit, size_t size) {
    depth++;
    return record(__real_aligned_alloc(unit, size), size, CALLER);
}

void *__wrap_memalign(size_t unit, size_t size) {
    depth++;
    return record(__real_memalign(unit, size), size, CALLER);
}

int __wrap_posix_memalign(void **result, size_t unit, size_t size) {
    depth++;
    int error = __real_posix_memalign(result, unit, size);
    record(error ? NULL : *result, size, CALLER);
    return error;
}

void __wrap_free(void *block) {
    /* First, since another thread may be given the block as soon as it is free. */
    if (!depth++)
        GPUSONDE_FREED(GPUSONDE_HEAP_LOCALITY, block);
    __real_free(block);
    depth--;
}

#endif

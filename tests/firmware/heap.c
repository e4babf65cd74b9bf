/* An allocator whose functions call each other, as a libc's do. It is a file of its own, since
 * --wrap applies only to calls between files. */
#include <stddef.h>
#include <stdint.h>

void *malloc(size_t size);
void free(void *block);

void *calloc(size_t count, size_t size) {
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? NULL : malloc(total);
}

void *realloc(void *old, size_t size) {
    void *block = size ? malloc(size) : NULL;
    if (block || !size)
        free(old);
    return block;
}

void *memalign(size_t unit, size_t size) {
    uintptr_t block = (uintptr_t)malloc(size + unit);
    return (void *)((block + unit - 1) & -unit);
}

void *aligned_alloc(size_t unit, size_t size) {
    return memalign(unit, size);
}

int posix_memalign(void **result, size_t unit, size_t size) {
    *result = memalign(unit, size);
    return *result ? 0 : 12;
}

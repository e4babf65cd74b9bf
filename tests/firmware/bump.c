/* The bottom of the allocator in heap.c. */
#include <stddef.h>

void *malloc(size_t size) {
    static char heap[1 << 16];
    static size_t used;
    if (size > sizeof heap - used)
        return NULL;
    used += size;
    return heap + used - size;
}

void free(void *block) {
    (void)block;
}

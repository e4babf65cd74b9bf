/* As much of the interface of a static library from IREE 3.14 as calling its kernels takes. */
#ifndef KERNELS_H
#define KERNELS_H

#include <stddef.h>
#include <stdint.h>

#define LIBRARY_VERSION 6

typedef struct {
    void *data;
    size_t size;
} Binding;

/* All zeros: no constants, no imports and no processor features. */
typedef struct {
    const void *tables[4];
    uint64_t processor[8];
} Environment;

typedef struct {
    uint32_t size_x, size_y;
    uint16_t size_z, constant_count;
    uint32_t count_x, count_y;
    uint16_t count_z;
    uint8_t concurrency, binding_count;
    const uint32_t *constants;
    void *const *bindings;
    const size_t *binding_sizes;
} DispatchState;

typedef struct {
    uint32_t x, y;
    uint16_t z, unused;
    uint32_t processor;
    void *scratch;
    uint32_t scratch_size;
} Workgroup;

typedef int (*Kernel)(const Environment *, const DispatchState *, const Workgroup *);

typedef struct {
    const void *header;
    uint32_t import_count;
    const char *const *imports;
    uint32_t kernel_count;
    const Kernel *kernels;
    const void *attributes, *parameters, *occupancy;
    const char *const *names;
} KernelLibrary;

#endif

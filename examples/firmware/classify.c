/* Runs the kernels that IREE compiled from ../iree/classifier.mlir, with no IREE runtime. */
#include <gpusonde.h>

#include "kernels.h"

#define SLOTS 8
#define SLOT_BYTES 128
#define SAMPLES 3

const KernelLibrary *classifier_linked_library_query(uint32_t version, const void *environment);

/* IREE's kernels take each binding to be aligned to 64 bytes. */
static int8_t memory[SLOTS][SLOT_BYTES] __attribute__((aligned(64)));
static uint8_t is_taken[SLOTS];

static Binding allocate(size_t size) {
    for (int slot = 0; slot < SLOTS; slot++)
        if (!is_taken[slot]) {
            is_taken[slot] = 1;
            GPUSONDE_ALLOCATED(GPUSONDE_DEVICE_LOCAL, memory[slot], size);
            return (Binding){memory[slot], size};
        }
    __builtin_trap();
}

static void release(Binding binding) {
    GPUSONDE_FREED(GPUSONDE_DEVICE_LOCAL, binding.data);
    is_taken[((int8_t *)binding.data - memory[0]) / SLOT_BYTES] = 0;
}

static Binding random_tensor(size_t size) {
    static uint32_t state = 1;
    Binding tensor = allocate(size);
    for (size_t index = 0; index < size; index++) {
        state = state * 1664525u + 1013904223u;
        ((int8_t *)tensor.data)[index] = (int8_t)(state >> 24);
    }
    return tensor;
}

/* iree-compile --dump-compilation-phases-to shows the order, the bindings, and that each of these
 * kernels has one workgroup. With a wrong count they would succeed, and give wrong results. */
static int dispatch(const KernelLibrary *library, int ordinal, Binding a, Binding b, Binding out) {
    void *const pointers[] = {a.data, b.data, out.data};
    const size_t sizes[] = {a.size, b.size, out.size};
    const DispatchState state = {1, 1, 1, 0, 1, 1, 1, 1, 3, NULL, pointers, sizes};
    static const Workgroup first_workgroup;
    static const Environment environment;
    GPUSONDE_LOG(GPUSONDE_KERNEL, 1, "running %s", library->names[ordinal]);
    return library->kernels[ordinal](&environment, &state, &first_workgroup);
}

int main(void) {
    const KernelLibrary *library = classifier_linked_library_query(LIBRARY_VERSION, NULL);
    if (!library) {
        GPUSONDE_LOG(GPUSONDE_ERROR, 1, "the model is not of library version %d", LIBRARY_VERSION);
        return 1;
    }
    int failed = 0;
    Binding first = random_tensor(16 * 8), second = random_tensor(8 * 4);
    for (int sample = 0; sample < SAMPLES; sample++) {
        Binding input = random_tensor(16), hidden = allocate(8);
        failed |= dispatch(library, 0, input, first, hidden);
        release(input);
        Binding scores = allocate(4 * sizeof(int));
        failed |= dispatch(library, 1, hidden, second, scores);
        release(hidden);
        const int *score = scores.data;
        GPUSONDE_PRINTF("sample %d: %d %d %d %d", sample, score[0], score[1], score[2], score[3]);
        release(scores);
    }
    release(second);
    release(first);
    return failed;
}

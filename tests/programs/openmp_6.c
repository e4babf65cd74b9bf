/* Plays a runtime of OpenMP 6.0, which LLVM is not yet, to the tool named by the first argument. */
#include <dlfcn.h>

#include "openmp/ompt.h"

enum { HOST = 1, TRANSFER = 7, TRANSFER_RECT_ASYNC = 25 };

typedef void Started(int, const char *, void *, void *, const char *);
typedef void Operation(int, void *, void *, ompt_id_t *, int, void *, int, void *, int, size_t,
                       void *);

static ompt_callback_t callbacks[64];

static ompt_set_result_t set(ompt_callbacks_t event, ompt_callback_t callback) {
    callbacks[event] = callback;
    return ompt_set_always;
}

static ompt_interface_fn_t lookup(const char *name) {
    return *name ? (ompt_interface_fn_t)set : NULL;
}

static void report(int kind, void *first, int first_device, void *second, int second_device,
                   size_t bytes) {
    ((Operation *)callbacks[ompt_callback_target_data_op_emi])(
        ompt_scope_beginend, NULL, NULL, &(ompt_id_t){0}, kind, first, first_device, second,
        second_device, bytes, NULL);
}

int main(int count, char **arguments) {
    char host[64], device[64];
    ompt_start_tool_result_t *(*start)(unsigned, const char *) =
        dlsym(dlopen(arguments[count - 1], RTLD_NOW), "ompt_start_tool");
    start(202411, "")->initialize(lookup, HOST, NULL);
    ((Started *)callbacks[ompt_callback_device_initialize])(0, "six", NULL, NULL, NULL);
    report(ompt_target_data_alloc, host, HOST, device, 0, 64);
    report(TRANSFER, host, HOST, device, 0, 10);
    report(TRANSFER, host, HOST, host, HOST, 15);
    report(TRANSFER_RECT_ASYNC, device, 0, host, HOST, 20);
    report(ompt_target_data_delete, host, HOST, device, 0, 64);
    return 0;
}

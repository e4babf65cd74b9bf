/* Modules, their build logs, and kernels. */
#include <stdlib.h>

#include "level_zero/calls.h"
#include "level_zero/devices.h"
#include "level_zero/driver.h"
#include "level_zero/handles.h"

static void report_lines(const char *text) {
    char line[MAX_EVENT_BYTES];
    while (*text) {
        size_t length = strcspn(text, "\n");
        if (length >= sizeof line)
            length = sizeof line - 1;
        *(char *)mempcpy(line, text, length) = 0;
        if (length)
            emit_build_log(0, line);
        text += length + (text[length] == '\n');
    }
}

static void report_log(Handle log) {
    size_t size = 0;
    if (driver()->zeModuleBuildLogGetString(log, &size, NULL))
        return;
    char *text = calloc(size + 1, 1);
    if (text && !driver()->zeModuleBuildLogGetString(log, &size, text))
        report_lines(text);
    free(text);
}

/* Asks for a log if the program does not. A driver that fails early leaves the handle alone, so
 * only one that it changed is a log. */
static void building(Call *call) {
    Handle **log = &ARGUMENT(Handle *, call, call->hook->kind);
    if (!settings.events[EVENT_BUILD_LOG])
        return;
    if (!*log)
        *log = &call->ours;
    call->theirs = **log;
    **log = NULL;
}

static void build_ended(Call *call) {
    if (call->result)
        emit_build_failed(0, call->result, call->name);
    if (!settings.events[EVENT_BUILD_LOG])
        return;
    Handle *log = ARGUMENT(Handle *, call, call->hook->kind);
    if (!*log) {
        *log = call->theirs;
        return;
    }
    if (call->result)
        report_log(*log);
    if (call->ours)
        driver()->zeModuleBuildLogDestroy(call->ours);
}

static uint64_t add_fnv1a(uint64_t sum, const uint8_t *bytes, size_t size) {
    for (size_t index = 0; index < size; index++)
        sum = (sum ^ bytes[index]) * 0x100000001b3;
    return sum;
}

static uint64_t add_input(uint64_t sum, const uint8_t *code, size_t size, const char *flags) {
    sum = add_fnv1a(sum, code, code ? size : 0);
    return add_fnv1a(sum, (const uint8_t *)flags, flags ? strlen(flags) : 0);
}

/* Tells modules apart in the same way in every run. Only the code knows its constants' sizes. */
static uint64_t checksum(const ModuleDesc *description) {
    uint64_t sum = 0xcbf29ce484222325;
    const ModuleProgramExpDesc *program = description->pNext;
    while (program && program->stype != STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC)
        program = program->pNext;
    if (!program)
        return add_input(sum, description->pInputModule, description->inputSize,
                         description->pBuildFlags);
    for (uint32_t index = 0; index < program->count; index++)
        sum = add_input(sum, program->pInputModules[index], program->inputSizes[index],
                        program->pBuildFlags ? program->pBuildFlags[index] : NULL);
    return sum;
}

static void built(Call *call) {
    const ModuleDesc *description = ARGUMENT(ModuleDesc *, call, 2);
    emit_module(device_key(HANDLE(call, 1)), ADDRESS(*ARGUMENT(Handle *, call, 3)),
                checksum(description), description->inputSize,
                description->format == MODULE_FORMAT_NATIVE, call_duration(call));
}

static void kernel_made(Call *call) {
    handle_note(HANDLE_KERNEL, *ARGUMENT(Handle *, call, 2));
    emit_kernel(0, ADDRESS(*ARGUMENT(Handle *, call, 2)), ADDRESS(HANDLE(call, 0)),
                ARGUMENT(KernelDesc *, call, 1)->pKernelName);
}

static void group_size_set(Call *call) {
    emit_group_size(0, ADDRESS(HANDLE(call, 0)), ARGUMENT(uint32_t, call, 1),
                    ARGUMENT(uint32_t, call, 2), ARGUMENT(uint32_t, call, 3));
}

/* Before the call, since by its end another object may have the same handle. */
static void destroying(Call *call) {
    emit_destroyed(0, ADDRESS(HANDLE(call, 0)), call->name);
}

const Hook module_hooks[] = {
    /* The kind is the argument that gets the log. */
    {"zeModuleCreate", building, build_ended, built, .kind = 4},
    {"zeModuleDynamicLink", building, build_ended, .kind = 2},
    {"zeModuleDestroy", .before = destroying},
    {"zeKernelCreate", .succeeded = kernel_made},
    {"zeKernelSetGroupSize", .succeeded = group_size_set},
    {"zeKernelDestroy", .before = destroying},
    {0},
};

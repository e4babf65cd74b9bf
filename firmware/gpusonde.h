/* printf, a typed log and memory statistics for firmware with no OS, libc or heap.
 *
 * The device sends a site number and raw values. Formats stay in the ELF file, where
 * `gpusonde run --elf` and `gpusonde import --elf` read them. Compile gpusonde.c into the firmware,
 * and define gpusonde_port_write. Names that end in an underscore are private. */
#ifndef GPUSONDE_H
#define GPUSONDE_H

#include "gpusonde_sites.h"

#ifndef GPUSONDE_STATISTICS_ENABLE
#define GPUSONDE_STATISTICS_ENABLE 1
#endif

/* A GPUSONDE_LOG of a higher level leaves no code, and its arguments are not evaluated. */
#ifndef GPUSONDE_LOG_LEVEL
#define GPUSONDE_LOG_LEVEL 5
#endif

enum gpusonde_log_type {
    GPUSONDE_INIT = 1,
    GPUSONDE_KERNEL,
    GPUSONDE_DATA_TRANSFER,
    GPUSONDE_SYNC,
    GPUSONDE_DEINIT,
    GPUSONDE_ERROR,
    GPUSONDE_DEVICE,
    GPUSONDE_INTERFACE,
    GPUSONDE_ALLOC,
    GPUSONDE_TOOL,
    GPUSONDE_MODULE
};

enum gpusonde_locality { GPUSONDE_HOST_LOCAL, GPUSONDE_DEVICE_LOCAL };

/* GPUSONDE_PRINTF(format, ...) takes a literal of up to 255 bytes, and up to 16 values. */
#define GPUSONDE_PRINTF(...) GPUSONDE_SITE_(1, gpusonde_print_, 0, __LINE__, __VA_ARGS__)

/* GPUSONDE_LOG(type, level, format, ...) takes a constant type, and a constant level of 1 to 5. */
#define GPUSONDE_LOG(type, level, ...)                                                             \
    do {                                                                                           \
        GPUSONDE_REQUIRE_((level) >= 1 && (level) <= 5, "a log level is from 1 to 5");             \
        GPUSONDE_REQUIRE_((type) >= GPUSONDE_INIT && (type) <= GPUSONDE_MODULE,                    \
                          "the log type comes first, such as GPUSONDE_KERNEL");                    \
        GPUSONDE_SITE_((level) <= GPUSONDE_LOG_LEVEL, gpusonde_log_, (type) * 8 + (level),         \
                       __LINE__, __VA_ARGS__);                                                     \
    } while (0)

/* A null address records an allocation that failed, and is ignored as a free. */
#if GPUSONDE_STATISTICS_ENABLE
#define GPUSONDE_ALLOCATED(locality, address, size)                                                \
    do {                                                                                           \
        gpusonde_allocated_here_(locality, (uintptr_t)(address), size,                             \
                                 __builtin_return_address(0));                                     \
        __asm__ __volatile__(""); /* A tail call would hide this line. */                          \
    } while (0)
#define GPUSONDE_FREED(locality, address) gpusonde_freed_(locality, (uintptr_t)(address))
#else
#define GPUSONDE_ALLOCATED(locality, address, size)                                                \
    ((void)(locality), (void)(address), (void)(size))
#define GPUSONDE_FREED(locality, address) ((void)(locality), (void)(address))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Records the end of the run, and returns `status`. */
int gpusonde_exit(int status);

/* The port. It must send the bytes unchanged: no carriage return before a line feed. */
void gpusonde_port_write(const void *bytes, size_t count);
/* Optional: a clock, for the log and for memory events. */
uint64_t gpusonde_port_nanoseconds(void);
/* Optional: a critical section, for interrupts, threads or cores. `leave` gets what `enter` gave.
 */
uintptr_t gpusonde_port_enter(void);
void gpusonde_port_leave(uintptr_t state);

void gpusonde_print_(const uint32_t *site, uint32_t *frame, uint32_t *end);
void gpusonde_log_(const uint32_t *site, uint32_t *frame, uint32_t *end);
void gpusonde_allocated_(enum gpusonde_locality locality, uintptr_t address, size_t size,
                         const void *place, const void *caller);
void gpusonde_allocated_here_(enum gpusonde_locality locality, uintptr_t address, size_t size,
                              const void *caller);
void gpusonde_freed_(enum gpusonde_locality locality, uintptr_t address);

#ifdef __cplusplus
}
#endif

#endif

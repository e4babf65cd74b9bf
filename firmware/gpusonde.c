/* Frames: a header word, the values as words, perhaps a time, and a checksum of two bytes.
 * gpusonde's docs/firmware-format.md has the layout. */
#include "gpusonde.h"

#define VERSION 1
#define MARKER 0xf6u
#define HAS_TIME 1u
#define SITE_SHIFT 8
#define SEQUENCE_SHIFT 22
#define CHECK_BYTES 2
#define INLINE __attribute__((always_inline)) static inline

enum { HELLO, EXIT, ALLOCATED, FREED = ALLOCATED + 2, FIRST_SITE = 8 };

#pragma weak gpusonde_port_nanoseconds
#pragma weak gpusonde_port_enter
#pragma weak gpusonde_port_leave

/* The linker defines these two. The word below makes sure that there is a section. */
extern const uint32_t __start_gpusonde_sites[], __stop_gpusonde_sites[];
__attribute__((section("gpusonde_sites"), used)) const uint32_t gpusonde_version_ = VERSION;

/* The seed is a hash of all the sites, so no frame passes its check against another build. */
static struct {
    uint32_t seed, sent;
} stream;

INLINE uint32_t hash_words(uint32_t hash, const uint32_t *word, const uint32_t *end) {
    do {
        hash = (hash ^ *word++) * 0x9e3779b1u;
        hash ^= hash >> 16;
    } while (word != end);
    return hash;
}

INLINE uint32_t timed_header(uint32_t site) {
    return MARKER | (gpusonde_port_nanoseconds ? HAS_TIME : 0) | site << SITE_SHIFT;
}

INLINE void write_frame(uint32_t header, uint32_t *frame, uint32_t *end) {
    if (header & HAS_TIME)
        end = gpusonde_bits_(end, gpusonde_port_nanoseconds(), 8);
    frame[0] = header | stream.sent++ << SEQUENCE_SHIFT;
    *end = hash_words(stream.seed, frame, end);
    gpusonde_port_write(frame, (size_t)(end - frame) * 4 + CHECK_BYTES);
}

/* Its own checksum has no seed, so that the host can read it with the wrong ELF file. */
__attribute__((noinline)) static void say_hello(void) {
    uint32_t frame[GPUSONDE_FRAME_WORDS_(2)];
    uint32_t address = (uint32_t)(uintptr_t)__start_gpusonde_sites;
    uint32_t seed = hash_words(address, __start_gpusonde_sites, __stop_gpusonde_sites) | 1;
    frame[1] = *(const volatile uint32_t *)&gpusonde_version_;
    frame[2] = seed;
    write_frame(timed_header(HELLO), frame, frame + 3);
    stream.seed = seed;
}

static void send(uint32_t header, uint32_t *frame, uint32_t *end) {
    uintptr_t state = gpusonde_port_enter ? gpusonde_port_enter() : 0;
    if (!stream.seed)
        say_hello();
    write_frame(header, frame, end);
    if (gpusonde_port_leave)
        gpusonde_port_leave(state);
}

static void send_timed(uint32_t site, uint32_t *frame, uint32_t *end) {
    send(timed_header(site), frame, end);
}

static uint32_t number_of(const uint32_t *site) {
    return FIRST_SITE + (uint32_t)(site - __start_gpusonde_sites);
}

void gpusonde_print_(const uint32_t *site, uint32_t *frame, uint32_t *end) {
    send(MARKER | number_of(site) << SITE_SHIFT, frame, end);
}

void gpusonde_log_(const uint32_t *site, uint32_t *frame, uint32_t *end) {
    send_timed(number_of(site), frame, end);
}

/* A length, and the bytes padded to whole words. One more than fits means that it was cut.
 * It reads at most `most` bytes, since a string under a precision needs no NUL. */
uint32_t *gpusonde_copy_string_(uint32_t *at, const char *text, uint32_t most) {
    /* Volatile, or the compiler would turn the loops into calls to a libc. */
    volatile char *copy = (char *)(at + 1);
    uint32_t length = 0;
    if (!text)
        text = "(null)";
    uint32_t room = most < GPUSONDE_STRING_BYTES_ ? most : GPUSONDE_STRING_BYTES_;
    for (; length < room && text[length]; length++)
        copy[length] = text[length];
    *at = length + (length < most && text[length]);
    while (length % 4)
        copy[length++] = 0;
    return at + 1 + length / 4;
}

int gpusonde_exit(int status) {
    uint32_t frame[GPUSONDE_FRAME_WORDS_(2)];
    frame[1] = (uint32_t)status;
    /* The host takes the low bits from the header, in case another frame gets in between. */
    frame[2] = stream.sent;
    send_timed(EXIT, frame, frame + 3);
    return status;
}

#if GPUSONDE_STATISTICS_ENABLE
static uint32_t *put_address(uint32_t *at, uintptr_t address) {
    return gpusonde_bits_(at, address, sizeof address);
}

void gpusonde_allocated_(enum gpusonde_locality locality, uintptr_t address, size_t size,
                         const void *place, const void *caller) {
    uint32_t frame[GPUSONDE_FRAME_WORDS_(sizeof address)];
    uint32_t *end = put_address(put_address(frame + 1, address), size);
    end = put_address(put_address(end, (uintptr_t)place), (uintptr_t)caller);
    if (address || size)
        send_timed(ALLOCATED + (locality != GPUSONDE_HOST_LOCAL), frame, end);
}

__attribute__((noinline)) void gpusonde_allocated_here_(enum gpusonde_locality locality,
                                                        uintptr_t address, size_t size,
                                                        const void *caller) {
    gpusonde_allocated_(locality, address, size, __builtin_return_address(0), caller);
}

void gpusonde_freed_(enum gpusonde_locality locality, uintptr_t address) {
    uint32_t frame[GPUSONDE_FRAME_WORDS_(2)];
    if (address)
        send_timed(FREED + (locality != GPUSONDE_HOST_LOCAL), frame,
                   put_address(frame + 1, address));
}
#endif

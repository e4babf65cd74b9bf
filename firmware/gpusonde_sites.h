/* Private to gpusonde.h: describes each print in the ELF file.
 *
 * gpusonde_sites     loaded; a hash of each site. A site's number is its place here
 * .gpusonde.types    not loaded; each site's line, argument kinds and log type
 * .gpusonde.formats  not loaded; each site's line, then its file and format as C spells them
 *
 * The assembler writes the last two, since C cannot make a section that is not loaded without a
 * linker script. They hold no addresses, so inlining and --gc-sections cannot break them. */
#ifndef GPUSONDE_SITES_H
#define GPUSONDE_SITES_H

#include "gpusonde_format.h"

/* clang-format off */
#if defined(__riscv)
#define GPUSONDE_NUMBER_(operand) "%" #operand
#define GPUSONDE_ADDRESS_ "lla %0, 1b"
#elif defined(__arm__)
#define GPUSONDE_NUMBER_(operand) "%c" #operand
#define GPUSONDE_ADDRESS_ "ldr %0, 2f\nb 3f\n.balign 4\n2: .long 1b\n3:"
#else
#error "gpusonde's firmware library is for RISC-V and 32-bit Arm"
#endif

/* GCC before 14 ignores a section attribute in a template, and refuses one in an inline function. */
#ifdef __cplusplus
#define GPUSONDE_REQUIRE_(condition, text) static_assert(condition, text)
#define GPUSONDE_ENTER_(site, hash)                                                                \
    __asm__(".pushsection gpusonde_sites, \"a\"\n.balign 4\n1: .long " GPUSONDE_NUMBER_(1)         \
            "\n.popsection\n" GPUSONDE_ADDRESS_ : "=r"(site) : "i"(hash))
#else
#define GPUSONDE_REQUIRE_(condition, text) __extension__ _Static_assert(condition, text)
#define GPUSONDE_ENTER_(site, hash)                                                                \
    __extension__ static const uint32_t gpusonde_hash_                                             \
        __attribute__((section("gpusonde_sites"))) = hash;                                         \
    site = &gpusonde_hash_
#endif

#define GPUSONDE_FIRST_(first, ...) first
#define GPUSONDE_QUOTE_(tokens) GPUSONDE_QUOTE_EXPANDED_(tokens)
#define GPUSONDE_QUOTE_EXPANDED_(tokens) #tokens
#define GPUSONDE_SPELLING_(literal) GPUSONDE_QUOTE_(GPUSONDE_QUOTE_(literal))

/* Joins m(text, i) for 64 or 256 values of i. The compiler folds it to a constant. */
#define GPUSONDE_MIX_(k, a, b, c, d) (((a * k + b) * k + c) * k + d)
#define GPUSONDE_OVER_4_(m, t, i)                                                                  \
    GPUSONDE_MIX_(0x9e3779b1u, m(t, i), m(t, i + 1), m(t, i + 2), m(t, i + 3))
#define GPUSONDE_OVER_16_(m, t, i) GPUSONDE_MIX_(0x85ebca6bu,                                      \
    GPUSONDE_OVER_4_(m, t, i), GPUSONDE_OVER_4_(m, t, i + 4),                                      \
    GPUSONDE_OVER_4_(m, t, i + 8), GPUSONDE_OVER_4_(m, t, i + 12))
#define GPUSONDE_OVER_64_(m, t, i) GPUSONDE_MIX_(0xc2b2ae35u,                                      \
    GPUSONDE_OVER_16_(m, t, i), GPUSONDE_OVER_16_(m, t, i + 16),                                   \
    GPUSONDE_OVER_16_(m, t, i + 32), GPUSONDE_OVER_16_(m, t, i + 48))
#define GPUSONDE_OVER_256_(m, t) GPUSONDE_MIX_(0x27d4eb2fu,                                        \
    GPUSONDE_OVER_64_(m, t, 0), GPUSONDE_OVER_64_(m, t, 64),                                       \
    GPUSONDE_OVER_64_(m, t, 128), GPUSONDE_OVER_64_(m, t, 192))

#define GPUSONDE_BYTE_(t, i) (unsigned char)GPUSONDE_AT_(t, i)
#define GPUSONDE_FROM_END_(t, i) (unsigned char)t[sizeof t - 1 - (i < sizeof t ? i : 0)]
#define GPUSONDE_TEXT_HASH_(line, format)                                                          \
    (GPUSONDE_OVER_256_(GPUSONDE_BYTE_, format) + 0x2545f491u *                                    \
     (GPUSONDE_OVER_64_(GPUSONDE_FROM_END_, __FILE__, 0) * 0x165667b1u + line))

/* A char * that printf would not read, as under %p, is sent as an address. */
#define GPUSONDE_SENT_KIND_(index, value) (GPUSONDE_KIND_(value) == GPUSONDE_STRING_ &&            \
    gpusonde_read_of_##index == 0 ? (size_t)GPUSONDE_POINTER_ : GPUSONDE_KIND_(value))
#define GPUSONDE_ADD_KIND_(index, value)                                                           \
    + ((uint64_t)GPUSONDE_SENT_KIND_(index, value) << 3 * index)
#define GPUSONDE_ADD_STRING_(index, value) + (gpusonde_read_of_##index != 0)
#define GPUSONDE_ADD_VALUE_(index, value) + 1
#define GPUSONDE_TOTAL_(m, ...) (UINT64_C(0) GPUSONDE_EACH_(m, __VA_ARGS__))

/* The low word of the value before, which is the precision under %.*s. */
#define GPUSONDE_KIND_AT_(index)                                                                   \
    (((uint64_t)gpusonde_high_ << 24 | gpusonde_low_) >> 3 * (index) & 7)
#define GPUSONDE_VALUE_BEFORE_(index)                                                              \
    gpusonde_end_[GPUSONDE_KIND_AT_(index + 1) == GPUSONDE_64_BITS_ ? -2 : -1]
#define GPUSONDE_PUT_(index, value) gpusonde_end_ = gpusonde_read_of_##index == 0 ?                \
    GPUSONDE_PICK_(gpusonde_put_, value)(gpusonde_end_, value) :                                   \
    gpusonde_copy_string_(gpusonde_end_, GPUSONDE_TEXT_(value),                                    \
        GPUSONDE_MOST_BYTES_(gpusonde_read_of_##index, GPUSONDE_VALUE_BEFORE_(index)));

/* A frame has a header before its values, and room for a time and a checksum after them. */
#define GPUSONDE_FRAME_WORDS_(values) (1 + (values) + 3)

#define GPUSONDE_TYPES_                                                                            \
    ".pushsection .gpusonde.types, \"\"\n.long " GPUSONDE_NUMBER_(0) ", " GPUSONDE_NUMBER_(1) ", " \
    GPUSONDE_NUMBER_(2) ", " GPUSONDE_NUMBER_(3) "\n.popsection"

#define GPUSONDE_SITE_(is_on, send, log, line, ...)                                                \
    GPUSONDE_DESCRIBE_(is_on, send, log, line, GPUSONDE_FIRST_(__VA_ARGS__, ~), __VA_ARGS__)
#define GPUSONDE_DESCRIBE_(is_on, send, log, line, format, ...) do {                               \
    GPUSONDE_REQUIRE_(sizeof("" format) <= 256, "a format is a literal of at most 255 bytes");     \
    enum {                                                                                         \
        gpusonde_length_ = sizeof(format) - 1,                                                     \
        gpusonde_values_ = GPUSONDE_TOTAL_(GPUSONDE_ADD_VALUE_, __VA_ARGS__)                       \
    };                                                                                             \
    GPUSONDE_SCAN_(format, __VA_ARGS__);                                                           \
    enum {                                                                                         \
        gpusonde_strings_ = GPUSONDE_TOTAL_(GPUSONDE_ADD_STRING_, __VA_ARGS__),                    \
        gpusonde_low_ = GPUSONDE_TOTAL_(GPUSONDE_ADD_KIND_, __VA_ARGS__) & 0xffffff,               \
        gpusonde_high_ = GPUSONDE_TOTAL_(GPUSONDE_ADD_KIND_, __VA_ARGS__) >> 24                    \
    };                                                                                             \
    if (0)                                                                                         \
        gpusonde_check_format_(__VA_ARGS__);                                                       \
    if (is_on) {                                                                                   \
        uint32_t gpusonde_frame_[GPUSONDE_FRAME_WORDS_(gpusonde_strings_ * GPUSONDE_STRING_BYTES_  \
            / 4 + 2 * gpusonde_values_)];                                                          \
        uint32_t *gpusonde_end_ = gpusonde_frame_ + 1;                                             \
        const uint32_t *gpusonde_site_;                                                            \
        GPUSONDE_EACH_(GPUSONDE_PUT_, __VA_ARGS__)                                                 \
        __asm__(".pushsection .gpusonde.formats, \"\"\n.asciz \"" GPUSONDE_QUOTE_(line) "\", "     \
            GPUSONDE_SPELLING_(__FILE__) ", " GPUSONDE_SPELLING_(format) "\n.popsection");         \
        __asm__(GPUSONDE_TYPES_ : : "i"(line), "i"(log), "i"(gpusonde_high_), "i"(gpusonde_low_)); \
        GPUSONDE_ENTER_(gpusonde_site_, GPUSONDE_MIX_(0x9e3779b1u, (unsigned)(log),                \
            (unsigned)gpusonde_high_, (unsigned)gpusonde_low_,                                     \
            GPUSONDE_TEXT_HASH_(line, format)) & 0x7fffffff);                                      \
        send(gpusonde_site_, gpusonde_frame_, gpusonde_end_);                                      \
    }                                                                                              \
} while (0)
/* clang-format on */

__attribute__((format(printf, 1, 2))) static inline void gpusonde_check_format_(const char *format,
                                                                                ...) {
    (void)format;
}

#endif

/* Private to gpusonde.h: finds, at compile time, how much of each string printf would read.
 *
 * The format is not on the device, so the compiler runs a state machine over its bytes. For each
 * value, GPUSONDE_SCAN_ defines the constant gpusonde_read_of_INDEX. For a char * under a %s that
 * is the state before the s, which tells the precision. For any other value it is 0. */
#ifndef GPUSONDE_FORMAT_H
#define GPUSONDE_FORMAT_H

#include "gpusonde_values.h"

/* clang-format off */
/* The states inside a conversion. After its dot, the precision so far is added to the first. */
#define GPUSONDE_PRECISION_ 1
#define GPUSONDE_LARGE_PRECISION_ (GPUSONDE_PRECISION_ + GPUSONDE_STRING_BYTES_ + 1)
#define GPUSONDE_NO_PRECISION_ 200
#define GPUSONDE_STAR_PRECISION_ 201
/* The others. It stops at the NUL, and where it cannot follow, as at %2$s. */
#define GPUSONDE_IN_TEXT_ 202
#define GPUSONDE_STOPPED_ 203

/* Any letter ends a conversion, but for the flag I. A length such as the l of %ld may end it too,
 * since the rest takes no second value, and a %ls has no char *. */
#define GPUSONDE_IS_LAST_(byte) (byte >= 'A' && byte != 'I')
#define GPUSONDE_MIN_(a, b) (a < b ? a : b)
#define GPUSONDE_NEXT_STATE_(state, byte) (                                                        \
    state == GPUSONDE_STOPPED_ || byte == 0 ? GPUSONDE_STOPPED_ :                                  \
    state == GPUSONDE_IN_TEXT_ ? (byte == '%' ? GPUSONDE_NO_PRECISION_ : GPUSONDE_IN_TEXT_) :      \
    byte == '%' || GPUSONDE_IS_LAST_(byte) ? GPUSONDE_IN_TEXT_ :                                   \
    byte == '$' ? GPUSONDE_STOPPED_ :                                                              \
    byte == '.' ? GPUSONDE_PRECISION_ :                                                            \
    state >= GPUSONDE_NO_PRECISION_ ? state :                                                      \
    byte == '*' ? GPUSONDE_STAR_PRECISION_ :                                                       \
    byte < '0' || byte > '9' ? GPUSONDE_STOPPED_ :                                                 \
    GPUSONDE_MIN_(GPUSONDE_PRECISION_ + (state - GPUSONDE_PRECISION_) * 10 + byte - '0',           \
                  GPUSONDE_LARGE_PRECISION_))
#define GPUSONDE_TAKES_VALUE_(state, byte)                                                         \
    (state < GPUSONDE_IN_TEXT_ && (byte == '*' || (GPUSONDE_IS_LAST_(byte) && byte != 'm')))

/* The most bytes to read. A * has the value before the string, and a negative one is huge here. */
#define GPUSONDE_MOST_BYTES_(read, value_before) (                                                 \
    read == GPUSONDE_STAR_PRECISION_ ? (value_before) :                                            \
    read >= GPUSONDE_LARGE_PRECISION_ ? UINT32_MAX : (uint32_t)(read - GPUSONDE_PRECISION_))

#define GPUSONDE_AT_(t, i) t[i < gpusonde_length_ ? i : gpusonde_length_]
#define GPUSONDE_DEFINE_READ_(index, value) gpusonde_read_of_##index =                             \
    GPUSONDE_KIND_(value) == GPUSONDE_STRING_ ? GPUSONDE_READ_(index) : 0,
#define GPUSONDE_SCAN_(format, ...) GPUSONDE_PREPARE_(format, __VA_ARGS__);                        \
    enum { GPUSONDE_EACH_(GPUSONDE_DEFINE_READ_, __VA_ARGS__) gpusonde_never_empty_ }

/* A value's index counts from the last value and from 0. Its number counts from the first, as 1. */
#define GPUSONDE_NUMBER_OF_(index) (gpusonde_values_ - index)

#ifdef __cplusplus
extern "C++" constexpr int gpusonde_read_(const char *text, int state, int number) {
    return state == GPUSONDE_STOPPED_ ? 0 :
        number == 1 && GPUSONDE_TAKES_VALUE_(state, (unsigned char)*text) ? (*text == 's') * state :
        gpusonde_read_(text + 1, GPUSONDE_NEXT_STATE_(state, (unsigned char)*text),
                       number - GPUSONDE_TAKES_VALUE_(state, (unsigned char)*text));
}
/* A class, since a variable would put the format on the device at -O0. */
#define GPUSONDE_PREPARE_(format, ...)                                                             \
    struct gpusonde_format_ { static constexpr const char *text() { return format; } }
#define GPUSONDE_READ_(index)                                                                      \
    gpusonde_read_(gpusonde_format_::text(), GPUSONDE_IN_TEXT_, GPUSONDE_NUMBER_OF_(index))
#else

/* C has no loop that runs at compile time, so there the machine is unrolled into an enum. Each of
 * the format's 256 places has its byte, the state after it, and the count of values taken. */
#define GPUSONDE_STEP_(t, last, at) GPUSONDE_DEFINE_BYTE_(t, at),                                  \
    gpusonde_state_##at = GPUSONDE_NEXT_STATE_(gpusonde_state_##last, gpusonde_byte_##at),         \
    gpusonde_taken_##at = gpusonde_taken_##last +                                                  \
        GPUSONDE_TAKES_VALUE_(gpusonde_state_##last, gpusonde_byte_##at),
#define GPUSONDE_ADD_READ_(number, last, at) + (gpusonde_taken_##last < number &&                  \
    gpusonde_taken_##at == number && gpusonde_byte_##at == 's') * gpusonde_state_##last

/* Inside a typeof, the enum stays out of the debug info. Its results leave as sizes of arrays. */
#define GPUSONDE_RESULT_(index, value)                                                             \
    char gpusonde_##index[1 GPUSONDE_PLACES_(GPUSONDE_ADD_READ_, GPUSONDE_NUMBER_OF_(index))];
#define GPUSONDE_PREPARE_(format, ...) __extension__ typedef __typeof__(({                         \
    enum {                                                                                         \
        gpusonde_state_start = GPUSONDE_IN_TEXT_,                                                  \
        gpusonde_taken_start = 0,                                                                  \
        GPUSONDE_PLACES_(GPUSONDE_STEP_, format)                                                   \
    };                                                                                             \
    (struct { GPUSONDE_EACH_(GPUSONDE_RESULT_, __VA_ARGS__) } *)0;                                 \
})) gpusonde_results_ __attribute__((unused))
#define GPUSONDE_READ_(index) (int)sizeof((gpusonde_results_)0)->gpusonde_##index - 1

#ifdef __clang__
#define GPUSONDE_DEFINE_BYTE_(t, at) gpusonde_byte_##at = (unsigned char)GPUSONDE_AT_(t, 0x##at)
#else
/* In an enum, GCC takes no byte of a literal, but it does take strncmp of two. So the byte is found
 * bit by bit, in a binary search of ASCII. One above that comes out as 127. */
#define GPUSONDE_ASCII_ "\0\1\2\3\4\5\6\a\b\t\n\v\f\r\16\17\20\21\22\23\24\25\26\27\30\31\32\33\34\35\36\37 !\"#$%&'()*+,-./0123456789:;<=>?@ABCDEFGHIJKLMNOPQRSTUVWXYZ[\\]^_`abcdefghijklmnopqrstuvwxyz{|}~\177"
#define GPUSONDE_WITH_BIT_(t, at, known, bit) known + bit *                                        \
    (__builtin_strncmp(&GPUSONDE_AT_(t, 0x##at), &GPUSONDE_ASCII_[known + bit], 1) >= 0)
#define GPUSONDE_DEFINE_BYTE_(t, at)                                                               \
    gpusonde_bit6_##at = GPUSONDE_WITH_BIT_(t, at, 0, 64),                                         \
    gpusonde_bit5_##at = GPUSONDE_WITH_BIT_(t, at, gpusonde_bit6_##at, 32),                        \
    gpusonde_bit4_##at = GPUSONDE_WITH_BIT_(t, at, gpusonde_bit5_##at, 16),                        \
    gpusonde_bit3_##at = GPUSONDE_WITH_BIT_(t, at, gpusonde_bit4_##at, 8),                         \
    gpusonde_bit2_##at = GPUSONDE_WITH_BIT_(t, at, gpusonde_bit3_##at, 4),                         \
    gpusonde_bit1_##at = GPUSONDE_WITH_BIT_(t, at, gpusonde_bit2_##at, 2),                         \
    gpusonde_byte_##at = GPUSONDE_WITH_BIT_(t, at, gpusonde_bit1_##at, 1)
#endif

/* Applies m(x, place before, place) to each place, which is two hexadecimal digits. */
#define GPUSONDE_ROW_(m, x, last, r)                                                               \
    m(x, last, r##0) m(x, r##0, r##1) m(x, r##1, r##2) m(x, r##2, r##3)                            \
    m(x, r##3, r##4) m(x, r##4, r##5) m(x, r##5, r##6) m(x, r##6, r##7)                            \
    m(x, r##7, r##8) m(x, r##8, r##9) m(x, r##9, r##a) m(x, r##a, r##b)                            \
    m(x, r##b, r##c) m(x, r##c, r##d) m(x, r##d, r##e) m(x, r##e, r##f)
#define GPUSONDE_PLACES_(m, x)                                                                     \
    GPUSONDE_ROW_(m, x, start, 0) GPUSONDE_ROW_(m, x, 0f, 1) GPUSONDE_ROW_(m, x, 1f, 2)            \
    GPUSONDE_ROW_(m, x, 2f, 3) GPUSONDE_ROW_(m, x, 3f, 4) GPUSONDE_ROW_(m, x, 4f, 5)               \
    GPUSONDE_ROW_(m, x, 5f, 6) GPUSONDE_ROW_(m, x, 6f, 7) GPUSONDE_ROW_(m, x, 7f, 8)               \
    GPUSONDE_ROW_(m, x, 8f, 9) GPUSONDE_ROW_(m, x, 9f, a) GPUSONDE_ROW_(m, x, af, b)               \
    GPUSONDE_ROW_(m, x, bf, c) GPUSONDE_ROW_(m, x, cf, d) GPUSONDE_ROW_(m, x, df, e)               \
    GPUSONDE_ROW_(m, x, ef, f)
#endif
/* clang-format on */

#endif

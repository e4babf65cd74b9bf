/* Private to gpusonde.h: puts each argument of a print into a frame, by its type. */
#ifndef GPUSONDE_VALUES_H
#define GPUSONDE_VALUES_H

#include <stddef.h>
#include <stdint.h>

#define GPUSONDE_STRING_BYTES_ 128

enum gpusonde_kind_ {
    GPUSONDE_32_BITS_ = 1,
    GPUSONDE_64_BITS_,
    GPUSONDE_FLOAT_,
    GPUSONDE_DOUBLE_,
    GPUSONDE_POINTER_,
    GPUSONDE_STRING_
};

#ifdef __cplusplus
extern "C"
#endif
    uint32_t *gpusonde_copy_string_(uint32_t *at, const char *text, uint32_t most);

static inline uint32_t *gpusonde_bits_(uint32_t *at, uint64_t bits, size_t size) {
    *at++ = (uint32_t)bits;
    if (size > 4)
        *at++ = (uint32_t)(bits >> 32);
    return at;
}

/* C++ picks a function by overloading, and C by _Generic. The ?: promotes as printf's ... would,
 * but leaves a float a float, which spares a core with no FPU the conversion.
 * GPUSONDE_TEXT_ gives a char * as it is, and compiles for any other value too. */
/* clang-format off */
#ifdef __cplusplus
extern "C++" { /* The header may be included inside an extern "C". */
#define GPUSONDE_NAME_(family, type) family
#define GPUSONDE_PICK_(family, value) family
#define GPUSONDE_TEXT_(value) gpusonde_text_(value)
static inline const char *gpusonde_text_(const char *text) { return text; }
static inline const char *gpusonde_text_(...) { return nullptr; }
#else
#define GPUSONDE_NAME_(family, type) family##type
#define GPUSONDE_PICK_(family, value) __extension__ _Generic(1 ? (value) : (value),                \
    int: family##int, unsigned: family##uint, long: family##long, unsigned long: family##ulong,    \
    long long: family##llong, unsigned long long: family##ullong,                                  \
    float: family##float, double: family##double, long double: family##ldouble,                    \
    char *: family##string, const char *: family##string,                                          \
    default: __builtin_choose_expr(GPUSONDE_IS_INTEGER_(value), family##ullong, family##pointer))
#define GPUSONDE_TEXT_(value) __extension__ _Generic(1 ? (value) : (value),                        \
    char *: (value), const char *: (value), default: (const char *)0)
/* To GCC, a bit-field of more than 32 bits has a type of its own. */
#define GPUSONDE_IS_INTEGER_(value) (__builtin_classify_type(1 ? (value) : (value)) == 1)
#endif

/* The kind is the size of what a function that is never called would point to. */
#define GPUSONDE_TYPE_(name, type, kind)                                                           \
    char (*GPUSONDE_NAME_(gpusonde_kind_of_, name)(type))[kind];                                   \
    static inline uint32_t *GPUSONDE_NAME_(gpusonde_put_, name)(uint32_t *at, type value)
#define GPUSONDE_INTEGER_(name, type)                                                              \
    GPUSONDE_TYPE_(name, type, sizeof(type) > 4 ? GPUSONDE_64_BITS_ : GPUSONDE_32_BITS_) {         \
        return gpusonde_bits_(at, (uint64_t)value, sizeof value);                                  \
    }
#define GPUSONDE_REAL_(name, type, sent, word, kind)                                               \
    GPUSONDE_TYPE_(name, type, kind) {                                                             \
        union { sent real; word bits; } both = {(sent)value};                                      \
        return gpusonde_bits_(at, both.bits, sizeof both);                                         \
    }

GPUSONDE_INTEGER_(int, int)
GPUSONDE_INTEGER_(uint, unsigned)
GPUSONDE_INTEGER_(long, long)
GPUSONDE_INTEGER_(ulong, unsigned long)
GPUSONDE_INTEGER_(llong, long long)
GPUSONDE_INTEGER_(ullong, unsigned long long)
GPUSONDE_REAL_(float, float, float, uint32_t, GPUSONDE_FLOAT_)
GPUSONDE_REAL_(double, double, double, uint64_t, GPUSONDE_DOUBLE_)
GPUSONDE_REAL_(ldouble, long double, double, uint64_t, GPUSONDE_DOUBLE_)
GPUSONDE_TYPE_(pointer, const volatile void *, GPUSONDE_POINTER_) {
    return gpusonde_bits_(at, (uintptr_t)value, sizeof value);
}
GPUSONDE_TYPE_(string, const char *, GPUSONDE_STRING_) {
    return gpusonde_bits_(at, (uintptr_t)value, sizeof value);
}
#ifdef __cplusplus
GPUSONDE_TYPE_(null, decltype(nullptr), GPUSONDE_POINTER_) {
    return gpusonde_bits_(at, 0, sizeof value);
}
}
#endif

#define GPUSONDE_KIND_(value) sizeof *GPUSONDE_PICK_(gpusonde_kind_of_, value)(value)

/* Applies m(index, value) to each argument after the format. */
#define GPUSONDE_EACH_(m, ...) GPUSONDE_18TH_(__VA_ARGS__, GPUSONDE_16_, GPUSONDE_15_,             \
    GPUSONDE_14_, GPUSONDE_13_, GPUSONDE_12_, GPUSONDE_11_, GPUSONDE_10_, GPUSONDE_9_,             \
    GPUSONDE_8_, GPUSONDE_7_, GPUSONDE_6_, GPUSONDE_5_, GPUSONDE_4_, GPUSONDE_3_, GPUSONDE_2_,     \
    GPUSONDE_1_, GPUSONDE_0_, ~)(m, __VA_ARGS__)
#define GPUSONDE_18TH_(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, ...) r
#define GPUSONDE_0_(m, skipped)
#define GPUSONDE_1_(m, skipped, value) m(0, value)
#define GPUSONDE_2_(m, skipped, value, ...) m(1, value) GPUSONDE_1_(m, ~, __VA_ARGS__)
#define GPUSONDE_3_(m, skipped, value, ...) m(2, value) GPUSONDE_2_(m, ~, __VA_ARGS__)
#define GPUSONDE_4_(m, skipped, value, ...) m(3, value) GPUSONDE_3_(m, ~, __VA_ARGS__)
#define GPUSONDE_5_(m, skipped, value, ...) m(4, value) GPUSONDE_4_(m, ~, __VA_ARGS__)
#define GPUSONDE_6_(m, skipped, value, ...) m(5, value) GPUSONDE_5_(m, ~, __VA_ARGS__)
#define GPUSONDE_7_(m, skipped, value, ...) m(6, value) GPUSONDE_6_(m, ~, __VA_ARGS__)
#define GPUSONDE_8_(m, skipped, value, ...) m(7, value) GPUSONDE_7_(m, ~, __VA_ARGS__)
#define GPUSONDE_9_(m, skipped, value, ...) m(8, value) GPUSONDE_8_(m, ~, __VA_ARGS__)
#define GPUSONDE_10_(m, skipped, value, ...) m(9, value) GPUSONDE_9_(m, ~, __VA_ARGS__)
#define GPUSONDE_11_(m, skipped, value, ...) m(10, value) GPUSONDE_10_(m, ~, __VA_ARGS__)
#define GPUSONDE_12_(m, skipped, value, ...) m(11, value) GPUSONDE_11_(m, ~, __VA_ARGS__)
#define GPUSONDE_13_(m, skipped, value, ...) m(12, value) GPUSONDE_12_(m, ~, __VA_ARGS__)
#define GPUSONDE_14_(m, skipped, value, ...) m(13, value) GPUSONDE_13_(m, ~, __VA_ARGS__)
#define GPUSONDE_15_(m, skipped, value, ...) m(14, value) GPUSONDE_14_(m, ~, __VA_ARGS__)
#define GPUSONDE_16_(m, skipped, value, ...) m(15, value) GPUSONDE_15_(m, ~, __VA_ARGS__)
/* clang-format on */

#endif

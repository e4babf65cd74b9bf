/* Built for the host, with printf, this prints what the firmware must. It is C and C++. */
#include <stddef.h>
#include <stdint.h>

#if __STDC_HOSTED__
#include <stdio.h>
#define PRINT(...) (printf(__VA_ARGS__), puts(""))
#else
#ifdef __cplusplus
extern "C" {
#include <gpusonde.h>
}
#endif
#include <gpusonde.h>
#define PRINT GPUSONDE_PRINTF
#endif

#define UNIT "ms"

enum colour { RED, GREEN };
static struct {
    unsigned flag : 3;
    int offset : 5;
} bits = {5, -7};
static volatile int counter;
static char name[] = "conv_0";
static const char unended[4] = {'a', 'b', 'c', 'd'};

static int next(void) {
    counter = counter + 1;
    return counter;
}

#ifdef __cplusplus
extern "C"
#endif
    int main(void) {
    signed char small = -123;
    PRINT("plain");
    PRINT("%d %i %u %x %X %o %c 100%%", -5, -2147483647 - 1, 4000000000u, 0xbeefu, 0xbeefu, 8u,
          'z');
    PRINT("%lld %llu %#llx", (long long)INT64_MIN, (unsigned long long)UINT64_MAX, 1ull << 40);
    PRINT("%ld %lu %zu %td %ul", -7l, 7ul, (size_t)8, (ptrdiff_t)-9, 10u);
    PRINT("%d %x %hhx %hhd %hd %hu", small, (unsigned)small, small, 200, 70000, 65537);
    PRINT("[%5d] [%-5d] [%05d] [%+d] [% d] [%.3d]", 42, 42, 42, 42, 42, 42);
    PRINT("%f %.2f %e %g %10.3g %a", 1.5f, -2.675, 1e-7f, 1e100, 0.1f, 0.75);
    PRINT("%f %lf %f", __builtin_inff(), 0.1, -0.0);
    PRINT("%p %p", (void *)0x1234, (void *)0x80000000u);
    PRINT("%s [%8s] [%-8s] [%.4s] [%s] %d", name, name, "up", name, "", 3);
    PRINT("[%.*s] [%.2s] %s", 3, unended, unended, "naïve ✓");
    PRINT("[%*d] [%-*d] [%.*f] [%*s] [%*d]", 5, 1, 4, 2, 2, 3.14159, 7, name, -3, 4);
    PRINT("%d %u %d %d", (int)GREEN, bits.flag, bits.offset, counter == 0);
    PRINT("%s 100%%pass", name);
    PRINT("once: %d", next());
    PRINT("once: %d " UNIT "\t\"{a|b}\" $0 ; # @ \\ \' \? \x41\101 \u00e9 é", next());
    PRINT("%d %d %d %d %d %d %d %d %d %d %d %d %d %d %g %s", 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12,
          13, 14, 15.0f, "16");
    for (int index = 0; index < 20; index++)
        PRINT("%s %*d", name + index % 7, index % 3 + 1, index - 10);
    return 0;
}

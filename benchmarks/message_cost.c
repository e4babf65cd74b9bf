/* Counts the instructions of one message, as a frame and as text, through the same UART port. */
#include <gpusonde.h>
#include <stdarg.h>

#define MESSAGES 1000

/* As small and quick as an snprintf gets: %d and %u, with no flags or widths. */
__attribute__((noinline)) static size_t small_snprintf(char *text, size_t size, const char *format,
                                                       ...) {
    char *at = text, *last = text + size - 1, digits[11];
    va_list values;
    va_start(values, format);
    for (; *format && at < last; format++) {
        if (*format != '%') {
            *at++ = *format;
            continue;
        }
        unsigned value = va_arg(values, unsigned), count = 0;
        int is_negative = *++format == 'd' && (int)value < 0;
        value = is_negative ? -value : value;
        do
            digits[count++] = (char)('0' + value % 10);
        while (value /= 10);
        if (is_negative)
            digits[count++] = '-';
        while (count && at < last)
            *at++ = digits[--count];
    }
    va_end(values);
    *at = 0;
    return (size_t)(at - text);
}

static unsigned instructions(void) {
    unsigned count;
    __asm__ volatile("csrr %0, minstret" : "=r"(count) : : "memory");
    return count;
}

/* The compiler's command line gives FORMAT, and FIRST and SECOND in terms of `step`. */
int main(void) {
    char text[80];
    unsigned start = instructions();
    for (unsigned step = 0; step < MESSAGES; step++)
        GPUSONDE_PRINTF(FORMAT, FIRST, SECOND);
    unsigned middle = instructions();
    for (unsigned step = 0; step < MESSAGES; step++)
        gpusonde_port_write(text, small_snprintf(text, sizeof text, FORMAT "\n", FIRST, SECOND));
    unsigned end = instructions();
    GPUSONDE_PRINTF("%u %u", middle - start, end - middle);
    return 0;
}

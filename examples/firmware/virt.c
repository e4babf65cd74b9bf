/* Start-up and a gpusonde port for QEMU's virt machine, rv32 or rv64. */
#include <gpusonde.h>

#define UART_DATA (*(volatile uint8_t *)0x10000000)
#define UART_STATUS (*(volatile uint8_t *)0x10000005)
#define UART_HAS_ROOM 0x20
#define TIMER ((volatile uint32_t *)0x0200bff8)
#define NANOSECONDS_PER_TICK 100
#define POWER (*(volatile uint32_t *)0x100000)
#define POWER_OFF 0x5555
#define INTERRUPTS_ON 8

int main(void);
void run_main(void);

__asm__(".pushsection .text.start, \"ax\"\n"
        ".globl _start\n"
        "_start: lla sp, stack_top\n"
        "j run_main\n"
        ".popsection");

__attribute__((used)) void run_main(void) {
    gpusonde_exit(main());
    POWER = POWER_OFF;
    for (;;) {
    }
}

void gpusonde_port_write(const void *bytes, size_t count) {
    for (const uint8_t *byte = bytes, *end = byte + count; byte != end; byte++) {
        while (!(UART_STATUS & UART_HAS_ROOM)) {
        }
        UART_DATA = *byte;
    }
}

uint64_t gpusonde_port_nanoseconds(void) {
    uint32_t high, low;
    do {
        high = TIMER[1];
        low = TIMER[0];
    } while (high != TIMER[1]);
    return ((uint64_t)high << 32 | low) * NANOSECONDS_PER_TICK;
}

uintptr_t gpusonde_port_enter(void) {
    uintptr_t status;
    __asm__ volatile("csrrci %0, mstatus, %1" : "=r"(status) : "i"(INTERRUPTS_ON) : "memory");
    return status & INTERRUPTS_ON;
}

void gpusonde_port_leave(uintptr_t state) {
    __asm__ volatile("csrs mstatus, %0" : : "r"(state) : "memory");
}

/* QEMU's virt machine. Its loader clears .bss. Nothing here is for gpusonde. */
ENTRY(_start)
MEMORY {
    CODE (rx) : ORIGIN = 0x80000000, LENGTH = 1M
    DATA (rw) : ORIGIN = 0x80100000, LENGTH = 7M
}
SECTIONS {
    .text : { KEEP(*(.text.start)) *(.text .text.*) } > CODE
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) } > CODE
    .data : { *(.data .data.* .sdata .sdata.*) } > DATA
    .bss : { *(.bss .bss.* .sbss .sbss.*) } > DATA
    stack_top = ORIGIN(DATA) + LENGTH(DATA);
}

MEMORY {
    CODE (rx) : ORIGIN = 0x00000000, LENGTH = 256K
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 64K
}

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > CODE
    .data : { *(.data*) } > RAM
    .bss : { bss_start = .; *(.bss*) . = ALIGN(4); bss_end = .; } > RAM
}

stack_top = ORIGIN(RAM) + LENGTH(RAM);
ASSERT(SIZEOF(.data) == 0, "the start-up code does not copy initialised variables")

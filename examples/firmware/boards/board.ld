/* All sections are in RAM, from the address that the build defines as `origin`. */
ENTRY(reset)
SECTIONS
{
    . = origin;
    .text : { KEEP(*(.vectors)) *(.literal .text .literal.* .text.*) }
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
    /* QEMU checks each write to a page that contains code, which is slow. */
    .data : ALIGN(4096) { *(.data .data.*) __global_pointer$ = . + 0x800; *(.sdata .sdata.*) }
    .bss : { *(.sbss .sbss.* .bss .bss.* COMMON) . = ALIGN(16) + 0x8000; stack_top = .; . += 16; }
    /DISCARD/ : { *(.ARM.exidx*) }
}

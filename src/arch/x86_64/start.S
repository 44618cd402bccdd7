#include "arch/asm.h"

WEFT_FUNCTION(weft_arch_start)
    endbr64
    testl %edx, %edx
    jz 1f
    ldmxcsr .Ldefault_mxcsr(%rip)
    fldcw .Ldefault_x87(%rip)
1:  movq %rbp, %rdi
    xorl %ebp, %ebp                 /* ends the chain of frame pointers */
    jmp *8(%rsp)
WEFT_END(weft_arch_start)

/* The outermost frame of every context. Unwinders look up the byte before a return address. */
WEFT_FUNCTION(weft_context_root)
    WEFT_STOP_EXCEPTIONS
    .cfi_undefined rip
    nop
WEFT_LABEL(weft_arch_trap)
    call weft_context_returned
    ud2
WEFT_END(weft_context_root)

/* An empty function, in assembly so that LTO cannot remove the call: see weft_arch_after_switch.
 * A function with optimization disabled by an attribute also calls the probes, and ignores the result. */
    .text
.irp name, weft_detail_call_barrier, weft_detail_probe_amx, weft_detail_probe_apx, weft_detail_probe_avx512
    .globl \name
    .type \name, @function
\name:
.endr
    .cfi_startproc
    endbr64
    ret
WEFT_END(weft_detail_call_barrier)

    .section .rodata
    .balign 4
.Ldefault_mxcsr: .long 0x1f80
.Ldefault_x87: .short 0x37f

WEFT_X86_64_NOTES

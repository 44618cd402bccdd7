#include "arch/asm.h"

WEFT_FUNCTION(weft_arch_start)
    .cfi_undefined x30
    hint #36                        /* bti j */
    cbz w2, 1f
    mrs x16, fpcr
    cbz x16, 1f
    msr fpcr, xzr
1:  mov x0, x29
    mov x29, #0                     /* ends the chain of frame pointers */
    /* Frames would save these, and a stale thread-local address among them prevents migration. */
    .irp number, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28
    mov x\number, #0
    .endr
    ldr x16, [sp]
    adr x30, .Ltrap
    br x16                          /* through x16, which a function's landing pad accepts */
WEFT_END(weft_arch_start)

/* The outermost frame of every context. Unwinders look up the byte before a return address. */
WEFT_FUNCTION(weft_context_root)
    WEFT_STOP_EXCEPTIONS
    .cfi_undefined x30
    nop
WEFT_LABEL(weft_arch_trap)
.Ltrap:
    bl weft_context_returned
    brk #0
WEFT_END(weft_context_root)

WEFT_AARCH64_NOTES

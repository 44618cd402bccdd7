#include "arch/asm.h"
#include "arch/riscv/words.h"

WEFT_FUNCTION(weft_arch_start)
    .cfi_undefined ra
#ifdef __riscv_flen
    beqz a2, 1f
    fsrm zero
#endif
1:  mv a0, s0
    li s0, 0                        /* ends the chain of frame pointers */
#ifdef __linux__
    /* Frames would save these, and a stale thread-local address among them prevents migration. */
    .irp number, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
    li s\number, 0
    .endr
#endif
    LOAD a5, 0(sp)
    lla ra, weft_arch_trap
    jr a5
WEFT_END(weft_arch_start)

/* The outermost frame of every context. Unwinders look up the byte before a return address. */
WEFT_FUNCTION(weft_context_root)
    WEFT_STOP_EXCEPTIONS
    .cfi_undefined ra
    nop
WEFT_LABEL(weft_arch_trap)
    call weft_context_returned
    unimp
WEFT_END(weft_context_root)

WEFT_STACK_NOTE

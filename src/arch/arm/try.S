#include "arch/arm/frames.h"

WEFT_THUMB

/* r3 is saved only to keep sp aligned. */
WEFT_FUNCTION(weft_arch_try)
    UNWIND(.fnstart)
    WEFT_STOP_EXCEPTIONS
    push {r3-r11, lr}
    .cfi_def_cfa_offset 40
    .cfi_offset lr, -4
    .irp n, 4, 5, 6, 7, 8, 9, 10, 11
    .cfi_offset r\n, 4 * \n - 52
    .endr
#ifdef __ARM_FP
    vpush {d8-d15}
    .cfi_adjust_cfa_offset 64
#endif
    str sp, [r2]
    mov r3, r0
    mov r0, r1
    blx r3
.Lreturn:
#ifdef __ARM_FP
    vpop {d8-d15}
    .cfi_adjust_cfa_offset -64
#endif
    pop {r3-r11, pc}
    UNWIND(.fnend)

    .type weft_arch_unwind, %function
WEFT_LABEL(weft_arch_unwind)
    mov sp, r0
    b .Lreturn
WEFT_END(weft_arch_try)

WEFT_STACK_NOTE

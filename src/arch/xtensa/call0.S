#include "arch/asm.h"

#ifndef __XTENSA_WINDOWED_ABI__

WEFT_FUNCTION(weft_arch_start)
    mov a2, a15
    movi a15, 0                     /* ends the chain of frame pointers */
    l32i a4, a1, 0
    callx0 a4
    call0 weft_context_returned
WEFT_END(weft_arch_start)

.macro each_saved move
    \move a0, a1, 0
    \move a12, a1, 4
    \move a13, a1, 8
    \move a14, a1, 12
    \move a15, a1, 16
.endm

WEFT_FUNCTION(weft_arch_try)        /* fn, arg, frame */
    addi a1, a1, -32
    each_saved s32i
    s32i a1, a4, 0
    mov a4, a2
    mov a2, a3
    callx0 a4
.Lreturn:
    each_saved l32i
    addi a1, a1, 32
    ret

    .balign 4
WEFT_LABEL(weft_arch_unwind)
    mov a1, a2
    j .Lreturn
WEFT_END(weft_arch_try)

#endif

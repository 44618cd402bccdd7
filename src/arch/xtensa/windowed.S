/* The windowed ABI. A context is the stack pointer and return address of a call to one of the
 * routines here. Resuming it is a `retw` from that frame, which loads its caller from that stack.
 *
 * Every other window is spilled before sp moves. From then until the `retw`, only the current one
 * is live, and the frames of these routines have one layout, so an interrupt finds a consistent stack
 * at each instruction. */
#include "arch/asm.h"

#ifdef __XTENSA_WINDOWED_ABI__

#define FRAME 32 /* no locals: just the save areas that call8 needs */

/* Eight nested calls rotate through a file of 64 registers, and so spill every caller's window. Unlike
 * `rotw`, that needs no privilege and also works for a file of 32. */
.macro spill_windows
    movi a10, 7
    call8 weft_arch_rotate_windows
.endm

WEFT_FUNCTION(weft_arch_rotate_windows)
    entry a1, FRAME
    addi a10, a2, -1
    beqz a10, 1f
    call8 weft_arch_rotate_windows
1:  retw
WEFT_END(weft_arch_rotate_windows)

WEFT_FUNCTION(weft_arch_switch)     /* from, to */
    entry a1, FRAME
    s32i a1, a2, 0
    s32i a0, a2, 8
    spill_windows
    mov a2, a3
    l32i a1, a2, 0
    l32i a0, a2, 8
    retw
WEFT_END(weft_arch_switch)

/* Windows that were left live would later be spilled to a stack that may have been reused. */
WEFT_FUNCTION(weft_arch_jump)       /* to */
    entry a1, FRAME
    spill_windows
    l32i a1, a2, 0
    l32i a0, a2, 8
    retw
WEFT_END(weft_arch_jump)

WEFT_FUNCTION(weft_arch_start)      /* reached by `retw`, with the entry in a2 and its argument in a3 */
    mov a6, a3
    callx4 a2
    call4 weft_context_returned
WEFT_END(weft_arch_start)

/* The 16 bytes of locals are a context, which a throw jumps to. */
WEFT_FUNCTION(weft_arch_try)        /* fn, arg, frame */
    entry a1, FRAME + 16
    s32i a1, a1, 0
    s32i a0, a1, 8
    s32i a1, a4, 0
    mov a10, a3
    callx8 a2
    mov a2, a10
    retw
WEFT_END(weft_arch_try)

    .globl weft_arch_unwind
    .hidden weft_arch_unwind
    .set weft_arch_unwind, weft_arch_jump

#endif

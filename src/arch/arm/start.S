#include "arch/arm/frames.h"

WEFT_THUMB

WEFT_FUNCTION(weft_arch_start)
    .cfi_undefined lr
    movs r7, #0                     /* these two end the chain of frame pointers */
    mov r11, r7
#ifdef __linux__
    /* Frames would save these, and a stale thread-local address among them prevents migration. */
    .irp number, 4, 5, 6, 8, 9, 10
    mov r\number, r7
    .endr
#endif
#ifdef __ARM_FP
    cbz r2, 1f
    vmrs r3, fpscr
    and r3, r3, #0x70000            /* LTPSIZE: on Armv8.1-M, a counted loop faults unless it is 4 */
    vmsr fpscr, r3
1:
#endif
#if __ARM_ARCH >= 8 && __ARM_ARCH_PROFILE == 'M'
    ldr r3, [sp, #4]
    mrs r2, control
    tst r2, #2
    ite ne
    msrne psplim, r3
    msreq msplim, r3
#endif
    ldr r0, [r1, #4]
    ldr r3, [sp]
    b weft_context_root
WEFT_END(weft_arch_start)

/* The outermost frame of every context. */
WEFT_FUNCTION(weft_context_root)
    UNWIND(.fnstart)
    WEFT_STOP_EXCEPTIONS
    .cfi_undefined lr
    blx r3
    bl weft_context_returned
    udf #0
    UNWIND(.fnend)
WEFT_END(weft_context_root)

#ifdef __linux__
/* On Arm a backtrace also calls personality routines, with state 8 (_US_FORCE_UNWIND), and must
 * stop without aborting. */
WEFT_FUNCTION(weft_arch_personality)
    cmp r0, #8
    it ne
    bne weft_exception_escaped
    movs r0, #9                     /* _URC_FAILURE, which is how every Arm backtrace ends */
    bx lr
WEFT_END(weft_arch_personality)
#endif

WEFT_STACK_NOTE

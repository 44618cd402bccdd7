/* Reset, and the exceptions: window overflow and underflow, alloca, and the timer. An interrupt's
 * frame goes on the stack that it interrupts, as it does under ESP-IDF. */

#ifdef __XTENSA_WINDOWED_ABI__
#define PS_RUNNING 0x40020 /* PS: user vector, and window exceptions on */
#define CALL call4
#define ARGUMENT a6
#else
#define PS_RUNNING 0x20
#define CALL call0
#define ARGUMENT a2
#endif

/* The size of the register file: 64 on the ESP32 and ESP32-S3. The reset code checks it. */
#ifndef BOARD_REGISTER_COUNT
#define BOARD_REGISTER_COUNT 64
#endif
#define WINDOW_COUNT (BOARD_REGISTER_COUNT / 4)

#define ALLOCA_CAUSE 5
#define INTERRUPT_CAUSE 4
#define TIMER_INTERRUPT 0x40

/* Sixteen registers, PS, PC and SAR, and then a gap for the interrupted frame's save area. */
#define FRAME_SIZE 112

/* Moves registers `first` to `last` to or from the words that end at `base` + `end`. */
.macro move_registers op, base, first, last, end
.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
.if \n >= \first && \n <= \last
    \op a\n, \base, \end - 4 * (\last + 1 - \n)
.endif
.endr
.endm

/* A frame of `size` registers keeps four under its callee's sp, and the rest under its caller's. */
.macro window_vectors size, callee_sp, last
    .org (\size / 4 - 1) * 0x80
    move_registers s32e, \callee_sp, 0, 3, 0
.if \size > 4
    l32e a0, a1, -12
    move_registers s32e, a0, 4, \last, -16
.endif
    rfwo

    .org (\size / 4 - 1) * 0x80 + 0x40
underflow\size:
    move_registers l32e, \callee_sp, 0, 3, 0
.if \size > 4
    l32e a\last, a1, -12
    move_registers l32e, a\last, 4, \last, -16
.endif
    rfwu
.endm

    .section .vectors, "ax"
vectors:
    window_vectors 4, a5, 3
    window_vectors 8, a9, 7
    window_vectors 12, a13, 11

    .org 0x340 /* the user exception */
    wsr.excsave1 a0
    j on_exception

    .org 0x3c0 /* a double exception */
    j on_fault

    .org 0x400 /* the entry point given to QEMU */
    j reset

    .text
    .literal_position
    .balign 4
on_exception:
    rsr.exccause a0
    beqi a0, INTERRUPT_CAUSE, on_interrupt
    bnei a0, ALLOCA_CAUSE, on_fault

/* `movsp` needs its caller's registers loaded. So this goes back to the caller's window, as a `retw`
 * would have, and lets the underflow handler return to the same instruction. */
    rsr.windowbase a0
    rotw -1
    slli a2, a4, 8
    rsr.ps a3
    movi a4, ~0xf00
    and a3, a3, a4
    or a3, a3, a2
    wsr.ps a3 /* OWB, which `rfwu` comes back to */
    rsr.excsave1 a4
    rsync
    extui a3, a4, 30, 2 /* the size of the call */
    beqi a3, 2, 2f
    beqi a3, 3, 3f
    j underflow4
2:  rotw -1
    j underflow8
3:  rotw -2
    j underflow12

on_fault:
    movi a0, PS_RUNNING | 1
    wsr.ps a0
    rsync
    rsr.exccause ARGUMENT
    CALL board_on_fault

.macro for_each_register op
.irp n, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    \op a\n, a1, 4 * \n
.endr
.endm

on_interrupt:
    addi a1, a1, -FRAME_SIZE
    for_each_register s32i
    rsr.excsave1 a2
    s32i a2, a1, 0
    rsr.ps a2
    s32i a2, a1, 64
    rsr.epc1 a2
    s32i a2, a1, 68
    rsr.sar a2
    s32i a2, a1, 72
    addi a1, a1, FRAME_SIZE
    movi a2, PS_RUNNING | 1
    wsr.ps a2
    rsync
#ifdef __XTENSA_WINDOWED_ABI__
    /* The callers are spilled before sp moves, by accessing each of the other windows. */
.rept WINDOW_COUNT - 1
    and a4, a4, a4
    rotw 1
.endr
    rotw 1
#endif
    addi a1, a1, -FRAME_SIZE
    CALL board_on_alarm
    l32i a2, a1, 64
    wsr.ps a2
    l32i a2, a1, 68
    wsr.epc1 a2
    l32i a2, a1, 72
    wsr.sar a2
    rsync
    for_each_register l32i
    l32i a0, a1, 0
    addi a1, a1, FRAME_SIZE
    rfe

    .balign 4
    .globl reset
reset:
    movi a0, 1
    wsr.windowstart a0
    movi a0, 0
    wsr.windowbase a0
    rsync
    movi a1, stack_top
#ifdef __XTENSA_WINDOWED_ABI__
    rotw -1 /* wraps to the last window, whose a4 is this one's a0 */
    rsr.windowbase a4
    rotw 1
    addi a0, a0, 1
    beqi a0, WINDOW_COUNT, 1f
    j on_fault
1:
#endif
    movi a0, vectors
    wsr.vecbase a0
    movi a0, TIMER_INTERRUPT
    wsr.intenable a0
    movi a0, PS_RUNNING
    wsr.ps a0
    rsync
    movi a0, 0
    CALL board_start

/* See common.s. The function to call is in t4 for the call thunk, and in t1 for weft.split: LLVM
 * passes arguments to a file's local functions in every temporary but t0 and t1. */

/* Arguments, results and the static chain. */
.macro weft.move_registers word, float
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    \word a\n, \n * 8(sp)
    \float fa\n, 64 + \n * 8(sp)
    .endr
    .irp n, 2, 3, 4, 5, 6
    \word t\n, 112 + \n * 8(sp)
    .endr
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
    \float ft\n, 176 + \n * 8(sp)
    .endr
.endm

.macro weft.load_thread_word symbol
    la.tls.ie t0, \symbol
    add t0, t0, tp
    ld t0, 0(t0)
.endm

.macro weft.enter_scratch_stack
    weft.load_thread_word weft_detail_segment_cache
    addi sp, t0, -272
    weft.move_registers sd, fsd
    mv a0, t0
.endm

.macro weft.call_library symbol
8618:
    auipc t1, %got_pcrel_hi(\symbol)
    ld t1, %pcrel_lo(8618b)(t1)
    jalr t1
.endm

.macro weft.leave_frame
    mv sp, s0
    .cfi_def_cfa sp, 0
    ld ra, -8(sp)
    ld s0, -16(sp)
    .cfi_restore ra
    .cfi_restore s0
.endm

/* A function may be two bytes long, and aligned to no more. */
weft.call_thunk:
    .cfi_startproc
    lhu t5, 0(t4)
    li t6, 0x6037
    bne t5, t6, 1f
    lhu t5, 2(t4)
    li t6, 0x6574
    beq t5, t6, 2f
1:  weft.load_thread_word weft_detail_stack_limit
    li t5, .Lweft_non_split_stack_size
    add t0, t0, t5
    bltu sp, t0, 3f
2:  jr t4
3:  mv t1, t4
    j weft.split
    .cfi_endproc
    .size weft.call_thunk, . - weft.call_thunk

    weft.begin_split
    sd ra, -8(sp)
    sd s0, -16(sp)
    sd t1, -32(sp)
    mv s0, sp
    .cfi_def_cfa s0, 0
    .cfi_offset ra, -8
    .cfi_offset s0, -16
    weft.enter_scratch_stack
    mv a1, t1
    mv a2, s0
    mv a3, ra
    weft.call_library weft_split_stack_push
    sd a1, -24(s0)
    mv t0, a0
    mv ra, a1
    weft.move_registers ld, fld
    ld t1, -32(s0)
    beqz ra, 1f
    mv sp, t0
    jalr t1

    weft.enter_scratch_stack
    ld a1, -24(s0)
    weft.call_library weft_split_stack_pop
    weft.move_registers ld, fld
    .cfi_remember_state
    weft.leave_frame
    ret

    .cfi_restore_state
1:  weft.leave_frame
    jr t1
    .cfi_endproc

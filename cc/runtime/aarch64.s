/* See common.s. The function to call is in x9. */
    .arch_extension fp

/* Arguments, results and the static chain. */
.macro weft.move_registers pair
    \pair x0, x1, [sp, 0]
    \pair x2, x3, [sp, 16]
    \pair x4, x5, [sp, 32]
    \pair x6, x7, [sp, 48]
    \pair x8, x9, [sp, 64]
    \pair x15, x18, [sp, 80]
    \pair q0, q1, [sp, 96]
    \pair q2, q3, [sp, 128]
    \pair q4, q5, [sp, 160]
    \pair q6, q7, [sp, 192]
.endm

.macro weft.load_thread_word symbol
    adrp x10, :gottprel:\symbol
    ldr x10, [x10, :gottprel_lo12:\symbol]
    mrs x11, tpidr_el0
    ldr x10, [x11, x10]
.endm

.macro weft.enter_scratch_stack
    weft.load_thread_word weft_detail_segment_cache
    sub sp, x10, 224
    weft.move_registers stp
    mov x0, x10
.endm

.macro weft.call_library symbol
    adrp x16, :got:\symbol
    ldr x16, [x16, :got_lo12:\symbol]
    blr x16
.endm

.macro weft.leave_frame
    mov sp, x29
    ldp x29, x30, [sp], 32
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
.endm

weft.call_thunk:
    .cfi_startproc
    ldr w10, [x9]
    movz w11, 0xe8df
    movk w11, 0xf2ca, lsl 16
    cmp w10, w11
    b.eq 1f
    weft.load_thread_word weft_detail_stack_limit
    add x10, x10, .Lweft_non_split_stack_size
    cmp sp, x10
    b.lo weft.split
1:  mov x16, x9
    br x16
    .cfi_endproc
    .size weft.call_thunk, . - weft.call_thunk

    .p2align 5
    weft.begin_split
    stp x29, x30, [sp, -32]!
    .cfi_def_cfa_offset 32
    .cfi_offset x29, -32
    .cfi_offset x30, -24
    mov x29, sp
    .cfi_def_cfa_register x29
    weft.enter_scratch_stack
    mov x1, x9
    add x2, x29, 32
    mov x3, x30
    weft.call_library weft_split_stack_push
    mov x10, x0
    mov x11, x1
    str x1, [x29, 16]
    weft.move_registers ldp
    mov x16, x9
    cbz x11, 1f
    mov sp, x10
    blr x16

    weft.enter_scratch_stack
    ldr x1, [x29, 16]
    weft.call_library weft_split_stack_pop
    weft.move_registers ldp
    .cfi_remember_state
    weft.leave_frame
    ret

    .cfi_restore_state
1:  weft.leave_frame
    br x16
    .cfi_endproc

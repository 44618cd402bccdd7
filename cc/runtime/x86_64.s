/* See common.s. The function to call is in r11. Every other register is preserved in both
 * directions, whatever the calling convention. */

/* Saves arguments, results and the static chain. Leaves the segment cache's address in rdi. */
.macro weft.enter_scratch_stack
    movq weft_detail_segment_cache@gottpoff(%rip), %r11
    movq %fs:(%r11), %rsp
    .irp name, rdi, rsi, rdx, rcx, r8, r9, rax, r10
    pushq %\name
    .endr
    leaq 64(%rsp), %rdi
.endm

.macro weft.restore_registers
    .irp name, r10, rax, r9, r8, rcx, rdx, rsi, rdi
    popq %\name
    .endr
.endm

.macro weft.leave_frame
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
.endm

weft.call_thunk:
    .cfi_startproc
    cmpl $0x9c8d4c36, (%r11)
    je 1f
    movq %r10, -8(%rsp)
    leaq -.Lweft_non_split_stack_size(%rsp), %r10
    cmpq %fs:.Lweft_limit_slot, %r10
    movq -8(%rsp), %r10
    jb weft.split
1:  jmp *%r11
    .cfi_endproc
    .size weft.call_thunk, . - weft.call_thunk

    .p2align 5
    weft.begin_split
    pushq %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    movq %rsp, %rbp
    .cfi_def_cfa_register %rbp
    pushq %r11
    weft.enter_scratch_stack
    movq -8(%rbp), %rsi
    leaq 16(%rbp), %rdx
    movq 8(%rbp), %rcx
    call *weft_split_stack_push@GOTPCREL(%rip)
    movq -8(%rbp), %r11
    movq %rdx, -8(%rbp)
    movq %rax, -8(%rsp)
    testq %rdx, %rdx
    weft.restore_registers
    jz 1f
    movq -72(%rsp), %rsp
    call *%r11

    weft.enter_scratch_stack
    movq -8(%rbp), %rsi
    call *weft_split_stack_pop@GOTPCREL(%rip)
    weft.restore_registers
    .cfi_remember_state
    weft.leave_frame
    ret

    .cfi_restore_state
1:  weft.leave_frame
    jmp *%r11
    .cfi_endproc

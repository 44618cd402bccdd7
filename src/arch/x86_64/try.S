#include "arch/asm.h"

#define SAVE(register) pushq %register; .cfi_adjust_cfa_offset 8; .cfi_rel_offset register, 0
#define RESTORE(register) popq %register; .cfi_adjust_cfa_offset -8; .cfi_restore register

WEFT_FUNCTION(weft_arch_try)
    WEFT_STOP_EXCEPTIONS
    SAVE(rbp)
    movq %rsp, %rbp
    SAVE(rbx); SAVE(r12); SAVE(r13); SAVE(r14); SAVE(r15)
    SAVE(rcx)                       /* for alignment */
    movq %rsp, (%rdx)
    xchgq %rdi, %rsi
    call *%rsi
.Lreturn:
    RESTORE(rcx)
    RESTORE(r15); RESTORE(r14); RESTORE(r13); RESTORE(r12); RESTORE(rbx); RESTORE(rbp)
    ret
WEFT_END(weft_arch_try)

WEFT_FUNCTION(weft_arch_unwind)
    movq %rdi, %rsp
    jmp .Lreturn
WEFT_END(weft_arch_unwind)

WEFT_X86_64_NOTES

#include "arch/asm.h"

#define SAVE(first, second, offset) \
    stp first, second, [sp, offset]; .cfi_rel_offset first, offset; .cfi_rel_offset second, offset + 8

WEFT_FUNCTION(weft_arch_try)
    WEFT_STOP_EXCEPTIONS
    hint #25                        /* paciasp */
    .cfi_negate_ra_state
    sub sp, sp, #160
    .cfi_def_cfa_offset 160
    SAVE(x29, x30, 0)
    SAVE(x19, x20, 16); SAVE(x21, x22, 32); SAVE(x23, x24, 48); SAVE(x25, x26, 64)
    SAVE(x27, x28, 80)
    SAVE(d8, d9, 96); SAVE(d10, d11, 112); SAVE(d12, d13, 128); SAVE(d14, d15, 144)
    mov x29, sp
    str x29, [x2]
    mov x16, x0
    mov x0, x1
    blr x16
.Lreturn:
    ldp x29, x30, [sp]
    ldp x19, x20, [sp, 16]; ldp x21, x22, [sp, 32]; ldp x23, x24, [sp, 48]; ldp x25, x26, [sp, 64]
    ldp x27, x28, [sp, 80]
    ldp d8, d9, [sp, 96]; ldp d10, d11, [sp, 112]; ldp d12, d13, [sp, 128]; ldp d14, d15, [sp, 144]
    add sp, sp, #160
    .cfi_def_cfa_offset 0
    .cfi_restore x30
    hint #29                        /* autiasp */
    .cfi_negate_ra_state
    ret
WEFT_END(weft_arch_try)

WEFT_FUNCTION(weft_arch_unwind)
    hint #34                        /* bti c */
    .cfi_undefined x30
    bl weft_arch_commit_lazy_save
    mov sp, x0
    b .Lreturn
WEFT_END(weft_arch_unwind)

WEFT_AARCH64_NOTES

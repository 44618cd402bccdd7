#include "arch/asm.h"

    .arch_extension sme

/* A caller with live ZA contents leaves them there, and points TPIDR2_EL0 at {buffer, slice count}.
 * This stores ZA in that buffer and disables it, so that the caller reloads it. It preserves x0, and
 * uses no stack, since weft_arch_unwind may call it with another segment's stack limit set. */
WEFT_FUNCTION(weft_arch_commit_lazy_save)
    hint #34                        /* bti c */
    adrp x16, :got:weft_detail_has_sme
    ldr x16, [x16, #:got_lo12:weft_detail_has_sme]
    ldrb w16, [x16]
    cbz w16, 3f
    mrs x16, tpidr2_el0
    cbz x16, 2f
    ldrh w14, [x16, #8]
    ldr x16, [x16]
    cbz x16, 2f
    cbz w14, 2f
    mov w15, #0
1:  str za[w15, 0], [x16]
    addsvl x16, x16, #1
    add w15, w15, #1
    cmp w15, w14
    b.lo 1b
2:  msr tpidr2_el0, xzr
    smstop za
3:  ret
WEFT_END(weft_arch_commit_lazy_save)

WEFT_AARCH64_NOTES

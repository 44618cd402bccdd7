#include "arch/asm.h"
#include "arch/riscv/words.h"

#define FRAME (16 * WORD + 12 * FLOAT)
#define EACH_SAVED .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11

WEFT_FUNCTION(weft_arch_try)
    WEFT_STOP_EXCEPTIONS
    addi sp, sp, -FRAME
    .cfi_def_cfa_offset FRAME
    STORE ra, 12 * WORD(sp)
    .cfi_rel_offset ra, 12 * WORD
    EACH_SAVED
    STORE s\n, \n * WORD(sp)
    .cfi_rel_offset s\n, \n * WORD
#if FLOAT
    STORE_FLOAT fs\n, 16 * WORD + \n * FLOAT(sp)
#endif
    .endr
    STORE sp, 0(a2)
    mv a5, a0
    mv a0, a1
    jalr a5
.Lreturn:
    LOAD ra, 12 * WORD(sp)
    EACH_SAVED
    LOAD s\n, \n * WORD(sp)
#if FLOAT
    LOAD_FLOAT fs\n, 16 * WORD + \n * FLOAT(sp)
#endif
    .endr
    addi sp, sp, FRAME
    .cfi_def_cfa_offset 0
    .cfi_restore ra
    ret
WEFT_END(weft_arch_try)

WEFT_FUNCTION(weft_arch_unwind)
    mv sp, a0
    tail .Lreturn
WEFT_END(weft_arch_unwind)

WEFT_STACK_NOTE

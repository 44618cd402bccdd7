/* Assembler names for the sizes that differ among RISC-V's ABIs. */
#ifndef WEFT_ARCH_RISCV_WORDS_H
#define WEFT_ARCH_RISCV_WORDS_H

#if __riscv_xlen == 64
#define WORD 8
#define LOAD ld
#define STORE sd
#else
#define WORD 4
#define LOAD lw
#define STORE sw
#endif

/* The bytes of a floating-point register that a callee must save. */
#if defined(__riscv_float_abi_double)
#define FLOAT 8
#define LOAD_FLOAT fld
#define STORE_FLOAT fsd
#elif defined(__riscv_float_abi_single)
#define FLOAT 4
#define LOAD_FLOAT flw
#define STORE_FLOAT fsw
#else
#define FLOAT 0
#endif

#endif

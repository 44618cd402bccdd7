/* Each CPU's DWARF register numbers, and where Linux saves those registers in a signal frame.
 *
 * weft_arch_read_signal_frame fills in `registers`, sets a bit in `*valid_mask` for each, and
 * returns the pc. */
#ifndef WEFT_ARCH_DWARF_H
#define WEFT_ARCH_DWARF_H

#include <signal.h>
#include <stdint.h>

enum { WEFT_DWARF_REGISTERS = 32 };

#if defined(__x86_64__)
enum { WEFT_DWARF_SP = 7, WEFT_DWARF_FP = 6 };
#elif defined(__aarch64__)
enum { WEFT_DWARF_SP = 31, WEFT_DWARF_FP = 29 };
#elif defined(__riscv)
enum { WEFT_DWARF_SP = 2, WEFT_DWARF_FP = 8 };
#else
enum { WEFT_DWARF_SP = 13, WEFT_DWARF_FP = 7 };
#endif

static inline uintptr_t weft_arch_read_signal_frame(const mcontext_t *frame, uintptr_t *registers,
                                                    uint32_t *valid_mask)
{
#if defined(__x86_64__)
    static const int greg_indexes[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                       REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                       REG_R12, REG_R13, REG_R14, REG_R15};
    for (unsigned i = 0; i < 16; i++)
        registers[i] = (uintptr_t)frame->gregs[greg_indexes[i]];
    *valid_mask = UINT16_MAX;
    return (uintptr_t)frame->gregs[REG_RIP];
#elif defined(__aarch64__)
    for (unsigned i = 0; i < WEFT_DWARF_REGISTERS; i++)
        registers[i] = i == WEFT_DWARF_SP ? frame->sp : frame->regs[i];
    *valid_mask = UINT32_MAX;
    return frame->pc;
#elif defined(__riscv)
    for (unsigned i = 1; i < WEFT_DWARF_REGISTERS; i++)
        registers[i] = frame->__gregs[i];
    *valid_mask = UINT32_MAX - 1;
    return frame->__gregs[0];
#else
    registers[WEFT_DWARF_SP] = frame->arm_sp;
    *valid_mask = 1 << WEFT_DWARF_SP;
    return frame->arm_pc;
#endif
}

#endif

/* Assembler set-up for 32-bit Arm. Linux unwinds by Arm's own tables, and debuggers by CFI. */
#ifndef WEFT_ARCH_ARM_FRAMES_H
#define WEFT_ARCH_ARM_FRAMES_H

#include "arch/asm.h"

/* clang-format off */
#define WEFT_THUMB .syntax unified; .thumb

#ifdef __linux__
#define UNWIND(...) __VA_ARGS__
#else
#define UNWIND(...)
#endif
/* clang-format on */

#endif

/* Assembler macros that every CPU's files share. */
#ifndef WEFT_ARCH_ASM_H
#define WEFT_ARCH_ASM_H

/* clang-format off */
#define WEFT_LABEL(name) .globl name; .hidden name; name:

/* On firmware each function has its own section, for --gc-sections, and its CFI goes in .debug_frame,
 * which takes no flash. So does 32-bit Arm's on Linux. Xtensa needs no CFI to unwind. */
#if defined(__XTENSA__)
#define WEFT_FUNCTION(name) \
    .section .text.name, "ax"; .literal_position; .balign 4; .type name, @function; WEFT_LABEL(name)
#define WEFT_END(name) .size name, . - name
#elif defined(__linux__) && !defined(__arm__)
#define WEFT_FUNCTION(name) .text; .balign 16; .type name, %function; WEFT_LABEL(name) .cfi_startproc
#define WEFT_END(name) .cfi_endproc; .size name, . - name
#else
#define WEFT_FUNCTION(name)                                                   \
    .cfi_sections .debug_frame; .section .text.name, "ax", %progbits; .balign 4; \
    .type name, %function; WEFT_LABEL(name) .cfi_startproc
#define WEFT_END(name) .cfi_endproc; .size name, . - name
#endif

/* A C++ exception that unwinds as far as this frame aborts. 0x1b is a 4-byte relative address. */
#if defined(__linux__) && defined(__arm__)
#define WEFT_STOP_EXCEPTIONS .personality weft_arch_personality
#elif defined(__linux__)
#define WEFT_STOP_EXCEPTIONS .cfi_personality 0x1b, weft_exception_escaped
#else
#define WEFT_STOP_EXCEPTIONS
#endif

#ifdef __linux__
#define WEFT_STACK_NOTE .section .note.GNU-stack, "", %progbits
#else
#define WEFT_STACK_NOTE
#endif

/* Declares a stack that is not executable, and which control-flow protections the file supports. */
#define WEFT_NOTES(kind, features)                            \
    WEFT_STACK_NOTE;                                          \
    .section .note.gnu.property, "a"; .balign 8;              \
    .long 4, 16, 5; .asciz "GNU"; .long kind, 4, features, 0

/* Branch protection is supported. Shadow and guarded control stacks are not, because a switch does
 * not change them. Omitting that bit makes the linker clear it in every program that links weft. */
#define WEFT_X86_64_NOTES WEFT_NOTES(0xc0000002, 1)
#define WEFT_AARCH64_NOTES WEFT_NOTES(0xc0000000, 3)
/* clang-format on */

#endif

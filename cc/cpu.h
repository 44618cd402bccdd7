/* Everything that the rewriter needs to know about a CPU. src/arch/split_stack.h decodes the stack
 * checks and argument size markers that it emits.
 *
 * Lists are space-separated fnmatch patterns. In templates, {0} and {1} stand for arguments. Calls
 * that leave the module go through the GOT, since lazy binding needs kilobytes of stack. */
#ifndef WEFT_CC_CPU_H
#define WEFT_CC_CPU_H

#include "text.h"

struct effect;
struct statement;

typedef struct cpu {
    const char *triples; /* the targets that have this CPU */
    const char *comment; /* the token that starts one */
    const char *flags, *gcc_flags, *clang_flags;
    size_t return_address_size; /* bytes that a call pushes */

    /* For parsing. */
    struct effect (*decode)(const struct cpu *cpu, const struct statement *instruction);
    const char *calls, *jumps, *branches, *returns; /* mnemonics */
    const char *indirect;            /* a call or jump through a pointer, as MNEMONIC:OPERAND */
    const char *stack_pointer_names; /* in CFI directives */

    /* LLVM's names for the calling conventions that a stack check and a stack split preserve. */
    const char *conventions, *saved_register_sets;
    /* A stack check clobbers it, though some conventions pass an argument in it. */
    const char *scratch_register;

    /* Templates. */
    const char *stack_check;           /* starts function number {0}, which needs {1} bytes */
    const char *stack_check_slow_path; /* follows that function */
    const char *load_symbol;  /* loads the address of {0} into the call thunk's target register */
    const char *load_pointer; /* the same for the operand of an indirect call */
    /* Follows a call. {0} is 1 + the size of its stack arguments in 16-byte units. */
    const char *argument_size_marker;
    /* Calls {0} on the current segment, then resynchronises the stack limit. */
    const char *returns_twice_call;
    /* For a compiler that emits no stack probes: faults if the stack pointer is below the limit. */
    const char *gcc_alloca_check, *clang_alloca_check;

    const char *call, *jump; /* mnemonics */
    const char *runtime;     /* defines the call thunk and __morestack; see runtime/common.s */

    /* Branches that inserted code can put out of range, each followed by its inverse. */
    const char *short_branches;
    size_t short_branch_range; /* in instructions */
    const char *long_branch;   /* an unconditional branch with enough range for any function */
} cpu;

typedef struct {
    const cpu *cpu;
    bool is_clang;
    bool is_interposable; /* another module may replace a global function */
} compilation_target;

extern const cpu x86_64_cpu, aarch64_cpu, riscv64_cpu;

/* Returns the CPU of a target triple. Exits if growable stacks do not support that target. */
const cpu *require_cpu(const char *triple);

#endif

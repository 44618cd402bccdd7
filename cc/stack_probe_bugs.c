#include "stack_probe_bugs.h"

const char *find_clang_probe_bug(const char *line, size_t block_count)
{
    /* Outside a prologue, clang 22 drops this adjustment, which misaligns the callee's stack. */
    if (strstr(line, " STACKALLOC_W_PROBING "))
        return "calls a function that clobbers its base pointer, which clang miscompiles with "
               "stack probes";
    /* clang 22 expands this only in the first block, which a probe loop splits. */
    if (block_count > 1 && strstr(line, " VASTART_SAVE_XMM_REGS "))
        return "is variadic and has a frame of over 512 KiB, for which clang's stack probes lose "
               "the floating-point arguments";
    return nullptr;
}

/* In a function with no callee-saved registers, gcc 16 may keep the address of the arguments in
 * r11 while it realigns the stack, and then use r11 in its probe loop, which is labelled .LPSRL. */
const char *find_gcc_probe_bug(const cpu *cpu, function_body body)
{
    if (strcmp(cpu->scratch_register, "r11") != 0)
        return nullptr;
    bool has_arguments_in_r11 = false;
    for (size_t i = body.first; i < body.end; i++) {
        const statement *statement = &body.statements[i];
        if (statement->is_inline)
            continue;
        has_arguments_in_r11 |= strcmp(statement->operation, ".cfi_def_cfa") == 0 &&
                                strcmp(statement->operands, "11, 0") == 0;
        if (has_arguments_in_r11 && starts_with(statement->label, ".LPSRL"))
            return "has a large, realigned frame and no callee-saved registers, which gcc "
                   "miscompiles with stack probes";
    }
    return nullptr;
}

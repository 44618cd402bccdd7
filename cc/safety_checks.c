#include "safety_checks.h"

#include "flow_graph.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

[[noreturn]] static void refuse_symbol(const rewriter *state, const char *name, const char *reason)
{
    die("%s: cannot make %s safe for a growable stack: it %s", state->source_name, name, reason);
}

void refuse_function(const rewriter *state, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *reason;
    int length = vasprintf(&reason, format, arguments);
    va_end(arguments);
    refuse_symbol(state, state->function.symbol->name, length < 0 ? format : reason);
}

bool is_internal_label(const char *label)
{
    if (starts_with(label, ".L"))
        return !starts_with(label, ".LTHUNK");
    return isdigit((unsigned char)*label) || matches_any(label, "*.cold *.cold.*");
}

void check_address_references(const rewriter *state, const char *operands)
{
    if (!strstr(operands, "setjmp") && !strstr(operands, "vfork") && !strstr(operands, "context"))
        return;
    string_list words = {};
    append_split(&words, operands, " \t,:@()[]#$*");
    for (size_t i = 0; i < words.count; i++) {
        if (!matches_any(words.items[i], SETJMP_NAMES) &&
            !matches_any(words.items[i], "vfork [gs]etcontext swapcontext"))
            continue;
        if (state->function.symbol)
            refuse_function(state, "takes the address of %s", words.items[i]);
        refuse_symbol(state, state->last_label,
                      format_string("holds the address of %s", words.items[i]));
    }
}

void check_directive(const rewriter *state, const statement *statement)
{
    const char *directive = statement->operation;
    if (state->function.symbol && matches_any(directive, ".tlsdesccall .variant_pcs"))
        refuse_function(state, "has a call with its own convention: %s", directive);
    if (strcmp(directive, ".variant_pcs") == 0 || strcmp(directive, ".variant_cc") == 0)
        refuse_symbol(state, statement->operands, "has a vector calling convention");
    if (matches_any(directive, ".quad .xword .dword"))
        check_address_references(state, statement->operands);
}

/* Pushes are counted in the frame. Otherwise the stack pointer may only be raised or restored. */
static bool lowers_stack_pointer(const effect *effect)
{
    if (effect->destination != STACK_POINTER || effect->operation == LOAD)
        return false;
    return effect->operation != ADD || effect->right.index != IMMEDIATE ||
           effect->right.immediate < 0;
}

void check_inline_assembly(rewriter *state, const statement *statement)
{
    if (matches_any(statement->operation, ".rept .irp .irpc .macro .endr .endm"))
        state->is_in_repetition = !starts_with(statement->operation, ".end");
    if (!is_instruction(statement))
        return;
    effect effect = state->cpu->decode(state->cpu, statement);
    if (effect.flow == CALLS)
        refuse_function(state, "has inline assembly that makes a call");
    /* Only Intel syntax has the destination first and no % sign. */
    if (lowers_stack_pointer(&effect) || matches_any(statement->operands, "rsp,*") ||
        (state->is_in_repetition && effect.stack_change < 0))
        refuse_function(state, "has inline assembly that moves the stack pointer");
    if (effect.target && *effect.target != '.' && !is_internal_label(effect.target) &&
        !find_label(state->linkage.table, state->function.body,
                    (size_t)(statement - state->statements), effect.target))
        refuse_function(state, "has inline assembly that jumps to %s", effect.target);
}

#include "rewriter.h"

#include "../src/base/split_stack_abi.h"
#include "branch_relaxation.h"
#include "call_rewriter.h"
#include "gcc_rtl.h"
#include "instruction_effect.h"
#include "safety_checks.h"
#include "stack_probe_bugs.h"

static size_t find_size_directive(const rewriter *state)
{
    for (size_t i = state->function.symbol->statement_index; i < state->statement_count; i++) {
        const statement *statement = &state->statements[i];
        if (statement->is_inline || strcmp(statement->operation, ".size") != 0)
            continue;
        const char *name = copy_prefix(statement->operands, get_symbol_length(statement->operands));
        if (intern_symbol(state->linkage.table, name) == state->function.symbol)
            return i;
    }
    refuse_function(state, "has no .size directive");
}

static void begin_function(rewriter *state, symbol *symbol)
{
    function_state *function = &state->function;
    *function = (function_state){
        .symbol = symbol,
        .first_line = state->output.count,
        .is_check_pending = true,
        .is_slow_path_pending = true,
    };
    state->function_count++;
    if (symbol->refusal_reason)
        refuse_function(state, "%s", symbol->refusal_reason);
    if (state->linkage.target->is_clang && !symbol->is_reported)
        refuse_function(state, "is missing from the compiler's report of frames");
    function->body =
        (function_body){state->statements, symbol->statement_index, find_size_directive(state)};
    const char *probe_bug = find_gcc_probe_bug(state->cpu, function->body);
    if (probe_bug)
        refuse_function(state, "%s", probe_bug);
    function->frame =
        measure_frame(state->cpu, state->linkage.table, function->body, symbol->uses_alloca);
    if (function->frame.size < symbol->reported_frame_size)
        function->frame.size = symbol->reported_frame_size;
}

static const char *format_function_number(const rewriter *state)
{
    return format_string("%u", state->function_count);
}

/* Inserts the stack check, whose size is known only after every call has been rewritten. */
static void end_function(rewriter *state)
{
    function_state *function = &state->function;
    if (function->is_check_pending)
        refuse_function(state, "has no unwind information");
    if (function->frame.size > WEFT_MAX_FRAME_SIZE)
        refuse_function(state, "has a frame of more than 1 GiB");
    if (function->frame.refusal_reason)
        refuse_function(state, "%s", function->frame.refusal_reason);
    if (function->symbol->calls_returns_twice && !function->has_known_returns_twice_call)
        refuse_function(state, "calls a function that returns twice");
    size_t required_size = function->frame.size + function->reserved_size +
                           (function->frame.is_dynamic ? WEFT_ALLOCA_STACK_SIZE : 0);
    required_size |= function->is_recursive ? WEFT_RECURSIVE_FLAG : 0;

    string_list body = {};
    for (size_t i = function->check_line; i < state->output.count; i++)
        append_string(&body, state->output.items[i]);
    state->output.count = function->check_line;
    function->symbol->entry_label = format_string(".Lweft_entry%s", format_function_number(state));
    emit_template(&state->output, "{0}:", function->symbol->entry_label, nullptr);
    emit_template(&state->output, state->cpu->stack_check, format_function_number(state),
                  format_string("%zu", required_size));
    append_all(&state->output, body);
    relax_branches(state->cpu, &state->output, function->first_line);
    function->symbol = nullptr;
}

static void copy_instruction(rewriter *state, const statement *statement)
{
    const cpu *cpu = state->cpu;
    if (state->function.is_check_pending)
        refuse_function(state, "has no unwind information");
    if (rtl_is_nonlocal_goto(state->rtl))
        refuse_function(state, "uses __builtin_longjmp or a goto out of a nested function");
    if (rewrite_call(state, statement))
        return;
    check_address_references(state, statement->operands);
    append_string(&state->output, statement->line);
    const char *alloca_check =
        state->linkage.target->is_clang ? cpu->clang_alloca_check : cpu->gcc_alloca_check;
    if (state->function.frame.is_dynamic && alloca_check &&
        cpu->decode(cpu, statement).destination == STACK_POINTER)
        emit_template(&state->output, alloca_check, nullptr, nullptr);
}

static void copy_directive(rewriter *state, const statement *statement)
{
    const char *directive = statement->operation;
    check_directive(state, statement);
    append_string(&state->output, statement->line);
    if (state->function.is_check_pending && strcmp(directive, ".cfi_startproc") == 0) {
        state->function.check_line = state->output.count;
        state->function.is_check_pending = false;
    } else if (state->function.is_slow_path_pending && strcmp(directive, ".cfi_endproc") == 0) {
        emit_template(&state->output, state->cpu->stack_check_slow_path,
                      format_function_number(state), nullptr);
        state->function.is_slow_path_pending = false;
    } else if (state->function.symbol &&
               statement == &state->statements[state->function.body.end]) {
        end_function(state);
    }
}

static void copy_label(rewriter *state, const char *label)
{
    if (state->function.symbol || starts_with(label, ".L"))
        return;
    state->last_label = label;
    symbol *label_symbol = intern_symbol(state->linkage.table, label);
    if (is_split_stack_function(label_symbol))
        begin_function(state, label_symbol);
}

/* gcc's RTL is kept for the next instruction, and left out of the output. */
static void copy_comment(rewriter *state, const statement *statement)
{
    if (*statement->comment == '(')
        state->rtl = (string_list){};
    if (*statement->comment == '(' || (state->rtl.count && !strstr(statement->comment, "NO_APP")))
        append_string(&state->rtl, statement->comment);
    else
        append_string(&state->output, statement->line);
}

static void copy_statement(rewriter *state, const statement *statement)
{
    if (statement->is_inline) {
        if (state->function.symbol)
            check_inline_assembly(state, statement);
        if (statement->line)
            append_string(&state->output, statement->line);
    } else if (!*statement->label && !*statement->operation) {
        copy_comment(state, statement);
    } else if (state->function.symbol && is_instruction(statement)) {
        copy_instruction(state, statement);
        state->rtl = (string_list){};
    } else {
        if (*statement->label)
            copy_label(state, statement->label);
        copy_directive(state, statement);
    }
}

string_list rewrite_assembly(const compilation_target *target, const char *assembly,
                             symbol_table *table)
{
    rewriter state = {
        .cpu = target->cpu, .last_label = "data", .linkage = {.target = target, .table = table}};
    state.statements = parse_assembly(target->cpu, assembly, &state.statement_count);
    for (size_t i = 0; i < state.statement_count; i++) {
        const statement *statement = &state.statements[i];
        if (!state.source_name && strcmp(statement->operation, ".file") == 0 &&
            *statement->operands == '"')
            state.source_name =
                copy_prefix(statement->operands + 1, strcspn(statement->operands + 1, "\""));
        record_linkage(&state.linkage, statement, i);
    }
    state.source_name = state.source_name ?: "<input>";
    for (size_t i = 0; i < state.statement_count; i++)
        copy_statement(&state, &state.statements[i]);
    if (state.function_count)
        emit_linkage(&state.linkage, &state.output);
    return state.output;
}

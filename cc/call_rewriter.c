#include "call_rewriter.h"

#include "../src/base/split_stack_abi.h"
#include "gcc_rtl.h"
#include "safety_checks.h"

/* The stack that the returns-twice functions use. They run on their caller's segment. */
constexpr size_t SETJMP_STACK_SIZE = 512;
constexpr size_t TRY_STACK_SIZE = 272;
static const char try_name[] = "weft_arch_try";

/* libgcc's atomics take no stack, and are linked into each module. */
static const char stackless_names[] = "__aarch64_cas* __aarch64_swp* __aarch64_ld*";

/* These switch stacks without updating the stack limit, or do not follow the calling convention. */
static const char refused_names[] =
    "getcontext setcontext swapcontext __tls_get_addr mcount _mcount __fentry__ __morestack "
    "__x86_indirect_* __x86_return_thunk __llvm_retpoline_* __riscv_save_* __riscv_restore_* "
    "__sse_savms64* __sse_resms64* __avx_savms64* __avx_resms64* __arm_tpidr2_* __arm_sme_state "
    "__arm_za_disable __arm_get_current_vg";

static void reserve_stack(rewriter *state, size_t size)
{
    state->function.reserved_size =
        size > state->function.reserved_size ? size : state->function.reserved_size;
}

static void emit_argument_size_marker(rewriter *state)
{
    if (rtl_is_returns_twice_call(state->rtl))
        refuse_function(state, "calls a function that returns twice");
    size_t bytes = state->function.symbol->max_stack_argument_size;
    if (!state->linkage.target->is_clang)
        bytes = rtl_get_stack_argument_size(state->rtl);
    if (bytes > state->function.frame.size && !state->function.frame.is_dynamic)
        bytes = state->function.frame.size;
    if (bytes <= WEFT_MAX_MARKER_ARGUMENT_SIZE)
        emit_template(&state->output, state->cpu->argument_size_marker,
                      format_string("%zu", (bytes + 15) / 16 + 1), nullptr);
}

/* The symbol in `name`, `name@PLT` or `*name@GOTPCREL(%rip)`. Null for any other operand. */
static const char *parse_direct_target(const cpu *cpu, const statement *statement)
{
    const char *operand = statement->operands;
    bool is_through_got = ends_with(operand, "@GOTPCREL(%rip)") && *operand == '*';
    if (!is_through_got && is_indirect(cpu, statement))
        return nullptr;
    size_t length = get_symbol_length(operand += is_through_got);
    bool is_whole_operand =
        !operand[length] || matches_any(operand + length, "@PLT @plt @GOTPCREL(%rip)");
    return length && is_whole_operand ? copy_prefix(operand, length) : nullptr;
}

static bool is_own_name(const symbol *function, const char *name)
{
    return strcmp(name, function->name) == 0 ||
           strcmp(name, format_string("%s.localalias", function->name)) == 0 ||
           strcmp(name, format_string(".L%s$local", function->name)) == 0;
}

static void rewrite_direct_call(rewriter *state, const char *operation, const char *name,
                                bool is_tail_call)
{
    if (matches_any(name, refused_names) &&
        !is_split_stack_function(intern_symbol(state->linkage.table, name)))
        refuse_function(state, "calls %s", name);
    bool is_try = strcmp(name, try_name) == 0;
    if (is_try || matches_any(name, SETJMP_NAMES)) {
        if (is_tail_call)
            refuse_function(state, "makes a tail call to %s", name);
        state->function.has_known_returns_twice_call = true;
        reserve_stack(state, is_try ? TRY_STACK_SIZE : SETJMP_STACK_SIZE);
        emit_template(&state->output, state->cpu->returns_twice_call, name, nullptr);
        return;
    }
    state->function.is_recursive |= !is_tail_call && is_own_name(state->function.symbol, name);
    /* The child of vfork would release a segment that the parent still uses. */
    if (matches_any(name, "vfork __vfork")) {
        name = "fork";
        state->function.has_known_returns_twice_call = true;
        state->rtl = (string_list){};
    }
    if (!is_tail_call && is_internal_label(name) && !ends_with(name, "$local"))
        refuse_function(state, "calls a label inside a function: %s", name);
    if (!matches_any(name, stackless_names) && !matches_any(name, ".L*$local"))
        name = resolve_call_target(&state->linkage, intern_symbol(state->linkage.table, name));
    emit_template(&state->output, "\t{0} {1}", operation, name);
    if (!is_tail_call)
        emit_argument_size_marker(state);
}

static void rewrite_indirect_call(rewriter *state, const statement *statement, bool is_tail_call)
{
    const cpu *cpu = state->cpu;
    if (!is_indirect(cpu, statement) || strstr(statement->operands, "@TLSCALL"))
        refuse_function(state, "has a call of an unknown form: %s %s", statement->operation,
                        statement->operands);
    emit_template(&state->output, cpu->load_pointer,
                  statement->operands + (statement->operands[0] == '*'), nullptr);
    emit_template(&state->output, "\t{0} " CALL_THUNK, is_tail_call ? cpu->jump : cpu->call,
                  nullptr);
    if (!is_tail_call)
        emit_argument_size_marker(state);
}

bool rewrite_call(rewriter *state, const statement *statement)
{
    const cpu *cpu = state->cpu;
    bool is_call = matches_any(statement->operation, cpu->calls);
    bool is_tail_call =
        !is_call && (rtl_is_tail_call(state->rtl) || strstr(statement->comment, "TAILCALL"));
    if (!is_call && !matches_any(statement->operation, cpu->jumps) &&
        !matches_any(statement->operation, "j*")) {
        if (is_tail_call || matches_any(statement->operation, "notrack bnd data16 rex64"))
            refuse_function(state, "has a call of an unknown form: %s", statement->operation);
        if (matches_any(statement->operation, "iret* uiret sysret* mret sret eret") ||
            (matches_any(statement->operation, cpu->returns) && *statement->operands == '$'))
            refuse_function(state, "has a return that a stack split does not support: %s",
                            statement->operation);
        return false;
    }
    const char *name = parse_direct_target(cpu, statement);
    if (!is_call && (name ? is_internal_label(name) : !is_tail_call))
        return false;
    if (name)
        rewrite_direct_call(state, statement->operation, name, !is_call);
    else
        rewrite_indirect_call(state, statement, !is_call);
    return true;
}

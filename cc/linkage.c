#include "linkage.h"

#include "../src/base/split_stack_abi.h"

constexpr unsigned MAX_ALIAS_DEPTH = 16;

/* clang-format off */
static const char common_runtime[] = {
#embed "runtime/common.s" suffix(, 0)
};
/* clang-format on */

void emit_template(string_list *output, const char *template, const char *first, const char *second)
{
    for (const char *placeholder = template; (placeholder = strchr(placeholder, '{'));) {
        int prefix_length = (int)(placeholder - template);
        const char *argument = placeholder[1] == '1' && second ? second : first;
        template = format_string("%.*s%s%s", prefix_length, template, argument, placeholder + 3);
        placeholder = template + prefix_length + strlen(argument);
    }
    append_split(output, template, "\n");
}

static symbol *parse_leading_symbol(linkage *linkage, const char *text)
{
    return intern_symbol(linkage->table, copy_prefix(text, get_symbol_length(text)));
}

static void record_alias(linkage *linkage, symbol *alias, const char *value)
{
    alias->is_defined = true;
    if (!value[get_symbol_length(value)])
        alias->alias_target = intern_symbol(linkage->table, value);
}

void record_linkage(linkage *linkage, const statement *statement, size_t index)
{
    const char *directive = statement->operation;
    if (*statement->label) {
        symbol *label = intern_symbol(linkage->table, statement->label);
        label->is_defined = !starts_with(statement->label, ".L");
        label->is_compiler_generated = !statement->is_inline;
        label->statement_index = index;
    }
    if (statement->operands[0] == '=')
        record_alias(linkage, intern_symbol(linkage->table, directive),
                     statement->operands + strspn(statement->operands, "= \t"));
    if (!matches_any(directive, ".globl .global .weak .hidden .internal .protected .type .set .equ "
                                ".weakref .symver"))
        return;
    symbol *subject = parse_leading_symbol(linkage, statement->operands);
    if (matches_any(directive, ".glob*") && !subject->is_global) {
        subject->is_global = true;
        append_string(&linkage->global_names, subject->name);
    }
    subject->is_weak |= strcmp(directive, ".weak") == 0;
    subject->is_hidden |= matches_any(directive, ".hidden .internal .protected");
    subject->is_function |=
        strcmp(directive, ".type") == 0 && matches_any(get_last_operand(statement), "?function");
    subject->is_redirected |= matches_any(directive, ".weakref .symver") ||
                              ends_with(statement->operands, "gnu_indirect_function");
    if (matches_any(directive, ".set .equ"))
        record_alias(linkage, subject, get_last_operand(statement));
}

bool is_split_stack_function(const symbol *function)
{
    return function->is_defined && !function->alias_target && function->is_function &&
           function->is_compiler_generated;
}

static const symbol *resolve_alias(const symbol *alias)
{
    for (unsigned i = 0; alias->alias_target && i < MAX_ALIAS_DEPTH; i++)
        alias = alias->alias_target;
    return alias;
}

static bool is_known_split_stack(const linkage *linkage, const symbol *callee)
{
    if (callee->is_weak || callee->is_redirected ||
        (callee->is_global && !callee->is_hidden && linkage->target->is_interposable))
        return false;
    return is_split_stack_function(resolve_alias(callee)) && !resolve_alias(callee)->is_redirected;
}

/* Quotes a name that the assembler would not parse as one symbol. */
static const char *format_symbol_name(const linkage *linkage, const char *name, const char *suffix)
{
    bool needs_quotes = name[get_symbol_length(name)] ||
                        (linkage->target->is_clang && matches_any(name, "*[!!-~]*"));
    const char *quote = needs_quotes ? "\"" : "";
    return format_string("%s%s%s%s", quote, name, suffix, quote);
}

/* A thunk is shared only by files in which the name resolves alike, and the linker's --wrap treats
 * the file that defines a function differently from the others. */
static const char *get_call_suffix(const symbol *callee)
{
    return callee->is_defined ? ".weft.defined" : CALL_SUFFIX;
}

const char *resolve_call_target(linkage *linkage, symbol *callee)
{
    if (is_known_split_stack(linkage, callee))
        return format_symbol_name(linkage, callee->name, "");
    if (!callee->has_thunk)
        append_string(&linkage->thunk_names, callee->name);
    callee->has_thunk = true;
    return format_symbol_name(linkage, callee->name, get_call_suffix(callee));
}

/* The linker keeps one copy of the section for each module. */
static void begin_comdat_section(string_list *output, const char *section, const char *group)
{
    append_string(output,
                  format_string(".section %s,\"axG\",%%progbits,%s,comdat", section, group));
}

static void declare_weak_hidden(string_list *output, const char *name)
{
    emit_template(output, ".weak {0}\n.hidden {0}", name, nullptr);
}

static void emit_runtime(const cpu *cpu, string_list *output)
{
    append_string(output,
                  format_string(".set .Lweft_non_split_stack_size, %d", WEFT_NON_SPLIT_STACK_SIZE));
    append_string(output, format_string(".set .Lweft_limit_slot, %d", WEFT_X86_64_LIMIT_SLOT));
    append_string(output, common_runtime);
    append_string(output, cpu->runtime);
    append_string(output, ".size __morestack, . - __morestack");
}

static void emit_symbol_thunk(linkage *linkage, string_list *output, const symbol *callee)
{
    const cpu *cpu = linkage->target->cpu;
    const char *suffix = get_call_suffix(callee);
    const char *name = format_symbol_name(linkage, callee->name, suffix);
    if (callee->is_redirected || (callee->is_defined && !callee->is_global && !callee->is_weak)) {
        append_string(output, ".text");
    } else {
        begin_comdat_section(
            output, format_symbol_name(linkage, format_string(".text.%s", callee->name), suffix),
            name);
        declare_weak_hidden(output, name);
    }
    append_string(output, ".p2align 4");
    if (!callee->is_redirected && !callee->is_defined) {
        const char *alias = format_symbol_name(linkage, callee->name, SYMBOL_THUNK_SUFFIX);
        declare_weak_hidden(output, alias);
        emit_template(output, "{0}:", alias, nullptr);
    }
    emit_template(output, ".type {0}, %function\n{0}:\n.cfi_startproc", name, nullptr);
    emit_template(output, cpu->load_symbol, format_symbol_name(linkage, callee->name, ""), nullptr);
    emit_template(output, "{0} " CALL_THUNK "\n.cfi_endproc\n.size {1}, . - {1}", cpu->jump, name);
}

void emit_linkage(linkage *linkage, string_list *output)
{
    emit_runtime(linkage->target->cpu, output);
    for (size_t i = 0; i < linkage->thunk_names.count; i++)
        emit_symbol_thunk(linkage, output,
                          intern_symbol(linkage->table, linkage->thunk_names.items[i]));
    /* These have no type or size, so that debuggers and profilers show the function's own name. */
    for (size_t i = 0; i < linkage->global_names.count; i++) {
        const symbol *global = intern_symbol(linkage->table, linkage->global_names.items[i]);
        if (is_known_split_stack(linkage, global) && resolve_alias(global)->entry_label)
            emit_template(output, ".globl {0}\n.hidden {0}\n.set {0}, {1}",
                          format_symbol_name(linkage, global->name, CALL_SUFFIX),
                          resolve_alias(global)->entry_label);
    }
}

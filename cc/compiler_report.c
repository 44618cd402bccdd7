#include "compiler_report.h"

#include "stack_probe_bugs.h"

#include <stdlib.h>

static const char no_scratch_register_reason[] =
    "has the attribute no_caller_saved_registers, and a stack check needs a scratch register";

/* The text after `prefix` and any spaces, or null if `line` does not start with `prefix`. */
static const char *skip_prefix(const char *line, const char *prefix)
{
    if (!starts_with(line, prefix))
        return nullptr;
    line += strlen(prefix);
    return line + strspn(line, " ");
}

/* ;; Function f (assembler_name, funcdef_no=0, …) */
static symbol *read_gcc_heading(symbol_table *table, const char *line)
{
    const char *end = strstr(line, ", funcdef_no=");
    const char *name = end;
    while (name && name > line && !strchr("(*", name[-1]))
        name--;
    return name ? intern_symbol(table, copy_prefix(name, (size_t)(end - name))) : nullptr;
}

/* `  result = callee (arguments);`, with or without the result. */
static void read_gcc_statement(symbol *function, const char *line)
{
    const char *arguments = strstr(line, " (");
    const char *callee = arguments;
    while (callee && callee > line && callee[-1] != ' ')
        callee--;
    if (!callee || !(starts_with(callee, "__builtin_") || starts_with(callee, "alloca ")))
        return;
    callee = copy_prefix(callee, (size_t)(arguments - callee));
    function->uses_alloca |= matches_any(callee, "alloca __builtin_alloca*");
    if (matches_any(callee, "__builtin_init_trampoline __builtin___gcc_nested_func_ptr_created"))
        function->refusal_reason = "takes the address of a nested function that needs a trampoline";
    else if (matches_any(callee, "__builtin_apply __builtin_apply_args __builtin_eh_return"))
        function->refusal_reason = format_string("uses %s", callee);
}

void read_gcc_report(symbol_table *table, const char *report)
{
    string_list lines = {};
    append_split(&lines, report, "\n");
    symbol *function = nullptr;
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        if (starts_with(line, ";; Function "))
            function = read_gcc_heading(table, line);
        else if (function && starts_with(line, "  "))
            read_gcc_statement(function, line);
        else if (function && starts_with(line, "__attribute__") &&
                 strstr(line, "no_caller_saved_registers"))
            function->refusal_reason = no_scratch_register_reason;
    }
}

/* A name as YAML or LLVM IR writes it: bare, or quoted with hexadecimal escapes. A leading \01
 * means that the name is not mangled. */
static symbol *read_llvm_name(symbol_table *table, const char *text)
{
    if (*text != '"' && *text != '\'')
        return intern_symbol(table, copy_prefix(text, strcspn(text, "(")));
    char *name = allocate_zeroed(strlen(text));
    char *end = name;
    for (char quote = *text++; *text && *text != quote; text++) {
        unsigned byte = (unsigned char)*text;
        if (byte == '\\' && strlen(text) > 3) {
            text += text[1] == 'x';
            byte = (unsigned)strtoul(copy_prefix(text + 1, 2), nullptr, 16);
            text += 2;
        }
        if (byte != 1)
            *end++ = (char)byte;
    }
    return intern_symbol(table, name);
}

/* define internal fastcc i32 @name(i32 %0) #3 { */
static void read_llvm_definition(symbol_table *table, const char *line,
                                 const char *attribute_groups, const cpu *cpu)
{
    const char *name = strchr(line, '@');
    if (!name)
        return;
    symbol *function = read_llvm_name(table, name + 1);
    string_list words = {};
    append_split(&words, copy_prefix(line, (size_t)(name - line)), " ");
    for (size_t i = 0; i < words.count; i++) {
        if (matches_any(words.items[i], "*cc cc[0-9]* *_pcs riscv_vls_cc*") &&
            !matches_any(words.items[i], cpu->conventions))
            function->refusal_reason =
                format_string("has the calling convention %s", words.items[i]);
    }
    const char *group = strrchr(name, '#');
    if (!attribute_groups || !group)
        return;
    group = strstr(attribute_groups,
                   format_string("\n  attributes #%lu = ", strtoul(group + 1, nullptr, 10)));
    if (group &&
        strstr(copy_prefix(group, strcspn(group + 1, "\n")), "\"no_caller_saved_registers\""))
        function->refusal_reason = no_scratch_register_reason;
}

/* CALL64pcrel32 @callee, csr_64, implicit $rsp, implicit $edi, implicit-def $eax
 * In place of csr_64 there may be a list, as in CustomRegMask($rbx,$rbp). */
static void read_machine_call(symbol *function, const char *saved_registers, const cpu *cpu)
{
    const char *register_set = copy_prefix(saved_registers, strcspn(saved_registers, " "));
    if (starts_with(register_set, "csr_")
            ? !matches_any(copy_prefix(register_set, strcspn(register_set, ",")),
                           cpu->saved_register_sets)
            : matches_any(register_set, format_string("*$%s[,)]*", cpu->scratch_register)))
        function->refusal_reason = format_string(
            "calls a function whose convention preserves %s, which a stack check clobbers",
            cpu->scratch_register);
    if (strstr(saved_registers, format_string("implicit $%s", cpu->scratch_register)) ||
        strstr(saved_registers, format_string("implicit killed $%s", cpu->scratch_register)))
        function->refusal_reason = format_string("passes an argument in %s", cpu->scratch_register);
}

static void read_machine_line(symbol *function, const char *line, const cpu *cpu)
{
    const char *value;
    if ((value = skip_prefix(line, "  stackSize:"))) {
        function->is_reported = true;
        function->reported_frame_size = strtoull(value, nullptr, 10) + cpu->return_address_size;
    } else if ((value = skip_prefix(line, "  maxCallFrameSize:"))) {
        function->max_stack_argument_size = strtoull(value, nullptr, 10);
    } else if ((value = skip_prefix(line, "exposesReturnsTwice:"))) {
        function->calls_returns_twice = starts_with(value, "true");
    } else if ((value = skip_prefix(line, "  - { reg: '$"))) {
        if (starts_with(value, cpu->scratch_register))
            function->refusal_reason =
                format_string("takes an argument in %s", cpu->scratch_register);
    } else if (strstr(line, "type: variable-sized") || strstr(line, "stack-id: scalable")) {
        function->uses_alloca = true;
    } else if (strstr(line, " TCRETURNri ") || strstr(line, " PseudoTAILIndirect ")) {
        function->refusal_reason =
            "makes a tail call through a pointer, which is indistinguishable from a local jump";
    } else if (strstr(line, " EH_SjLj_Setup ") || strstr(line, " EH_RETURN")) {
        function->refusal_reason = "uses __builtin_setjmp or __builtin_eh_return";
    } else if (starts_with(line, "  bb.")) {
        function->block_count++;
    } else if ((value = find_clang_probe_bug(line, function->block_count))) {
        function->refusal_reason = value;
    } else if ((value = strstr(line, ", csr_") ?: strstr(line, ", CustomRegMask("))) {
        read_machine_call(function, value + strlen(", "), cpu);
    }
}

void read_clang_report(symbol_table *table, const char *report, const cpu *cpu)
{
    /* Attribute groups are searched only in the rare file that uses this attribute. */
    const char *groups = strstr(report, "\"no_caller_saved_registers\"")
                             ? strstr(report, "\n  attributes #")
                             : nullptr;
    string_list lines = {};
    append_split(&lines, report, "\n");
    symbol *function = nullptr;
    for (size_t i = 0; i < lines.count; i++) {
        const char *name = skip_prefix(lines.items[i], "name:");
        if (name)
            function = read_llvm_name(table, name);
        else if (function)
            read_machine_line(function, lines.items[i], cpu);
        else if (starts_with(lines.items[i], "  define "))
            read_llvm_definition(table, lines.items[i], groups, cpu);
    }
}

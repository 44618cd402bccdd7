#include "gcc_rtl.h"

#include <stdint.h>
#include <stdlib.h>

bool rtl_is_call(string_list rtl)
{
    return rtl.count && starts_with(rtl.items[0], "(call_insn");
}

bool rtl_is_tail_call(string_list rtl)
{
    return rtl_is_call(rtl) && strstr(copy_prefix(rtl.items[0], strcspn(rtl.items[0], " ")), "/j");
}

static bool has_note(string_list rtl, const char *note)
{
    for (size_t i = 0; i < rtl.count; i++) {
        if (strstr(rtl.items[i], note))
            return true;
    }
    return false;
}

bool rtl_is_nonlocal_goto(string_list rtl)
{
    return rtl.count && starts_with(rtl.items[0], "(jump_insn") &&
           has_note(rtl, ":REG_NON_LOCAL_GOTO");
}

bool rtl_is_returns_twice_call(string_list rtl)
{
    return rtl_is_call(rtl) && has_note(rtl, ":REG_SETJMP");
}

bool rtl_is_noreturn_note(const char *line)
{
    return strstr(line, ":REG_NORETURN ");
}

static size_t parse_constant(const char *line)
{
    const char *constant = line ? strstr(line, "(const_int ") : nullptr;
    return constant ? strtoull(constant + strlen("(const_int "), nullptr, 10) : SIZE_MAX;
}

/* (use (mem:SI (reg:DI 31 sp) [0 S4 A64])), or over two lines with a (plus … (const_int 8)). */
static size_t parse_argument_end(const char *line, const char *next_line)
{
    bool has_offset = strstr(line, "(plus:");
    size_t offset = has_offset ? parse_constant(next_line) : 0;
    if (!strstr(line, " sp)") || offset > INT32_MAX)
        return SIZE_MAX;
    const char *size = strstr(has_offset ? next_line : line, " S");
    size_t bytes = size ? strtoul(size + 2, nullptr, 10) : 0;
    return bytes && bytes <= INT32_MAX ? offset + bytes : SIZE_MAX;
}

/* Returns the index of the line after a call's target address, which may span several lines and
 * contain constants. */
static size_t skip_call_address(string_list rtl, size_t line)
{
    const char *text = strstr(rtl.items[line], "(mem");
    for (int depth = 0; text; text = rtl.items[++line]) {
        for (; *text; text++) {
            depth += (*text == '(') - (*text == ')');
            if (depth == 0)
                return line + 1;
        }
    }
    return line;
}

/* x86 gives the total as the call's second operand. The others list each argument's slot. */
size_t rtl_get_stack_argument_size(string_list rtl)
{
    size_t max_size = 0;
    bool has_call = false;
    for (size_t i = 0; i < rtl.count; i++) {
        size_t size = 0;
        if (strstr(rtl.items[i], "(call (mem")) {
            size = parse_constant(rtl.items[skip_call_address(rtl, i)]);
            has_call = true;
        } else if (strstr(rtl.items[i], "(use (mem")) {
            size = parse_argument_end(rtl.items[i], rtl.items[i + 1]);
        }
        max_size = size > max_size ? size : max_size;
    }
    return has_call ? max_size : SIZE_MAX;
}

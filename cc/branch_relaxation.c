#include "branch_relaxation.h"

#include "statement.h"

#include <stdlib.h>

static bool is_target_in_range(const statement *body, size_t count, size_t branch_index,
                               size_t range)
{
    const char *target = get_last_operand(&body[branch_index]);
    for (int step = -1; step <= 1; step += 2) {
        for (size_t i = branch_index, distance = 0; i < count && distance < range;
             i += (size_t)step) {
            if (strcmp(body[i].label, target) == 0)
                return true;
            distance += is_instruction(&body[i]);
        }
    }
    /* A branch to a label of inline assembly is left as written. */
    return !starts_with(target, ".L");
}

static const char *get_inverse_branch(const cpu *cpu, const char *branch)
{
    string_list pairs = {};
    append_split(&pairs, cpu->short_branches, " ");
    size_t i = 0;
    while (strcmp(pairs.items[i], branch) != 0)
        i += 2;
    return pairs.items[i + 1];
}

static const char *widen_branch(const cpu *cpu, const statement *branch)
{
    const char *target = get_last_operand(branch);
    return format_string(
        "\t%s %.*s8617f\n\t%s %s\n8617:", get_inverse_branch(cpu, branch->operation),
        (int)(target - branch->operands), branch->operands, cpu->long_branch, target);
}

/* gcc's aarch64 tables hold distances from a label .LrtxN, in the narrowest type that fits:
 *
 *     ldrb w0, [x1,w0,uxtw]            .byte (.L5 - .Lrtx4) / 4
 *     adr  x1, .Lrtx4
 *     add  x0, x1, w0, sxtb #2 */
static void widen_jump_table(const statement *body, const char **lines, size_t index, size_t count)
{
    const statement *current = &body[index];
    if (matches_any(current->operation, ".byte .2byte .hword") &&
        matches_any(current->operands, "(*.Lrtx*)*4"))
        lines[index] = format_string("\t.word %s", current->operands);
    if (strcmp(current->operation, "adr") != 0 || !starts_with(get_last_operand(current), ".Lrtx"))
        return;
    const char *load_extension = index > 0 ? strstr(body[index - 1].operands, "uxtw") : nullptr;
    const char *add_extension =
        index + 1 < count ? strstr(body[index + 1].operands, "sxt") : nullptr;
    if (!load_extension || !add_extension)
        die("%s: has a jump table of an unknown form", body[0].label);
    const char *load_operands = body[index - 1].operands;
    const char *add_operands = body[index + 1].operands;
    lines[index - 1] =
        format_string("\tldr %.*suxtw #2]", (int)(load_extension - load_operands), load_operands);
    lines[index + 1] =
        format_string("\tadd %.*ssxtw #2", (int)(add_extension - add_operands), add_operands);
}

void relax_branches(const cpu *cpu, string_list *lines, size_t first)
{
    if (!cpu->short_branches)
        return;
    size_t count = lines->count - first;
    statement *body = allocate_zeroed(count * sizeof *body);
    for (size_t i = 0; i < count; i++)
        body[i] = parse_statement(cpu, lines->items[first + i]);
    for (size_t i = 0; i < count; i++) {
        widen_jump_table(body, lines->items + first, i, count);
        if (matches_any(body[i].operation, cpu->short_branches) &&
            !is_target_in_range(body, count, i, cpu->short_branch_range))
            lines->items[first + i] = widen_branch(cpu, &body[i]);
    }
    free(body);
}

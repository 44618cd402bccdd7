#include "flow_graph.h"

#include "gcc_rtl.h"

#include <stdlib.h>

constexpr size_t MAX_REMEMBERED_RULES = 8;

bool is_same_rule(cfa_rule left, cfa_rule right)
{
    return left.offset == right.offset && strcmp(left.base, right.base) == 0;
}

/* Inline assembly may have code in other sections, so its jumps are assumed to fall through too. */
bool can_fall_through(const flow_node *node)
{
    if (node->statement->is_inline)
        return node->effect.stack_change || is_same_rule(node[0].rule, node[1].rule);
    if (node->effect.flow == CALLS || node->effect.flow == TRAPS)
        return !node->is_noreturn && is_same_rule(node[0].rule, node[1].rule);
    return node->effect.flow != JUMPS && node->effect.flow != RETURNS;
}

static const char *parse_cfa_base(const cpu *cpu, const char *operands)
{
    const char *name = copy_prefix(operands, strcspn(operands, ", \t"));
    return matches_any(name, cpu->stack_pointer_names) ? "sp" : name;
}

typedef struct {
    cfa_rule current, remembered[MAX_REMEMBERED_RULES];
    size_t remembered_count;
} cfa_reader;

static void read_cfi_directive(cfa_reader *reader, const cpu *cpu, const statement *directive)
{
    const char *name = directive->operation + strlen(".cfi_");
    cfa_rule *rule = &reader->current;
    int64_t number = discard_if_out_of_range(strtoll(get_last_operand(directive), nullptr, 0));
    if (strcmp(name, "startproc") == 0)
        *rule = (cfa_rule){"sp", (int64_t)cpu->return_address_size};
    if (matches_any(name, "def_cfa def_cfa_register"))
        rule->base = parse_cfa_base(cpu, directive->operands);
    if (matches_any(name, "def_cfa def_cfa_offset"))
        rule->offset = number;
    if (strcmp(name, "adjust_cfa_offset") == 0)
        rule->offset += number;
    if (strcmp(name, "escape") == 0 && strtol(directive->operands, nullptr, 0) == 0x0f)
        *rule = (cfa_rule){"expression", 0}; /* DW_CFA_def_cfa_expression */
    if (strcmp(name, "remember_state") == 0 && reader->remembered_count < MAX_REMEMBERED_RULES)
        reader->remembered[reader->remembered_count++] = *rule;
    if (strcmp(name, "restore_state") == 0 && reader->remembered_count)
        *rule = reader->remembered[--reader->remembered_count];
}

size_t find_label(symbol_table *table, function_body body, size_t branch_index, const char *label)
{
    size_t length = strspn(label, "0123456789");
    if (length && matches_any(label + length, "f b")) {
        size_t step = label[length] == 'f' ? 1 : SIZE_MAX;
        const char *number = copy_prefix(label, length);
        for (size_t i = branch_index + (step == 1); i > body.first && i < body.end; i += step) {
            if (strcmp(body.statements[i].label, number) == 0)
                return i;
        }
        return 0;
    }
    size_t label_index =
        ends_with(label, "$local") ? 0 : intern_symbol(table, label)->statement_index;
    return label_index > body.first && label_index < body.end ? label_index : 0;
}

flow_graph build_flow_graph(const cpu *cpu, symbol_table *table, function_body body)
{
    flow_graph graph = {.cpu = cpu,
                        .nodes = allocate_zeroed((body.end - body.first) * sizeof(flow_node))};
    size_t *node_indexes = allocate_zeroed((body.end - body.first) * sizeof(size_t));
    cfa_reader reader = {.current = {"sp", (int64_t)cpu->return_address_size}};
    for (size_t i = body.first; i < body.end; i++) {
        const statement *statement = &body.statements[i];
        node_indexes[i - body.first] = graph.node_count;
        flow_node *next = &graph.nodes[graph.node_count];
        next->is_noreturn |= rtl_is_noreturn_note(statement->comment);
        if (starts_with(statement->operation, ".cfi_")) {
            read_cfi_directive(&reader, cpu, statement);
        } else if (is_instruction(statement)) {
            next->statement = statement;
            next->effect = cpu->decode(cpu, statement);
            next->rule = reader.current;
            graph.node_count++;
        }
    }
    for (size_t i = 0; i < graph.node_count; i++) {
        flow_node *node = &graph.nodes[i];
        size_t branch_index = (size_t)(node->statement - body.statements);
        const char *label = node->effect.target;
        size_t label_index = label ? find_label(table, body, branch_index, label) : 0;
        bool has_target = label_index && node_indexes[label_index - body.first] < graph.node_count;
        node->target = has_target ? node_indexes[label_index - body.first] : NO_NODE;
        if (has_target)
            graph.nodes[node->target].starts_block = true;
        node->starts_block |= i == 0 || !can_fall_through(node - 1);
    }
    free(node_indexes);
    return graph;
}

/* A function's control-flow graph, with one node for each instruction, in source order. */
#ifndef WEFT_CC_FLOW_GRAPH_H
#define WEFT_CC_FLOW_GRAPH_H

#include "instruction_effect.h"
#include "statement.h"
#include "symbol_table.h"

constexpr size_t NO_NODE = SIZE_MAX;

/* How the unwind information computes the canonical frame address (CFA). */
typedef struct {
    const char *base; /* "sp", another register as it is spelled, or "expression" */
    int64_t offset;
} cfa_rule;

typedef struct {
    const statement *statement;
    effect effect;
    cfa_rule rule;    /* in effect before the instruction */
    size_t target;    /* the node that it jumps or branches to, or NO_NODE */
    bool is_noreturn; /* gcc only. With clang, calls have no pushed arguments; see cpu_x86_64.c */
    bool starts_block;
} flow_node;

typedef struct {
    const cpu *cpu;
    flow_node *nodes; /* the caller frees it */
    size_t node_count;
} flow_graph;

/* In `table`, each label's symbol must have its statement_index. */
flow_graph build_flow_graph(const cpu *cpu, symbol_table *table, function_body body);

bool is_same_rule(cfa_rule left, cfa_rule right);

/* Whether control can pass from `node` to the next node, which must exist. */
bool can_fall_through(const flow_node *node);

/* Returns the statement index of `label`, as named by the branch at `branch_index`, or 0 if the
 * label is outside `body`. */
size_t find_label(symbol_table *table, function_body body, size_t branch_index, const char *label);

#endif

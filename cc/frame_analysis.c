/* An abstract interpretation over the function's control-flow graph, to a fixed point. It tracks
 * the depth of the stack pointer; see abstract_state.h.
 *
 * It rests on two properties of compiled code:
 *
 *   1. Setting the stack pointer from an untracked value, with no call afterwards, is an epilogue.
 *      If a call does follow, the frame counts as dynamic.
 *   2. Both ends of an edge have the same rule for the canonical frame address (CFA). That finds
 *      the edges that assembly does not show, to jump table targets and landing pads, and excludes
 *      the one after a call that does not return. */
#include "frame_analysis.h"

#include "abstract_state.h"

#include <stdlib.h>

typedef struct {
    abstract_state *entry; /* null until the block is reached */
    bool is_queued, has_implicit_predecessors;
} block_state;

/* The join of the states at every call, or at every indirect jump, that has this rule. A call's
 * depth may include pushed arguments, which the unwinder removes. So that they do not accumulate
 * in a loop through a landing pad, that join is frozen when it is first used. */
typedef struct {
    cfa_rule rule;
    bool is_call, is_frozen;
    abstract_state *state;
} implicit_source;

typedef struct {
    flow_graph graph;
    frame_summary summary;
    block_state *blocks; /* indexed by the block's first node */
    size_t *queue, queue_length;
    implicit_source *sources;
    size_t source_count;
    bool has_changed;
} analysis;

static void add_edge(analysis *analysis, const abstract_state *state, size_t index)
{
    block_state *block = &analysis->blocks[index];
    if (!join_states(&analysis->summary, &block->entry, state, &analysis->graph.nodes[index]) ||
        block->is_queued)
        return;
    block->is_queued = analysis->has_changed = true;
    analysis->queue[analysis->queue_length++] = index;
}

static implicit_source *find_source(const analysis *analysis, cfa_rule rule, bool is_call)
{
    for (size_t i = 0; i < analysis->source_count; i++) {
        if (analysis->sources[i].is_call == is_call &&
            is_same_rule(analysis->sources[i].rule, rule))
            return &analysis->sources[i];
    }
    return nullptr;
}

static void add_implicit_source(analysis *analysis, const abstract_state *state,
                                const flow_node *node)
{
    bool is_call = node->effect.flow == CALLS;
    implicit_source *source = find_source(analysis, node->rule, is_call);
    if (!source) {
        source = &analysis->sources[analysis->source_count++];
        *source = (implicit_source){.rule = node->rule, .is_call = is_call};
    }
    if (!source->is_frozen)
        join_states(&analysis->summary, &source->state, state, node);
}

static void execute_block(analysis *analysis, size_t index)
{
    abstract_state state = *analysis->blocks[index].entry;
    do {
        const flow_node *node = &analysis->graph.nodes[index];
        execute_node(&analysis->summary, &analysis->graph, &state, index);
        if (node->target != NO_NODE)
            add_edge(analysis, &state, node->target);
        else if (node->effect.flow == CALLS || (node->effect.flow == JUMPS && !node->effect.target))
            add_implicit_source(analysis, &state, node);
        if (++index == analysis->graph.node_count || !can_fall_through(node))
            return;
    } while (!analysis->graph.nodes[index].starts_block);
    add_edge(analysis, &state, index);
}

static void propagate_from(analysis *analysis, const abstract_state *state, size_t index)
{
    add_edge(analysis, state, index);
    while (analysis->queue_length) {
        index = analysis->queue[--analysis->queue_length];
        analysis->blocks[index].is_queued = false;
        if (!analysis->summary.refusal_reason)
            execute_block(analysis, index);
    }
}

static void find_fixed_point(analysis *analysis)
{
    abstract_state entry = make_state(0);
    propagate_from(analysis, &entry, 0);
    while (analysis->has_changed && !analysis->summary.refusal_reason) {
        analysis->has_changed = false;
        for (size_t i = 0; i < analysis->graph.node_count; i++) {
            const flow_node *node = &analysis->graph.nodes[i];
            block_state *block = &analysis->blocks[i];
            if (!node->starts_block || (block->entry && !block->has_implicit_predecessors))
                continue;
            implicit_source *source =
                find_source(analysis, node->rule, false) ?: find_source(analysis, node->rule, true);
            if (!source)
                continue;
            source->is_frozen = source->is_call;
            block->has_implicit_predecessors = true;
            propagate_from(analysis, source->state, i);
        }
    }
    /* The remaining blocks appear unreachable. Assume that they start at the greatest depth. */
    abstract_state deepest = make_state(analysis->summary.max_depth);
    for (size_t i = 0; i < analysis->graph.node_count; i++) {
        if (analysis->graph.nodes[i].starts_block && !analysis->blocks[i].entry)
            propagate_from(analysis, &deepest, i);
    }
}

static void reset_analysis(analysis *analysis)
{
    for (size_t i = 0; i < analysis->graph.node_count; i++) {
        free(analysis->blocks[i].entry);
        analysis->blocks[i].entry = nullptr;
        analysis->blocks[i].has_implicit_predecessors = false;
    }
    while (analysis->source_count)
        free(analysis->sources[--analysis->source_count].state);
}

frame_bound measure_frame(const cpu *cpu, symbol_table *table, function_body body, bool uses_alloca)
{
    size_t capacity = body.end - body.first;
    analysis analysis = {
        .graph = build_flow_graph(cpu, table, body),
        .blocks = allocate_zeroed(capacity * sizeof(block_state)),
        .queue = allocate_zeroed(capacity * sizeof(size_t)),
        .sources = allocate_zeroed(capacity * sizeof(implicit_source)),
        .summary = {.is_dynamic = uses_alloca},
    };
    bool uses_vector_length = false;
    for (size_t i = 0; i < analysis.graph.node_count; i++)
        uses_vector_length |= analysis.graph.nodes[i].effect.uses_vector_length;
    if (analysis.graph.node_count)
        find_fixed_point(&analysis);
    /* Scalable vectors on the stack also make a frame dynamic. */
    if (analysis.summary.refusal_reason ? uses_vector_length
                                        : analysis.summary.has_call_at_unknown_depth) {
        reset_analysis(&analysis);
        analysis.summary.is_dynamic = true;
        analysis.summary.refusal_reason = nullptr;
        find_fixed_point(&analysis);
    }
    reset_analysis(&analysis);
    free(analysis.graph.nodes);
    free(analysis.blocks);
    free(analysis.queue);
    free(analysis.sources);
    size_t size = ((size_t)analysis.summary.max_depth + cpu->return_address_size + 7) & ~(size_t)7;
    return (frame_bound){size, analysis.summary.is_dynamic, analysis.summary.refusal_reason};
}

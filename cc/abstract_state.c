#include "abstract_state.h"

#include "../src/base/split_stack_abi.h"

constexpr unsigned WIDENING_THRESHOLD = 8;
constexpr unsigned MAX_DEPTH_INCREASES = 64;
constexpr size_t PROBE_LOOKAHEAD = 3;
constexpr int64_t MIN_PROBE_INTERVAL = 1024;

static abstract_value make_value(int kind, int64_t number)
{
    if (!is_in_range(number))
        return (abstract_value){kind == CONSTANT ? UNTRACKED : UNBOUNDED_STACK_ADDRESS, 0};
    return (abstract_value){kind, number};
}

static abstract_value evaluate_operand(const abstract_state *state, operand operand)
{
    if (operand.index == IMMEDIATE)
        return make_value(CONSTANT, operand.immediate);
    return operand.index >= 0 ? state->registers[operand.index] : (abstract_value){};
}

static abstract_value evaluate_constants(const effect *effect, int64_t left, int64_t right)
{
    switch (effect->operation) {
    case ADD:
        return make_value(CONSTANT, left + right);
    case SUBTRACT:
        return make_value(CONSTANT, left - right);
    case SHIFT_LEFT:
        return right >= 0 && right < 22 ? make_value(CONSTANT, left * ((int64_t)1 << right))
                                        : (abstract_value){};
    case INSERT_HALFWORD:
        return make_value(CONSTANT,
                          (int64_t)(((uint64_t)left & ~((uint64_t)0xffff << effect->shift)) |
                                    (uint64_t)right << effect->shift));
    default:
        return (abstract_value){};
    }
}

static abstract_value evaluate_operation(const abstract_state *state, const effect *effect)
{
    operation operation = effect->operation;
    abstract_value left = evaluate_operand(state, effect->left);
    abstract_value right = evaluate_operand(state, effect->right);
    if (operation == LOAD)
        return (abstract_value){};
    if (operation == UNKNOWN_OPERATION)
        return (abstract_value){UNBOUNDED_STACK_ADDRESS, 0};
    if (operation == ADD && effect->shift)
        left = left.kind == CONSTANT ? make_value(CONSTANT, left.number * (1 << effect->shift))
                                     : (abstract_value){};
    if ((operation == ADD || operation == AND) && right.kind >= STACK_ADDRESS) {
        abstract_value address = right;
        right = left;
        left = address;
    }
    if (left.kind == CONSTANT && right.kind == CONSTANT)
        return evaluate_constants(effect, left.number, right.number);
    if (left.kind < STACK_ADDRESS)
        return (abstract_value){};

    if (left.kind == SHIFTED_STACK_ADDRESS && operation == SHIFT_LEFT)
        return make_value(STACK_ADDRESS, left.number);
    if (left.kind == STACK_ADDRESS && right.kind == CONSTANT) {
        if (operation == ADD || operation == SUBTRACT)
            return make_value(STACK_ADDRESS,
                              left.number + (operation == ADD ? -right.number : right.number));
        /* Aligning down: the stack pointer is always a multiple of 8. */
        if (operation == AND && right.number < 0)
            return make_value(STACK_ADDRESS, left.number + (~right.number & ~7));
        if (operation == SHIFT_RIGHT && right.number >= 0 && right.number < 32)
            return make_value(SHIFTED_STACK_ADDRESS, left.number + ((int64_t)1 << right.number));
    }
    return (abstract_value){UNBOUNDED_STACK_ADDRESS, 0};
}

static void set_refusal_reason(frame_summary *summary, const char *reason, const flow_node *node)
{
    if (!summary->refusal_reason)
        summary->refusal_reason = format_string(
            "%s, at `%s %s`", reason, node->statement->operation, node->statement->operands);
}

static void update_max_depth(frame_summary *summary, int64_t depth)
{
    summary->max_depth = depth > summary->max_depth ? depth : summary->max_depth;
}

/* A probe loop lowers the stack pointer by a page at a time, and compares it with a register that
 * has the final value. Returns that depth, or -1 if the instruction is not in such a loop. */
static int64_t find_probe_depth(const flow_graph *graph, const abstract_state *state, size_t index)
{
    for (size_t i = index + 1; i <= index + PROBE_LOOKAHEAD && i < graph->node_count; i++) {
        const effect *next = &graph->nodes[i].effect;
        if (next->operation != COMPARE && next->operation != NO_OPERATION)
            break;
        if (next->operation != COMPARE ||
            (next->left.index == STACK_POINTER) == (next->right.index == STACK_POINTER))
            continue;
        abstract_value end =
            evaluate_operand(state, next->left.index == STACK_POINTER ? next->right : next->left);
        if (end.kind == STACK_ADDRESS && end.number >= state->registers[STACK_POINTER].number)
            return end.number;
    }
    return -1;
}

static void assign_stack_pointer(frame_summary *summary, const flow_graph *graph,
                                 abstract_state *state, size_t index, abstract_value result)
{
    int64_t *depth = &state->registers[STACK_POINTER].number;
    if (result.kind == STACK_ADDRESS) {
        int64_t step = result.number - *depth;
        int64_t probe_depth =
            step >= MIN_PROBE_INTERVAL ? find_probe_depth(graph, state, index) : -1;
        *depth = probe_depth < 0 ? result.number : probe_depth;
        update_max_depth(summary, probe_depth < 0 ? *depth : *depth + step); /* it may overshoot */
    } else if (result.kind == UNTRACKED) {
        /* Inline assembly that switches stacks resumes on this one. */
        state->is_depth_unknown |= !graph->nodes[index].statement->is_inline;
    } else if (!summary->is_dynamic) {
        set_refusal_reason(summary, "moves the stack pointer by an unknown amount",
                           &graph->nodes[index]);
    }
}

void execute_node(frame_summary *summary, const flow_graph *graph, abstract_state *state,
                  size_t index)
{
    const flow_node *node = &graph->nodes[index];
    const effect *effect = &node->effect;
    int64_t *depth = &state->registers[STACK_POINTER].number;
    /* The unwind information is a second lower bound. Where it returns from a frame pointer to the
     * stack pointer, it also has the exact depth, which a restore from a register may have lost. */
    if (strcmp(node->rule.base, "sp") == 0) {
        int64_t described_depth = node->rule.offset - (int64_t)graph->cpu->return_address_size;
        update_max_depth(summary, described_depth);
        if (index && strcmp(node[-1].rule.base, "sp") != 0) {
            *depth = described_depth;
            state->is_depth_unknown = false;
        }
    }
    summary->has_call_at_unknown_depth |= effect->flow == CALLS && state->is_depth_unknown;
    if (effect->stack_offset < 0)
        update_max_depth(summary, *depth - discard_if_out_of_range(effect->stack_offset) -
                                      WEFT_MIN_SEGMENT_RED_ZONE);

    abstract_value result = evaluate_operation(state, effect);
    if (effect->destination == STACK_POINTER)
        assign_stack_pointer(summary, graph, state, index, result);
    else if (effect->destination >= 0)
        state->registers[effect->destination] = result;
    *depth -= discard_if_out_of_range(effect->stack_change);
    update_max_depth(summary, *depth);
    uint64_t clobbered = effect->flow == CALLS ? UINT32_MAX : effect->clobbered;
    for (; clobbered; clobbered &= clobbered - 1)
        state->registers[__builtin_ctzll(clobbered)] = (abstract_value){};
}

bool join_states(frame_summary *summary, abstract_state **stored, const abstract_state *incoming,
                 const flow_node *node)
{
    abstract_state *joined = *stored;
    if (!joined) {
        *stored = allocate_zeroed(sizeof(abstract_state));
        memcpy((*stored)->registers, incoming->registers, sizeof incoming->registers);
        (*stored)->is_depth_unknown = incoming->is_depth_unknown;
        return true;
    }
    bool has_changed = incoming->is_depth_unknown && !joined->is_depth_unknown;
    joined->is_depth_unknown |= has_changed;
    for (int i = 0; i < REGISTER_COUNT; i++) {
        abstract_value *stored_value = &joined->registers[i];
        abstract_value incoming_value = incoming->registers[i];
        bool are_addresses =
            stored_value->kind == STACK_ADDRESS && incoming_value.kind == STACK_ADDRESS;
        if (stored_value->kind == UNTRACKED ||
            (stored_value->kind == incoming_value.kind &&
             stored_value->number == incoming_value.number) ||
            (are_addresses && stored_value->number > incoming_value.number))
            continue;
        /* In a dynamic frame, an allocation in a loop is covered by WEFT_ALLOCA_STACK_SIZE. */
        if (i == STACK_POINTER && summary->is_dynamic)
            continue;
        if (i == STACK_POINTER && ++joined->depth_increase_count > MAX_DEPTH_INCREASES)
            set_refusal_reason(summary, "lowers the stack pointer in a loop", node);
        bool is_widened = i != STACK_POINTER && joined->change_count >= WIDENING_THRESHOLD;
        *stored_value = are_addresses && !is_widened ? incoming_value : (abstract_value){};
        has_changed = true;
    }
    joined->change_count += has_changed;
    return has_changed;
}

abstract_state make_state(int64_t depth)
{
    return (abstract_state){.registers[STACK_POINTER] = {STACK_ADDRESS, depth}};
}

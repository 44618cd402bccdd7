/* The domain of the frame analysis, and its transfer and join functions. A register holds a
 * constant, an address at a bounded depth below the entry stack pointer, or neither. */
#ifndef WEFT_CC_ABSTRACT_STATE_H
#define WEFT_CC_ABSTRACT_STATE_H

#include "flow_graph.h"

typedef struct {
    enum {
        UNTRACKED,
        CONSTANT,
        STACK_ADDRESS,
        SHIFTED_STACK_ADDRESS, /* shifted right, to be aligned by shifting it back */
        UNBOUNDED_STACK_ADDRESS,
    } kind;
    int64_t number; /* the constant, or the greatest depth */
} abstract_value;

typedef struct {
    abstract_value registers[REGISTER_COUNT];
    bool is_depth_unknown; /* the stack pointer was set from an untracked value */
    unsigned change_count, depth_increase_count;
} abstract_state;

/* The results so far, over all paths through a function. */
typedef struct {
    int64_t max_depth;
    bool is_dynamic, has_call_at_unknown_depth;
    const char *refusal_reason;
} frame_summary;

/* The state in which only the stack pointer is tracked, at `depth`. */
abstract_state make_state(int64_t depth);

/* Applies the instruction at node `index` to `state`. */
void execute_node(frame_summary *summary, const flow_graph *graph, abstract_state *state,
                  size_t index);

/* Joins `incoming` into `*stored`, which is allocated if it is null. Returns whether it changed. */
bool join_states(frame_summary *summary, abstract_state **stored, const abstract_state *incoming,
                 const flow_node *node);

#endif

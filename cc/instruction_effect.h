/* An instruction's effect on registers and on control flow, as far as the stack pointer can depend
 * on them. An unrecognised instruction is assumed to overwrite its operands. */
#ifndef WEFT_CC_INSTRUCTION_EFFECT_H
#define WEFT_CC_INSTRUCTION_EFFECT_H

#include <stdint.h>

/* General registers are numbered below 32, except the stack pointer. */
enum : int { NO_REGISTER = -1, IMMEDIATE = -2, STACK_POINTER = 32, REGISTER_COUNT };

typedef struct {
    int index; /* of a register, IMMEDIATE, or NO_REGISTER for any other operand */
    int64_t immediate;
} operand;

typedef enum {
    NO_OPERATION,
    COMPARE,
    /* destination = left OPERATION right */
    ADD,
    SUBTRACT,
    AND,
    SHIFT_LEFT,
    SHIFT_RIGHT,
    INSERT_HALFWORD, /* `right` replaces the 16 bits at `shift` */
    LOAD,            /* from memory */
    UNKNOWN_OPERATION,
} operation;

typedef enum { CONTINUES, CALLS, TRAPS, BRANCHES, JUMPS, RETURNS } control_flow;

typedef struct effect {
    operation operation;
    int destination;
    operand left, right;
    unsigned shift;       /* ADD shifts `left` by this, and INSERT_HALFWORD `right` */
    int64_t stack_change; /* by a push, a pop or a writeback, after the operation */
    int64_t stack_offset; /* of a memory operand based on the stack pointer */
    uint64_t clobbered;   /* a bit for each register that may have an unknown value afterwards */
    control_flow flow;
    const char *target; /* of a branch or jump; null if it is indirect */
    bool uses_vector_length;
} effect;

/* Larger constants are not tracked, so that sums of constants cannot overflow. */
constexpr int64_t MAX_CONSTANT = (int64_t)1 << 40;

static inline bool is_in_range(int64_t number)
{
    return number > -MAX_CONSTANT && number < MAX_CONSTANT;
}

static inline int64_t discard_if_out_of_range(int64_t number)
{
    return is_in_range(number) ? number : 0;
}

#endif

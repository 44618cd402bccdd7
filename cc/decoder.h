/* The parts of instruction decoding that the CPUs share. */
#ifndef WEFT_CC_DECODER_H
#define WEFT_CC_DECODER_H

#include "instruction_effect.h"
#include "statement.h"

constexpr size_t MAX_OPERANDS = 6;

typedef struct {
    const char *text[MAX_OPERANDS]; /* "" past the last */
    operand value[MAX_OPERANDS];
    size_t count;
} operand_list;

/* Returns the index of a register, or NO_REGISTER. */
typedef int register_parser(const char *name);

operand make_immediate(int64_t value);

/* Returns NO_REGISTER unless `digits` starts with a number below `limit`. */
int parse_register_number(const char *digits, int limit);

/* Splits `text` at the commas that are outside brackets. */
operand_list parse_operands(const char *text, register_parser *parse_register);

/* Parses displacement(base), with no index. Any other operand gives the index NO_REGISTER. */
operand parse_based_address(const char *text, register_parser *parse_register);

/* The effect of an instruction that may write any register in `operands` but the stack pointer. */
effect make_default_effect(const char *operands, register_parser *parse_register);

void set_operation(effect *effect, operation operation, int destination, operand left,
                   operand right);

/* `target` is the operand that holds the label, if `instruction` is a direct jump or branch. */
void set_flow(effect *effect, const cpu *cpu, const statement *instruction, const char *target);

/* Sets `stack_offset` if an operand in `list` is a displacement from the stack pointer. */
void read_stack_offset(effect *effect, const operand_list *list, register_parser *parse_register);

#endif

/* Parses the assembly that gcc and clang write. */
#ifndef WEFT_CC_STATEMENT_H
#define WEFT_CC_STATEMENT_H

#include "cpu.h"

/* A part that the line lacks is "". */
typedef struct statement {
    const char *label;
    const char *operation; /* a mnemonic or a directive */
    const char *operands;
    const char *comment; /* of an instruction or an otherwise empty line */
    const char *line;    /* to copy to the output; null after the first statement of a line */
    bool is_inline;      /* it is from inline assembly */
} statement;

/* A function within the statements of a file. */
typedef struct {
    const statement *statements;
    size_t first; /* the index of its label */
    size_t end;   /* the index of its .size directive */
} function_body;

statement parse_statement(const cpu *cpu, const char *line);

/* Returns the statements of a whole file, and their number in `*count`. */
statement *parse_assembly(const cpu *cpu, const char *assembly, size_t *count);

bool is_instruction(const statement *statement);

/* Whether a call or jump goes through a pointer. */
bool is_indirect(const cpu *cpu, const statement *statement);

/* A copy of [start, end) without leading and trailing blanks. */
const char *trim_blanks(const char *start, const char *end);

/* The length of the symbol that `text` begins with, quotes included. */
size_t get_symbol_length(const char *text);

/* The operand after the last comma. */
const char *get_last_operand(const statement *statement);

#endif

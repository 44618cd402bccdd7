/* The symbols of one assembly file: their linkage, and the compiler's report on functions. */
#ifndef WEFT_CC_SYMBOL_TABLE_H
#define WEFT_CC_SYMBOL_TABLE_H

#include "text.h"

typedef struct symbol {
    const char *name;
    struct symbol *alias_target;
    bool is_defined, is_function, is_global, is_weak, is_hidden;
    bool is_redirected; /* an ifunc, a weakref or a versioned name, which may resolve elsewhere */
    bool is_compiler_generated; /* its label is not from inline assembly */
    bool has_thunk;
    const char *entry_label; /* a local label at its stack check */
    size_t statement_index;  /* of its label */

    /* From the compiler's report. */
    bool is_reported;
    bool uses_alloca;
    bool calls_returns_twice; /* clang only, whose assembly does not say which call it is */
    size_t block_count;
    size_t reported_frame_size;     /* 0 from gcc */
    size_t max_stack_argument_size; /* over all its calls; clang only */
    const char *refusal_reason;     /* why it cannot be split-stack code, or null */
} symbol;

typedef struct {
    void *tree;
} symbol_table;

/* Finds or creates the symbol. Quotes around `name` are ignored. */
symbol *intern_symbol(symbol_table *table, const char *name);

#endif

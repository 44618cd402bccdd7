/* Decides which calls can go directly to their callee, and emits symbol thunks for the others.
 *
 *   Call thunk     One for each module. It takes a target in a register, and splits the stack if
 * the target is non-split code that has too little stack. See runtime/common.s. Symbol thunk   One
 * for each callee that may be non-split code. It loads the callee's address and jumps to the call
 * thunk. */
#ifndef WEFT_CC_LINKAGE_H
#define WEFT_CC_LINKAGE_H

#include "statement.h"
#include "symbol_table.h"

#define CALL_THUNK "weft.call_thunk"

/* Other files call `f` as f.weft. That is an alias of `f` if `f` is split-stack code, and otherwise
 * of the symbol thunk, f.weft.thunk. */
#define CALL_SUFFIX ".weft"
#define SYMBOL_THUNK_SUFFIX ".weft.thunk"

typedef struct {
    const compilation_target *target;
    symbol_table *table;
    string_list global_names, thunk_names;
} linkage;

/* Appends the lines of `template`, with `first` for {0} and `second` for {1}. */
void emit_template(string_list *output, const char *template, const char *first,
                   const char *second);

/* Records what the label or directive in the statement at `index` says about a symbol. */
void record_linkage(linkage *linkage, const statement *statement, size_t index);

/* Whether this file defines `function`, and the rewriter gives it a stack check. */
bool is_split_stack_function(const symbol *function);

/* Returns the label that a direct call to `callee` must use, and requests its thunk if needed. */
const char *resolve_call_target(linkage *linkage, symbol *callee);

/* Appends the runtime routines, the symbol thunks, and the aliases that override other files'
 * symbol thunks. */
void emit_linkage(linkage *linkage, string_list *output);

#endif

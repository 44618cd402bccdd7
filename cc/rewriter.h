/* Turns a compiler's assembly into split-stack code, which is safe on a stack of a few hundred
 * bytes.
 *
 *   - Each function starts with a stack check, which tests whether its frame fits.
 *   - A call to `g` in another file goes to `g.weft`. That is a weak symbol thunk, which the linker
 *     overrides if it finds a split-stack `g`. See linkage.h.
 *   - An indirect call goes through the call thunk, which tests for a stack check at the target.
 *   - An argument size marker, a no-op after each call, encodes how many bytes of stack arguments a
 *     stack split must copy to the new segment. */
#ifndef WEFT_CC_REWRITER_H
#define WEFT_CC_REWRITER_H

#include "cpu.h"
#include "symbol_table.h"

/* `table` holds the compiler's report. Returns the lines of the new assembly. If a function cannot
 * be made safe, exits with a message that names it and its source file. */
string_list rewrite_assembly(const compilation_target *target, const char *assembly,
                             symbol_table *table);

#endif

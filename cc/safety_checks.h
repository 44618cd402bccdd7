/* Refuses code that cannot be made safe on a split stack. A refusal exits with a message that names
 * the source file and the symbol. */
#ifndef WEFT_CC_SAFETY_CHECKS_H
#define WEFT_CC_SAFETY_CHECKS_H

#include "rewriter_state.h"

/* These return twice, so they must run on their caller's segment. */
#define SETJMP_NAMES "setjmp _setjmp sigsetjmp __sigsetjmp"

/* Refuses the current function. The formatted reason completes the sentence "it …". */
[[noreturn, gnu::format(printf, 2, 3)]] void refuse_function(const rewriter *state,
                                                             const char *format, ...);

/* Whether `label` is inside a function, and so is not a function's entry point. */
bool is_internal_label(const char *label);

/* Refuses `operands` that refer to setjmp, vfork or a ucontext function other than by a direct
 * call. Called through a pointer, setjmp would save a segment that is released before the jump. */
void check_address_references(const rewriter *state, const char *operands);

void check_directive(const rewriter *state, const statement *statement);
void check_inline_assembly(rewriter *state, const statement *statement);

#endif

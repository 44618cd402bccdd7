/* Redirects calls and tail calls to thunks, and emits their argument size markers. */
#ifndef WEFT_CC_CALL_REWRITER_H
#define WEFT_CC_CALL_REWRITER_H

#include "rewriter_state.h"

/* If `statement` is a call or a tail call, appends its replacement to the output and returns true.
 * Otherwise appends nothing. */
bool rewrite_call(rewriter *state, const statement *statement);

#endif

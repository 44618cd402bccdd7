/* Bare contexts: those that a program makes with weft_context_make. Switching to one leaves no
 * record, so the code that inspects a suspended fiber's stack detects them here. */
#ifndef WEFT_CONTEXT_HOSTED_BARE_CONTEXT_H
#define WEFT_CONTEXT_HOSTED_BARE_CONTEXT_H

#include "context/context.h"

/* The hosted part of weft_context_make. */
void weft_make_bare_context(weft_context *context, weft_stack stack, void (*entry)(void *),
                            void *arg);

/* Whether every live frame of `stack` is above the stack pointer of the suspended `context`. That
 * may not hold for a bare context, whose stack is elsewhere, or is an array in one of the frames.
 */
bool weft_is_innermost_on_stack(const weft_context *context, weft_stack stack);

#endif

/* Which parts of a suspended execution context's stacks are in use. */
#ifndef WEFT_CONTEXT_HOSTED_STACK_EXTENT_H
#define WEFT_CONTEXT_HOSTED_STACK_EXTENT_H

#include "context/context.h"

/* False if `execution` is inside a coroutine, or may be inside a bare context. */
bool weft_is_suspended_on_own_stack(const weft_execution_context *execution);

/* Visits the range below the live frames on the stack of each coroutine that `execution` is inside,
 * and on its own stack if `includes_own_stack`. It omits a stack whose extent is unknown. */
void weft_visit_unused_stack_ranges(const weft_execution_context *execution,
                                    bool includes_own_stack, weft_roots_fn visit, void *arg);

#endif

/* Propagates a cancellation or a changed deadline to every task that it covers. */
#ifndef WEFT_FIBER_CANCEL_H
#define WEFT_FIBER_CANCEL_H

#include "fiber/fiber.h"

/* The fibers that a change has yet to reach. It begins zeroed. */
typedef struct {
    weft_fiber *first;
} weft_cancel_worklist;

/* Applies a change to `scope`'s own reason or deadline. Needs its owner's lock. Once every lock is
 * released, pass `worklist` to the second. */
void weft_apply_scope_change(weft_scope_state *scope, weft_cancel_worklist *worklist);
void weft_propagate_cancellation(weft_cancel_worklist *worklist);

/* Cancels the fiber that the calling task is joining, if any. */
void weft_cancel_join_target(weft_fiber *self, unsigned reason);

/* Cancels `fiber` unless it is a scope's child, which inherits its cancellation. */
void weft_cancel_if_root(weft_fiber *fiber);

#endif

/* What cancel_state.c needs from scope.c, which depends on it. */
#ifndef WEFT_FIBER_SCOPE_INTERFACE_H
#define WEFT_FIBER_SCOPE_INTERFACE_H

#include "fiber/fiber.h"

/* For the calling task, once the lower bound on a deadline has passed: that of `scope`, which
 * covers `self`, or the inherited one if `scope` is null. Returns the cancel reason that applies
 * there, or 0. It cancels a scope that has expired and raises the bounds otherwise, so that later
 * calls need not repeat the search. The caller must hold no task's lock. Firmware does not call it.
 */
unsigned weft_resolve_deadline(const weft_fiber *self, weft_scope_state *scope);

#endif

/* The steps of a fiber's exit that both schedulers share. */
#ifndef WEFT_FIBER_EXIT_STEPS_H
#define WEFT_FIBER_EXIT_STEPS_H

#include "context/task_nesting.h"
#include "fiber/fiber_local.h"
#include "fiber/join.h"
#include "fiber/scope.h"

WEFT_LINK_ON_USE(weft_claim_exit_waiters);
WEFT_LINK_ON_USE(weft_claim_joiner);
WEFT_LINK_ON_USE(weft_destroy_fiber_locals);
WEFT_LINK_ON_USE(weft_fatal_unjoined_task);
WEFT_LINK_ON_USE(weft_scope_begin_child_exit);
WEFT_LINK_ON_USE(weft_scope_end_child_exit);

/* Runs on the fiber's own stack, and may block. */
static inline void weft_run_exit_destructors(weft_fiber *self)
{
    if (WEFT_UNLIKELY(self->execution.handlers))
        weft_fatal_unbalanced_cleanup();
    if (WEFT_UNLIKELY(weft_get_newest_task()))
        weft_fatal_unjoined_task("a fiber's exit");
    const weft_fiber_cold_data *cold_data = weft_get_cold_data(self);
    if (cold_data && cold_data->locals)
        weft_destroy_fiber_locals(self);
}

/* Hands the result to the fiber's scope, waiters and joiner, after which `self` may have been
 * freed. Returns a direct joiner to switch to, or null.
 *
 * `is_fast` asserts that the caller holds the fiber's lock, that it returned normally and was never
 * cancelled, and that nothing refers to it but a direct joiner on `worker`. It then skips FINISHED.
 * Otherwise `result` must be in `execution.value` too, and `exit_error` must be set. */
[[nodiscard]] WEFT_HOT_INLINE weft_fiber *weft_publish_exit(weft_worker *worker, weft_fiber *self,
                                                            void *result, const bool is_fast)
{
    weft_assert_on_worker(worker);
    weft_list waiters = {};
    int scope_error = 0;
    /* The fiber has closed its own scopes, so this is the one that it was spawned into. */
    weft_scope_state *scope = is_fast ? nullptr : self->scope;
    bool is_scope_locked = scope && weft_scope_begin_child_exit(scope, self);
    if (!is_fast) {
        weft_spin_lock(&self->lock);
        weft_set_state(self, WEFT_FIBER_ACTIVE, WEFT_FIBER_FINISHED);
        self->scope = nullptr;
        scope_error = self->is_lazy_task ? 0 : self->exit_error; /* its joiner may catch it */
        if (WEFT_UNLIKELY(self->exit_waiters.first))
            weft_claim_exit_waiters(self, &waiters);
        if (!(self->reference_flags & WEFT_REFERENCE_HANDLE)) {
            if (!WEFT_FIRMWARE && WEFT_UNLIKELY(self->joiner)) /* a direct join does not check */
                weft_fatal_fiber("weft_join", &self->execution, "has already been detached");
            weft_check_error_received(self);
        }
    }
    weft_op *join = self->joiner;
    bool is_direct = is_fast || self->is_direct_join_target;
    weft_fiber *joiner = is_fast || join ? join->task : nullptr;
    if (is_fast)
        weft_complete_join(self, join, result, true);
    else if (join && !weft_claim_joiner(self))
        joiner = nullptr;
    weft_unlock_and_release_fiber(
        worker, self, WEFT_REFERENCE_RUNNING | (joiner ? WEFT_REFERENCE_HANDLE : 0), is_fast);
    if (is_fast)
        return joiner;

    if (scope)
        weft_scope_end_child_exit(scope, is_scope_locked, scope_error);
    if (WEFT_UNLIKELY(waiters.first))
        weft_unpark_all(&waiters);
    if (!joiner)
        return nullptr;
    if (is_direct && WEFT_LIKELY(weft_fiber_get_worker(joiner) == worker)) {
        weft_trace_wake(worker, joiner);
        return joiner;
    }
    if (is_direct)
        weft_set_state(joiner, WEFT_FIBER_ACTIVE, WEFT_FIBER_WAKING);
    weft_unpark(join);
    return nullptr;
}

#endif

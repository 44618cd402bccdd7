#include "fiber/cancel_state.h"

#include "fiber/scope.h"
#include "fiber/scope_interface.h"
#include "fiber/wait.h"

void weft_update_cancel_state(weft_fiber *task)
{
    unsigned reason = weft_get_effective_reason(task);
    unsigned state =
        reason || weft_get_effective_deadline(task) == WEFT_NEVER ? reason : WEFT_HAS_DEADLINE;
    weft_store(&task->cancel_state, (unsigned char)state, RELEASE);
}

int64_t weft_get_deadline(weft_fiber *self)
{
    weft_spin_lock(&self->lock);
    int64_t deadline = weft_get_effective_deadline(self);
    weft_spin_unlock(&self->lock);
    return deadline;
}

/* The deadline's timer may be due and not yet fired. */
static unsigned check_deadline(const weft_fiber *self, weft_scope_state *scope, int64_t lower_bound)
{
    if (WEFT_LIKELY(!weft_is_deadline_passed(lower_bound)))
        return 0;
    return WEFT_FIRMWARE ? ETIMEDOUT : weft_resolve_deadline(self, scope);
}

unsigned weft_get_cancel_reason(weft_fiber *self)
{
    unsigned state = weft_load(&self->cancel_state, ACQUIRE);
    if (state > WEFT_HAS_DEADLINE)
        return state;
    if (weft_arch_get_thread_state()->running->coro_cancelled)
        return ECANCELED;
    return state ? check_deadline(self, self->scope, weft_get_deadline(self)) : 0;
}

/* Every enclosing scope is alive, because none can close before this task has left it. */
void weft_record_cancellation(weft_fiber *self)
{
    for (weft_scope_state *scope = self->scope; scope; scope = scope->outer) {
        if (!weft_load(&scope->reported_reason, RELAXED)) {
            weft_spin_lock(&scope->owner->lock);
            unsigned reason = scope->cancel_reason;
            int64_t lower_bound = scope->deadline;
            weft_spin_unlock(&scope->owner->lock);
            if (!reason && !(reason = check_deadline(self, scope, lower_bound)))
                return;
            weft_store(&scope->reported_reason, (unsigned char)reason, RELAXED);
        } else if (scope->outer && weft_load(&scope->outer->reported_reason, RELAXED)) {
            return;
        }
        if (scope->is_shielded)
            return;
    }
}

int weft_report_cancellation(weft_fiber *self)
{
    unsigned reason = weft_get_cancel_reason(self);
    if (reason)
        weft_record_cancellation(self);
    return -(int)reason;
}

int weft_poll_cancellation(void)
{
    weft_fiber *self = weft_get_current_task();
    if (self->execution.is_fiber)
        weft_poll_worker(weft_fiber_get_worker(self));
    return weft_report_cancellation(self);
}

/* Opening and closing scopes, and their children and timers.
 *
 * A child of a cancelled scope, unless it is the last, exits with only a release of `child_count`.
 * Everything else happens under the owner's lock. The close takes that lock last, so whoever ends
 * its wait has finished with the scope's memory first. The timer is changed and fired under its
 * worker's timer lock as well, which is taken first. */
#include "fiber/scope.h"

#include "context/coroutine.h"
#include "fiber/cancel.h"
#include "fiber/lazy_task.h"
#include "fiber/scope_interface.h"
#include "fiber/sleep.h"
#include "fiber/wait.h"

#include <weft/scope.h>

WEFT_LINK_ON_USE(weft_begin_task_level);
WEFT_LINK_ON_USE(weft_begin_scope_task_level);

static_assert(sizeof(weft_scope_state) <= sizeof(weft_scope), "a scope must fit its public type");

static void cancel_locked(weft_scope_state *scope, unsigned char reason, int error,
                          weft_cancel_worklist *worklist)
{
    weft_assert_locked(&scope->owner->lock);
    if (!scope->error)
        scope->error = error;
    if (scope->own_cancel_reason || scope->is_closed)
        return;
    scope->own_cancel_reason = reason;
    weft_apply_scope_change(scope, worklist);
}

static weft_sched *begin_scope_call(const weft_scope_state *scope)
{
    return scope->timer_worker ? weft_begin_call(weft_worker_get_scheduler(scope->timer_worker))
                               : nullptr;
}

static void cancel_scope(weft_scope_state *scope, unsigned char reason, int error)
{
    weft_cancel_worklist worklist = {};
    weft_fiber *owner = scope->owner;
    weft_sched *call = begin_scope_call(scope);
    weft_spin_lock(&owner->lock);
    cancel_locked(scope, reason, error, &worklist);
    weft_spin_unlock(&owner->lock);
    weft_propagate_cancellation(&worklist);
    weft_end_call(call);
}

void weft_scope_cancel(weft_scope *scope)
{
    cancel_scope(weft_get_scope_state(scope), ECANCELED, 0);
}

void weft_scope_fail(weft_scope *scope, int error)
{
    if (error > 0)
        weft_fatal_value("weft_scope_fail", "error", error, "a negative errno value");
    cancel_scope(weft_get_scope_state(scope), ECANCELED, error);
}

static void expire_scope(weft_timer *timer)
{
    cancel_scope(WEFT_CONTAINER_OF(timer, weft_scope_state, timer), ETIMEDOUT, 0);
}

#if !WEFT_FIRMWARE
/* Recomputes the lower bounds of `scope` and of everything that it covers. */
static void raise_lower_bounds(weft_scope_state *scope)
{
    weft_cancel_worklist worklist = {};
    weft_spin_lock(&scope->owner->lock);
    weft_apply_scope_change(scope, &worklist);
    weft_spin_unlock(&scope->owner->lock);
    weft_propagate_cancellation(&worklist);
}

unsigned weft_resolve_deadline(const weft_fiber *self, weft_scope_state *scope)
{
    int64_t now = weft_os_get_time();
    weft_scope_state *outermost_stale = nullptr;
    for (; scope; scope = scope->outer) {
        weft_spin_lock(&scope->owner->lock);
        unsigned reason = scope->cancel_reason;
        bool has_expired = scope->own_deadline <= now;
        bool is_stale = scope->deadline <= now;
        weft_spin_unlock(&scope->owner->lock);
        if (reason)
            return reason;
        if (has_expired) {
            cancel_scope(scope, ETIMEDOUT, 0);
            return ETIMEDOUT;
        }
        if (is_stale)
            outermost_stale = scope;
        if (!is_stale || scope->is_shielded)
            break;
    }
    /* In a forked child, the inherited deadline is exact and no scope holds it. */
    if (!scope && !weft_fiber_get_worker(self) && weft_get_inherited_deadline(self) <= now)
        return ETIMEDOUT;
    if (outermost_stale)
        raise_lower_bounds(outermost_stale);
    return 0;
}
#endif

/* Rounds down to a multiple of the largest power of two in the time remaining. So any sequence of
 * ever earlier deadlines yields only a logarithmic number of bounds. */
static int64_t round_to_lower_bound(int64_t deadline)
{
    int64_t now = weft_os_get_time();
    if (deadline <= now)
        return INT64_MIN;
    return deadline & -((int64_t)1 << (63 - __builtin_clzll((uint64_t)(deadline - now))));
}

static void set_deadline_locked(weft_scope_state *scope, int64_t deadline,
                                weft_cancel_worklist *worklist)
{
    bool is_exact = WEFT_FIRMWARE || (scope == scope->owner->scope && !scope->children.first);
    if (is_exact || deadline < scope->deadline) {
        scope->own_deadline = is_exact ? deadline : round_to_lower_bound(deadline);
        weft_apply_scope_change(scope, worklist);
    }
    scope->own_deadline = deadline;
}

void weft_scope_set_deadline(weft_scope *public_scope, int64_t deadline)
{
    weft_scope_state *scope = weft_get_scope_state(public_scope);
    weft_cancel_worklist worklist = {};
    weft_fiber *owner = scope->owner;
    weft_worker *timer_worker = scope->timer_worker;
    weft_sched *call = begin_scope_call(scope);
    if (timer_worker)
        weft_spin_lock(weft_get_timer_lock(timer_worker));
    weft_spin_lock(&owner->lock);
    bool is_earlier = deadline < scope->own_deadline;
    if (!scope->is_closed) {
        if (weft_is_deadline_passed(scope->own_deadline))
            cancel_locked(scope, ETIMEDOUT, 0, &worklist);
        if (timer_worker) {
            scope->has_used_timer = true;
            weft_remove_timer(timer_worker, &scope->timer);
            if (deadline != WEFT_NEVER)
                weft_add_timer(timer_worker, &scope->timer, deadline, expire_scope);
        }
        set_deadline_locked(scope, deadline, &worklist);
    }
    weft_spin_unlock(&owner->lock);
    if (timer_worker)
        weft_spin_unlock(weft_get_timer_lock(timer_worker));

    if (weft_is_current_worker(timer_worker))
        weft_schedule_clock_check(timer_worker);
    else if (timer_worker && is_earlier)
        weft_notify_worker(timer_worker);
    weft_propagate_cancellation(&worklist);
    weft_end_call(call);
}

/* The cleanup handler: a throw that passes an open scope cancels it and waits for its children. */
static void unwind_scope(void *scope)
{
    weft_scope_state *state = scope;
    weft_push_cleanup_handler(weft_arch_get_thread_state()->running, &state->handler, unwind_scope,
                              scope);
    if (weft_get_newest_task())
        weft_begin_task_level();
    weft_scope_cancel(scope);
    weft_scope_close(scope);
}

static void open_scope(weft_scope_state *scope, int64_t deadline, bool is_shielded)
{
    weft_require_blocking_context();
    weft_fiber *self = weft_get_current_task();
    if (WEFT_UNLIKELY(weft_get_newest_task()))
        weft_begin_scope_task_level();
    weft_execution_context *execution = weft_arch_get_thread_state()->running;
    weft_worker *worker = weft_fiber_get_worker(self);
    bool needs_timer = worker && deadline != WEFT_NEVER;
    *scope = (weft_scope_state){
        .owner = self,
        .outer = self->scope,
        .timer_worker = worker,
        .inner = scope,
        .own_deadline = deadline,
        .own_cancel_reason = execution->coro_cancelled && !is_shielded ? ECANCELED : 0,
        .has_used_timer = needs_timer,
        .is_shielded = is_shielded,
        .hides_coro_cancel = execution->coro_cancelled && is_shielded,
    };
    if (is_shielded)
        execution->coro_cancelled = false;
    if (execution->coro)
        execution->coro->open_scope_count++;
    weft_push_cleanup_handler(execution, &scope->handler, unwind_scope, scope);

    weft_spin_lock(&self->lock);
    weft_scope_merge_outer(scope, weft_get_effective_reason(self),
                           weft_get_effective_deadline(self));
    if (weft_get_own_scope(self)) {
        scope->inner = self->scope->inner;
        self->scope->inner = scope;
    }
    self->scope = scope;
    weft_update_cancel_state(self);
    weft_spin_unlock(&self->lock);
    if (needs_timer)
        weft_start_timer(worker, &scope->timer, deadline, expire_scope);
}

void weft_scope_open(weft_scope *scope, int64_t deadline)
{
    open_scope(weft_get_scope_state(scope), deadline, false);
}

void weft_scope_open_for(weft_scope *scope, int64_t duration)
{
    open_scope(weft_get_scope_state(scope), weft_after(duration), false);
}

void weft_scope_open_shielded(weft_scope *scope, int64_t deadline)
{
    open_scope(weft_get_scope_state(scope), deadline, true);
}

int weft_scope_spawn(weft_scope *scope, weft_fn fn, void *arg)
{
    return scope ? weft_spawn_from_caller(nullptr, &(weft_attr){.scope = scope}, fn, arg) : -EINVAL;
}

void weft_scope_add_child(weft_scope_state *scope, weft_fiber *child)
{
    weft_assert_state(child, WEFT_FIBER_FREE);
    WEFT_ASSERT(!scope->is_closed);
    child->scope = scope;
    child->is_error_received = true;
    weft_inherit_from_scope(child, scope);
    weft_update_cancel_state(child);
    weft_fetch_add(&scope->child_count, 1, RELAXED);
    if (!scope->cancel_reason)
        weft_list_push_back(&scope->children, &child->scope_link);
}

bool weft_scope_begin_child_exit(weft_scope_state *scope, weft_fiber *child)
{
    if (weft_load(&scope->has_unlinked_children, ACQUIRE))
        return false;
    weft_spin_lock(&scope->owner->lock);
    if (!scope->cancel_reason)
        weft_list_remove(&scope->children, &child->scope_link);
    return true;
}

/* The children of a cancelled scope all exit at once, and would contend for the owner's lock. */
static bool decrement_unless_last(weft_scope_state *scope)
{
    unsigned count = 0;
    do {
        if (count == 1)
            return false;
        count = WEFT_MAX(count, 2); /* a guess instead of a load, to fetch the cache line once */
    } while (!weft_cas(&scope->child_count, &count, count - 1, RELEASE));
    return true;
}

void weft_scope_end_child_exit(weft_scope_state *scope, bool is_locked, int exit_error)
{
    if (!is_locked && !exit_error && decrement_unless_last(scope))
        return;
    weft_cancel_worklist worklist = {};
    weft_fiber *owner = scope->owner;
    if (!is_locked)
        weft_spin_lock(&owner->lock);
    if (exit_error)
        cancel_locked(scope, ECANCELED, exit_error, &worklist);
    unsigned old_count = weft_fetch_sub(&scope->child_count, 1, ACQ_REL);
    WEFT_ASSERT(old_count > 0);
    bool has_claimed_owner = old_count == 1 && scope->is_closing && weft_claim_task(owner);
    if (has_claimed_owner)
        scope->is_closing = false;
    weft_spin_unlock(&owner->lock);
    weft_propagate_cancellation(&worklist);
    if (has_claimed_owner)
        weft_unpark(owner->op);
}

/* The children belong to the owner's scheduler, so they are freed with it. */
static void dequeue_close(weft_op *) {}

/* Another thread may add a child after the last has woken the owner, so this can run many times. */
static weft_execution_context *close_or_wait(weft_op *op)
{
    weft_scope_state *scope = op->object;
    weft_fiber *self = op->task;
    weft_spin_lock(&self->lock);
    if (weft_load(&scope->child_count, RELAXED)) {
        scope->is_closing = true;
        op->resume = close_or_wait;
        weft_set_wait_reason(op, WEFT_WAIT_SCOPE_CLOSE);
        weft_prepare_wait(op, WEFT_FIBER_UNINTERRUPTIBLE, dequeue_close);
        weft_spin_unlock(&self->lock);
        return weft_park_for_children(op);
    }
    scope->is_closed = true;
    op->status = scope->error ? scope->error : -(int)weft_load(&scope->reported_reason, RELAXED);
    self->scope = scope->outer;
    if (weft_get_own_scope(self))
        self->scope->inner = scope->inner;
    weft_update_cancel_state(self);
    weft_spin_unlock(&self->lock);
    if (scope->has_used_timer)
        weft_stop_timer(scope->timer_worker, &scope->timer);
    return nullptr;
}

static weft_execution_context *begin_close(weft_op *op, weft_scope *public_scope)
{
    weft_scope_state *scope = weft_get_scope_state(public_scope);
    weft_fiber *self = weft_op_begin_uninterruptible(op);
    weft_execution_context *execution = weft_arch_get_thread_state()->running;
    if (self->scope != scope ||
        !weft_remove_cleanup_handler(execution, &scope->handler, "weft_scope_close"))
        weft_fatal_object("weft_scope_close", "scope", scope,
                          "is not the innermost scope that the caller opened");
    execution->coro_cancelled |= scope->hides_coro_cancel;
    if (execution->coro)
        execution->coro->open_scope_count--;
    op->object = scope;
    return close_or_wait(op);
}

weft_execution_context *weft_detail_scope_close(weft_op *op, weft_scope *scope)
{
    weft_execution_context *next = begin_close(op, scope);
    return next ? next : weft_op_end(op);
}

int weft_detail_close_childless_scope(weft_scope *scope)
{
    weft_op op;
    WEFT_ASSERT(!weft_load(&weft_get_scope_state(scope)->child_count, RELAXED));
    begin_close(&op, scope);
    return op.status;
}

void weft_detail_end_block(weft_timed_block *block)
{
    int status = weft_scope_close(&block->scope);
    if (block->status)
        *block->status = status;
}

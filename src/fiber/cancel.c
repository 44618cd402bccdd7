/* A task's lock guards its cancel reason, its deadline and the scopes that it has open. A change is
 * applied to one task at a time. Children that have scopes or a join of their own go on a worklist,
 * kept alive by WEFT_REFERENCE_CANCELLER, so a tree of any depth takes constant stack.
 *
 * A cancelled joiner must cancel its target, but may be unable to run before the target exits. So
 * the canceller does that for it:
 *
 *      joiner                     canceller
 *   1. store `join_target`     1. store `cancel_state`
 *   2. fence                   2. fence
 *   3. load `cancel_state`     3. load `join_target`
 *
 * Joins follow no lock order, so the canceller only try-locks the target. */
#include "fiber/cancel.h"

#include "fiber/scope.h"
#include "fiber/wait.h"

static void add_to_worklist(weft_fiber *fiber, weft_cancel_worklist *worklist)
{
    weft_assert_locked(&fiber->lock);
    if (fiber->reference_flags & WEFT_REFERENCE_CANCELLER)
        return;
    fiber->reference_flags |= WEFT_REFERENCE_CANCELLER;
    weft_begin_call(weft_fiber_get_scheduler(fiber)); /* ended in weft_propagate_cancellation */
    fiber->next_in_worklist = worklist->first;
    worklist->first = fiber;
}

/* Publishes `cancel_state` and interrupts the task's wait. True if it is a cancelled fiber that is
 * in a join. */
static bool notify_task(weft_fiber *task)
{
    weft_assert_locked(&task->lock);
    unsigned reason = weft_get_effective_reason(task);
    weft_update_cancel_state(task);
    if (!weft_fiber_get_worker(task)) {
        weft_notify_thread(task);
        return false;
    }
    if (!reason)
        return false;
    weft_arch_fence();
    weft_exclude_biased_sections(task);
    weft_interrupt_wait(task, reason);
    return weft_load(&task->join_target, RELAXED);
}

/* For a fiber whose inherited reason or deadline has changed. */
static void notify_or_add_to_worklist(weft_fiber *fiber, weft_cancel_worklist *worklist)
{
    if (weft_get_own_scope(fiber) || notify_task(fiber))
        add_to_worklist(fiber, worklist);
}

static void update_children(weft_scope_state *scope, weft_cancel_worklist *worklist)
{
    WEFT_LIST_FOR_EACH (link, &scope->children) {
        weft_fiber *child = WEFT_CONTAINER_OF(link, weft_fiber, scope_link);
        weft_spin_lock(&child->lock);
        weft_inherit_from_scope(child, scope);
        notify_or_add_to_worklist(child, worklist);
        weft_spin_unlock(&child->lock);
    }
    if (scope->cancel_reason) {
        scope->children.first = nullptr;
        weft_store(&scope->has_unlinked_children, true, RELEASE);
    }
}

/* Visits `scope` and the scopes that its owner has opened inside it, until one is unaffected. */
static void update_scopes_from(weft_scope_state *scope, weft_cancel_worklist *worklist)
{
    const weft_fiber *task = scope->owner;
    const weft_scope_state *outer = scope->outer;
    bool is_outermost = !outer || outer->owner != task;
    unsigned reason = is_outermost ? task->cancel_reason : outer->cancel_reason;
    int64_t deadline = is_outermost ? weft_get_inherited_deadline(task) : outer->deadline;
    for (; weft_scope_merge_outer(scope, reason, deadline); scope = scope->inner) {
        update_children(scope, worklist);
        if (scope == task->scope)
            return;
        reason = scope->cancel_reason;
        deadline = scope->deadline;
    }
}

/* For a change to the task's own reason, or to what it inherits. */
static void update_scopes(weft_fiber *task, weft_cancel_worklist *worklist)
{
    weft_assert_locked(&task->lock);
    if (weft_get_own_scope(task))
        update_scopes_from(task->scope->inner, worklist);
}

static void notify_and_queue_joiner(weft_fiber *task, weft_cancel_worklist *worklist)
{
    if (notify_task(task))
        add_to_worklist(task, worklist);
}

void weft_apply_scope_change(weft_scope_state *scope, weft_cancel_worklist *worklist)
{
    WEFT_ASSERT(!scope->is_closed);
    update_scopes_from(scope, worklist);
    notify_and_queue_joiner(scope->owner, worklist);
}

/* The joiner's lock keeps the target's scheduler alive. False if the target's lock was busy. The
 * target may have just exited, so `join_target` is loaded again under that lock. */
static bool try_cancel_join_target(weft_fiber *joiner, unsigned reason,
                                   weft_cancel_worklist *worklist)
{
    weft_assert_locked(&joiner->lock);
    unsigned pin = weft_pin_fiber_memory();
    weft_fiber *target = weft_load(&joiner->join_target, ACQUIRE);
    bool is_locked = target && weft_spin_trylock(&target->lock);
    if (is_locked && weft_load(&joiner->join_target, ACQUIRE) == target &&
        weft_is_live_state(weft_get_state(target)) && !target->join_cancel_reason) {
        target->join_cancel_reason = (unsigned char)reason;
        if (!target->cancel_reason)
            target->cancel_reason = target->is_lazy_task ? (unsigned char)reason : ECANCELED;
        notify_or_add_to_worklist(target, worklist);
    }
    if (is_locked)
        weft_spin_unlock(&target->lock);
    weft_unpin_fiber_memory(pin);
    return is_locked || !target;
}

static void back_off_and_relock(weft_fiber *task, unsigned attempt)
{
    weft_spin_unlock(&task->lock);
    weft_back_off(attempt);
    weft_spin_lock(&task->lock);
}

void weft_propagate_cancellation(weft_cancel_worklist *worklist)
{
    while (worklist->first) {
        weft_fiber *fiber = worklist->first;
        weft_sched *sched = weft_fiber_get_scheduler(fiber);
        weft_spin_lock(&fiber->lock);
        WEFT_ASSERT(fiber->reference_flags & WEFT_REFERENCE_CANCELLER);
        worklist->first = fiber->next_in_worklist;
        for (unsigned attempt = 0;; back_off_and_relock(fiber, attempt++)) {
            update_scopes(fiber, worklist);
            if (!notify_task(fiber) ||
                try_cancel_join_target(fiber, weft_get_effective_reason(fiber), worklist))
                break;
        }
        weft_worker *worker = weft_get_current_worker_in(sched);
        weft_unlock_and_release_fiber(worker, fiber, WEFT_REFERENCE_CANCELLER, false);
        weft_end_call(worker ? nullptr : sched);
    }
}

void weft_cancel_join_target(weft_fiber *self, unsigned reason)
{
    weft_cancel_worklist worklist = {};
    weft_spin_lock(&self->lock);
    for (unsigned attempt = 0; !try_cancel_join_target(self, reason, &worklist);)
        back_off_and_relock(self, attempt++);
    weft_spin_unlock(&self->lock);
    weft_propagate_cancellation(&worklist);
}

static void cancel_fiber(weft_fiber *fiber, bool only_if_root)
{
    weft_cancel_worklist worklist = {};
    weft_spin_lock(&fiber->lock);
    if (weft_is_live_state(weft_get_state(fiber)) && !fiber->cancel_reason &&
        !(only_if_root && weft_get_parent_scope(fiber))) {
        fiber->cancel_reason = ECANCELED;
        update_scopes(fiber, &worklist);
        notify_and_queue_joiner(fiber, &worklist);
    }
    weft_spin_unlock(&fiber->lock);
    weft_propagate_cancellation(&worklist);
}

void weft_cancel(weft_fiber *fiber)
{
    weft_sched *call = weft_begin_call(weft_fiber_get_scheduler(fiber));
    cancel_fiber(fiber, false);
    weft_end_call(call);
}

void weft_cancel_if_root(weft_fiber *fiber)
{
    cancel_fiber(fiber, true);
}

/* The contents of a weft_scope. The lock of the task that opened it guards it, except where a
 * comment says otherwise.
 *
 * A scope's `deadline` and a task's inherited deadline are lower bounds on the earliest
 * `own_deadline` that applies, and never exceed the enclosing scope's bound. So most changes to a
 * deadline reach no other scope or task. A task that finds its bound passed calls
 * weft_resolve_deadline. On firmware the bounds are exact. */
#ifndef WEFT_FIBER_SCOPE_H
#define WEFT_FIBER_SCOPE_H

#include "context/cleanup_chain.h"
#include "fiber/fiber.h"

struct __attribute__((may_alias)) weft_scope_state {
    /* Constant. */
    weft_fiber *owner;
    weft_scope_state *outer;   /* may belong to the owner's parent */
    weft_worker *timer_worker; /* null if the owner is a non-worker thread */
    weft_cleanup_handler handler;

    weft_timer timer; /* the timer lock of `timer_worker` */
    int64_t own_deadline;
    int64_t deadline;        /* the lower bound; constant once it is cancelled */
    weft_scope_state *inner; /* the owner's next scope; in the innermost, the outermost */
    weft_list children;      /* those that a change must reach: none once it is cancelled */
    unsigned child_count;    /* atomic; reaches or leaves 0 only under the lock */
    int error;
    unsigned char own_cancel_reason;
    unsigned char cancel_reason;   /* the first that applied, its own or an outer one */
    unsigned char reported_reason; /* atomic: the reason that a covered call has returned */
    bool has_unlinked_children;    /* atomic: it is cancelled, and `children` stays empty */
    bool has_used_timer;
    bool is_closing; /* the owner is parked in the close */
    bool is_closed;

    /* Constant. */
    bool is_shielded : 1;
    bool hides_coro_cancel : 1;
};

static inline weft_scope_state *weft_get_scope_state(weft_scope *scope)
{
    return (weft_scope_state *)scope;
}

/* The functions from here to weft_scope_merge_outer need the task's or the owner's lock. */

/* The task's innermost scope, or null if that is its parent's. */
static inline weft_scope_state *weft_get_own_scope(const weft_fiber *task)
{
    return task->scope && task->scope->owner == task ? task->scope : nullptr;
}

/* The scope that the task was spawned into, or null. */
static inline const weft_scope_state *weft_get_parent_scope(const weft_fiber *task)
{
    return weft_get_own_scope(task) ? task->scope->inner->outer : task->scope;
}

/* Firmware reads the parent's scope, which nothing can change meanwhile, and saves the field. */
static inline int64_t weft_get_inherited_deadline(const weft_fiber *task)
{
#if WEFT_FIRMWARE
    const weft_scope_state *scope = weft_get_parent_scope(task);
    return scope ? scope->deadline : WEFT_NEVER;
#else
    return task->inherited_deadline;
#endif
}

static inline void weft_inherit_from_scope(weft_fiber *child, const weft_scope_state *scope)
{
    weft_assert_locked(&scope->owner->lock);
    WEFT_HOSTED_ONLY(child->inherited_deadline = scope->deadline;)
    if (!child->cancel_reason)
        child->cancel_reason = scope->cancel_reason;
}

static inline int64_t weft_get_effective_deadline(const weft_fiber *task)
{
    return weft_get_own_scope(task) ? task->scope->deadline : weft_get_inherited_deadline(task);
}

static inline unsigned weft_get_effective_reason(const weft_fiber *task)
{
    return weft_get_own_scope(task) ? task->scope->cancel_reason : task->cancel_reason;
}

/* Combines the scope's own reason and deadline with the enclosing ones. True if either changed.
 * A cancelled scope never changes. */
static inline bool weft_scope_merge_outer(weft_scope_state *scope, unsigned reason,
                                          int64_t deadline)
{
    weft_assert_locked(&scope->owner->lock);
    if (scope->cancel_reason)
        return false;
    if (scope->is_shielded || !reason)
        reason = scope->own_cancel_reason;
    if (scope->is_shielded || scope->own_deadline < deadline)
        deadline = scope->own_deadline;
    bool has_changed = reason || deadline != scope->deadline;
    scope->cancel_reason = (unsigned char)reason;
    scope->deadline = deadline;
    return has_changed;
}

/* The earliest deadline that applies in `scope`, which may be null. It takes no lock, so it is only
 * for a forked child. */
static inline int64_t weft_compute_exact_deadline(const weft_scope_state *scope)
{
    int64_t deadline = WEFT_NEVER;
    for (; scope; scope = scope->is_shielded ? nullptr : scope->outer)
        deadline = WEFT_MIN(deadline, scope->own_deadline);
    return deadline;
}

/* `child` must still be FREE. Needs the owner's lock. */
void weft_scope_add_child(weft_scope_state *scope, weft_fiber *child);

/* These bracket the publication of a child's exit. The first returns whether it took the owner's
 * lock, for the second. */
[[nodiscard]] bool weft_scope_begin_child_exit(weft_scope_state *scope, weft_fiber *child);
void weft_scope_end_child_exit(weft_scope_state *scope, bool is_locked, int exit_error);

#endif

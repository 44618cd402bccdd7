/* The slow paths of the mutex. The fast paths are in <weft/detail/sync.h>, and mutex.pml models
 * both.
 *
 * `state` is UNLOCKED, or the owner's address with an optional CONTENDED bit. The acquire
 * compare-and-swap that locks it pairs with the release that stores UNLOCKED. The spin lock guards
 * `waiters` and every change to CONTENDED.
 *
 * 1. A task that cannot lock the mutex sets CONTENDED, enqueues itself and parks.
 * 2. CONTENDED makes the owner's fast unlock fail. The slow unlock stores UNLOCKED and wakes one
 *    waiter, which competes with new callers: a handoff to a fiber that is not running would stall
 *    every other task. Until that waiter runs, unlocks take the fast path.
 * 3. The woken waiter sets CONTENDED again if it must wait again, or if other waiters remain.
 * 4. A waiter that has lost too often gets the mutex by direct handoff, so none starves.
 * 5. If the woken waiter's worker is stalled, the wake-up or the handoff goes to the next too. */
#include "fiber/wait.h"
#include "sync/mutex_state.h"

#include <weft/sync.h>

constexpr uintptr_t UNLOCKED = 0;
constexpr uintptr_t CONTENDED = WEFT_MUTEX_CONTENDED;

constexpr unsigned MAX_LOSSES_TO_STALLS = 8; /* or a waiter on a slow worker could starve */
constexpr unsigned MIN_BACKOFF_SPINS = 16;
constexpr unsigned MAX_BACKOFF_SPINS = 64;

/* A waiter's `op->status` once it owns the mutex by handoff. */
constexpr int STATUS_HANDOFF = 1;

typedef struct __attribute__((may_alias)) {
    uintptr_t state;
    weft_spinlock lock;
    weft_list waiters;
} mutex_state;

static_assert(sizeof(mutex_state) <= sizeof(weft_mutex), "mutex_state must fit in weft_mutex");

/* Returns whether it locked the mutex. Either way, the next unlock will wake a queued waiter. */
[[nodiscard]] static bool lock_or_mark_contended(mutex_state *mutex, const weft_op *op)
{
    weft_assert_locked(&mutex->lock);
    uintptr_t state = weft_load(&mutex->state, RELAXED);
    uintptr_t locked = (uintptr_t)op->task | (mutex->waiters.first ? CONTENDED : 0);
    while (
        !weft_cas(&mutex->state, &state, state == UNLOCKED ? locked : state | CONTENDED, ACQUIRE))
        continue;
    return state == UNLOCKED;
}

/* The wait is uninterruptible, so this runs only when the waiter's scheduler is freed, or its
 * worker has stalled. If the waiter has been woken, the wake-up or the handoff is forwarded to the
 * next waiter. */
static void dequeue_waiter(weft_op *op)
{
    mutex_state *mutex = op->object;
    bool is_owner = op->status == STATUS_HANDOFF;
    op->status = 0;
    weft_spin_lock(&mutex->lock);
    WEFT_ASSERT(!(is_owner && op->waiter.queued));
    if (op->waiter.queued)
        weft_list_remove(&mutex->waiters, &op->waiter.link);
    else if (!is_owner)
        is_owner = lock_or_mark_contended(mutex, op);
    weft_spin_unlock(&mutex->lock);
    if (is_owner)
        weft_mutex_unlock(op->object);
}

[[nodiscard]] static weft_execution_context *lock_or_park(weft_op *op)
{
    mutex_state *mutex = op->object;
    weft_untrack_wakeup(op);
    if (op->status == STATUS_HANDOFF)
        return nullptr;
    weft_spin_lock(&mutex->lock);
    if (lock_or_mark_contended(mutex, op)) {
        weft_spin_unlock(&mutex->lock);
        return nullptr;
    }
    op->resume = lock_or_park;
    weft_set_wait_reason(op, WEFT_WAIT_MUTEX);
    weft_prepare_wait(op, WEFT_FIBER_UNINTERRUPTIBLE, dequeue_waiter);
    weft_enqueue_waiter(&mutex->waiters, &op->waiter, op, nullptr);
    if (op->wake_count++) /* a woken waiter returns to the head of the queue */
        mutex->waiters.first = &op->waiter.link;
    weft_spin_unlock(&mutex->lock);
    return weft_park_uninterruptible(op);
}

/* An owner on another core usually unlocks soon. Backing off between loads leaves the cache line
 * with that owner. CONTENDED suggests a long critical section, so it ends the spin. */
[[nodiscard]] static bool try_lock_spinning(weft_mutex *mutex, const weft_fiber *self)
{
    bool can_spin = weft_can_spin_on_lock(self);
    for (unsigned spin_count = MIN_BACKOFF_SPINS;; spin_count *= 2) {
        uintptr_t state = weft_load(&((mutex_state *)mutex)->state, RELAXED);
        if (state == UNLOCKED && weft_mutex_trylock(mutex))
            return true;
        if (!can_spin || state & CONTENDED || spin_count > MAX_BACKOFF_SPINS)
            return false;
        for (unsigned i = 0; i < spin_count; i++)
            weft_arch_relax();
    }
}

weft_execution_context *weft_detail_mutex_lock(weft_op *op, weft_mutex *mutex)
{
    weft_op_begin_uninterruptible(op);
    op->object = mutex;
    op->wake_count = 0;
    op->waiter.data = nullptr;
    weft_execution_context *next = weft_op_end(op);
    if (next) { /* the budget is exhausted: yield, then lock */
        op->resume = lock_or_park;
        return next;
    }
    return try_lock_spinning(mutex, op->task) ? nullptr : lock_or_park(op);
}

static bool can_lose_to_stall(const weft_waiter *waiter)
{
    return waiter->op->wake_count <= MAX_LOSSES_TO_STALLS;
}

/* Once `state` is UNLOCKED the memory may be reused, unless a claimed waiter still needs it. So if
 * there is no waiter to wake, the spin lock is released first. */
void weft_detail_mutex_unlock(weft_mutex *public_mutex)
{
    mutex_state *mutex = (mutex_state *)public_mutex;
    weft_waiter *waiter;
    for (;;) {
        weft_spin_lock(&mutex->lock);
        uintptr_t owner = weft_load(&mutex->state, RELAXED) & ~CONTENDED;
        if (owner == UNLOCKED)
            weft_fatal_object("weft_mutex_unlock", "mutex", mutex, "is not locked");
        if ((waiter = weft_claim_first_waiter(&mutex->waiters)))
            break;
        weft_store(&mutex->state, owner, RELAXED);
        weft_spin_unlock(&mutex->lock);
        if (weft_cas(&mutex->state, &owner, UNLOCKED, RELEASE))
            return;
    }
    weft_list stalled_waiters = {};
    for (weft_waiter *next;
         WEFT_UNLIKELY(weft_is_task_stalled(waiter->op->task)) && can_lose_to_stall(waiter) &&
         (next = weft_claim_first_waiter(&mutex->waiters));
         waiter = next)
        weft_list_push_back(&stalled_waiters, &waiter->link);
    bool is_handoff = waiter->op->wake_count > WEFT_LOSSES_BEFORE_HANDOFF;
    bool must_track = (is_handoff || mutex->waiters.first) && can_lose_to_stall(waiter);
    if (is_handoff)
        waiter->op->status = STATUS_HANDOFF;
    weft_store(&mutex->state, is_handoff ? (uintptr_t)waiter->op->task | CONTENDED : UNLOCKED,
               RELEASE);
    weft_spin_unlock(&mutex->lock);
    if (WEFT_UNLIKELY(stalled_waiters.first))
        weft_unpark_all(&stalled_waiters);
    if (must_track)
        weft_track_wakeup(waiter->op);
    weft_unpark(waiter->op);
}

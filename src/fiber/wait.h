/* The one way to block. Sleep, join, suspend, channels, select, locks and I/O all use it.
 *
 *      waiter                                 waker
 *   1. weft_op_begin
 *   2. lock the wait queue                 1. lock the wait queue
 *   3. weft_prepare_wait, and enqueue      2. claim a waiter, unlink it, and fill in its result
 *   4. unlock                              3. unlock
 *   5. return weft_park                    4. weft_unpark
 *
 * One compare-and-swap from a waiting state to WAKING picks the winner among wakers, timers,
 * cancellers and the cases of a select. The winner owns the task and its operation until
 * weft_unpark. The release in weft_prepare_wait pairs with the acquire in the claim.
 *
 * A waiter whose claim fails is stale. It stays `queued`, and its `op->dequeue` will still lock the
 * queue. Where wake-ups can repeat, the waker evicts it from the list, so it is visited only once.
 *
 * weft_park fences and then loads `cancel_state`; a canceller stores `cancel_state`, fences, and
 * tries to claim. So at least one sees the other. A worker that holds its bias omits that fence,
 * and the compare-and-swap for its own fibers: see biased_lock.h.
 *
 * A task may be unparked before it has switched out. That is safe because only its own worker can
 * run it while `on_cpu` is set. wait.pml models this protocol. */
#ifndef WEFT_FIBER_WAIT_H
#define WEFT_FIBER_WAIT_H

#include "fiber/cancel_state.h"
#include "fiber/scheduler_interface.h"
#include "fiber/wait_reason.h"

static inline weft_fiber *weft_get_current_task(void)
{
    weft_execution_context *running = weft_arch_get_thread_state()->running;
    return WEFT_LIKELY(running->is_fiber) ? weft_execution_to_fiber(running)
                                          : weft_get_thread_task();
}

/* Beginning and ending an operation */

static inline void weft_op_init(weft_op *op, weft_fiber *self)
{
    op->resume = nullptr;
    op->status = 0;
    op->task = self;
}

/* For an operation that ignores cancellation. Returns the calling task. */
static inline weft_fiber *weft_op_begin_uninterruptible(weft_op *op)
{
    weft_fiber *self = weft_get_current_task();
    weft_op_init(op, self);
    return self;
}

[[nodiscard]] bool weft_op_begin_slow(weft_op *op);

/* False, with `op->status` set, if the caller is cancelled or past its deadline. */
[[nodiscard]] static inline bool weft_op_begin(weft_op *op)
{
    [[maybe_unused]] weft_execution_context *running = weft_arch_get_thread_state()->running;
    if (WEFT_FIRMWARE || WEFT_UNLIKELY(!running->is_fiber) ||
        weft_may_be_cancelled(weft_execution_to_fiber(running)))
        return weft_op_begin_slow(op);
    weft_op_init(op, weft_execution_to_fiber(running));
    return true;
}

/* These end an operation that did not block. It still consumes budget, and so may yield. */

[[nodiscard]] static inline weft_execution_context *weft_op_end_on_worker(weft_worker *worker)
{
    return WEFT_LIKELY(WEFT_DETAIL_CONSUME_BUDGET(&worker->head.thread))
               ? nullptr
               : weft_yield_if_budget_exhausted(worker);
}

[[nodiscard]] WEFT_SHARED_INLINE weft_execution_context *weft_op_end(weft_op *op)
{
    weft_worker *worker = weft_fiber_get_worker(op->task);
    return worker ? weft_op_end_on_worker(worker) : nullptr;
}

[[nodiscard]] static inline weft_execution_context *weft_op_end_with_status(weft_op *op, int status)
{
    op->status = status;
    return weft_op_end(op);
}

/* The waiter's side */

/* `state` is one of the two waiting states. `dequeue` runs if cancellation wins. It also runs if
 * the scheduler is freed while the task is parked, or is woken with a `resume` still to run. */
WEFT_HOT_INLINE void weft_prepare_wait(weft_op *op, weft_fiber_state state,
                                       void (*dequeue)(weft_op *op))
{
    weft_fiber *self = op->task;
    WEFT_ASSERT(weft_is_waiting_state(state) && self == weft_get_current_task());
    op->dequeue = dequeue;
    self->op = op;
    weft_mark_on_cpu(self);
    weft_set_state(self, WEFT_FIBER_ACTIVE, state);
}

/* Needs the queue's lock. */
WEFT_HOT_INLINE void weft_enqueue_waiter(weft_list *queue, weft_waiter *waiter, weft_op *op,
                                         void *data)
{
    waiter->op = op;
    waiter->data = data;
    waiter->queued = true;
    weft_list_push_back(queue, &waiter->link);
}

[[nodiscard]] weft_execution_context *weft_park_uninterruptible(weft_op *op);

/* The rest of weft_park_on_worker, after its fence. */
[[nodiscard]] weft_execution_context *weft_park_slow(weft_op *op);

/* For a task that knows its worker. The rare cases are a tail call, so that the caller need not
 * save registers. */
[[nodiscard]] WEFT_HOT_INLINE weft_execution_context *
weft_park_on_worker(weft_worker *worker, weft_fiber *self, weft_op *op)
{
    weft_fence_before_park(worker);
    if (WEFT_UNLIKELY(!weft_is_blocking_accounted(self) ||
                      weft_load(&self->cancel_state, RELAXED) > WEFT_HAS_DEADLINE))
        return weft_park_slow(op);
    weft_count_park(worker);
    return weft_pick_next(worker);
}

[[nodiscard]] static inline weft_execution_context *weft_park(weft_op *op)
{
    return weft_park_on_worker(weft_fiber_get_worker(op->task), op->task, op);
}

/* For an uninterruptible wait for other fibers to exit, during which the waiter adds no load. */
[[nodiscard]] weft_execution_context *weft_park_for_children(weft_op *op);

/* The waker's side */

static inline weft_waiter *weft_link_to_waiter(weft_link *link)
{
    return (weft_waiter *)link;
}

/* Claims `task` if its state is `lowest_state` or above. */
[[nodiscard]] WEFT_SHARED_INLINE bool weft_claim_from_state(weft_fiber *task,
                                                            weft_fiber_state lowest_state)
{
    /* Otherwise the load and the compare-and-swap each fetch a line that another CPU holds. */
    WEFT_HOSTED_ONLY(__builtin_prefetch(&task->state_word, 1);)
    uintptr_t word = weft_load(&task->state_word, RELAXED);
    return WEFT_LIKELY(weft_word_to_state(word) >= lowest_state) &&
           WEFT_LIKELY(weft_try_set_state(task, &word, WEFT_FIBER_WAKING, ACQUIRE));
}

[[nodiscard]] static inline bool weft_claim_task(weft_fiber *task)
{
    return weft_claim_from_state(task, WEFT_FIBER_UNINTERRUPTIBLE);
}

/* Needs the queue's lock. If the task is in no other queue, only cancellers compete for it, and
 * they store its `cancel_state` before they revoke its worker's bias. With `skips_stopped`, it
 * fails for another thread's fiber whose scheduler has stopped. */
[[nodiscard]] WEFT_HOT_INLINE bool weft_try_claim_waiter(const weft_waiter *waiter,
                                                         const bool skips_stopped)
{
    weft_fiber *task = waiter->op->task;
    weft_worker *worker = weft_fiber_get_worker(task);
    WEFT_ASSERT(waiter->queued);
    if (WEFT_UNLIKELY(!weft_can_wake_locally(worker)))
        return !(skips_stopped && weft_is_worker_stopped(worker)) && weft_claim_task(task);
    if (WEFT_UNLIKELY(waiter != &waiter->op->waiter || !weft_begin_biased_section(worker)))
        return weft_claim_task(task);
    uintptr_t word = weft_load(&task->state_word, RELAXED);
    bool is_uncontended = WEFT_LIKELY(weft_is_waiting_state(weft_word_to_state(word)) &&
                                      weft_load(&task->cancel_state, RELAXED) <= WEFT_HAS_DEADLINE);
    if (is_uncontended)
        weft_store(&task->state_word, weft_replace_state(word, WEFT_FIBER_WAKING), RELEASE);
    weft_end_biased_section(worker);
    return is_uncontended || weft_claim_task(task);
}

/* The functions from here to weft_drain_waiters need the queue's lock. */

[[nodiscard]] WEFT_HOT_INLINE bool weft_claim_waiter(const weft_waiter *waiter)
{
    return weft_try_claim_waiter(waiter, false);
}

/* Claims and unlinks the first waiter that can be claimed, or returns null. Evicts none. */
[[nodiscard]] WEFT_HOT_INLINE weft_waiter *weft_claim_first_waiter(weft_list *queue)
{
    WEFT_LIST_FOR_EACH (link, queue) {
        if (WEFT_LIKELY(weft_claim_waiter(weft_link_to_waiter(link)))) {
            weft_list_remove(queue, link);
            weft_link_to_waiter(link)->queued = false;
            return weft_link_to_waiter(link);
        }
    }
    return nullptr;
}

/* For a waiter that is `queued`. */
static inline bool weft_is_waiter_evicted(const weft_waiter *waiter)
{
    return !waiter->link.next;
}

WEFT_HOT_INLINE void weft_evict_first_waiter(weft_list *queue)
{
    weft_link *link = queue->first;
    weft_list_remove(queue, link);
    link->next = nullptr;
}

/* Unlinks a waiter that is `queued`. Returns false if it had been evicted. */
static inline bool weft_remove_waiter(weft_list *queue, weft_waiter *waiter)
{
    WEFT_ASSERT(waiter->queued);
    if (weft_is_waiter_evicted(waiter))
        return false;
    weft_list_remove(queue, &waiter->link);
    return true;
}

/* Unlinks the first waiter of a non-empty `queue`. Returns it claimed, or evicts it and returns
 * null. */
[[nodiscard]] WEFT_SHARED_HOT_INLINE weft_waiter *weft_claim_or_evict(weft_list *queue,
                                                                      const bool skips_stopped)
{
    weft_waiter *waiter = weft_link_to_waiter(queue->first);
    if (WEFT_UNLIKELY(!weft_try_claim_waiter(waiter, skips_stopped))) {
        weft_evict_first_waiter(queue);
        return nullptr;
    }
    weft_list_remove(queue, &waiter->link);
    waiter->queued = false;
    return waiter;
}

/* These move every waiter that can be claimed to `claimed`. The first leaves the stale ones linked,
 * for a queue that is woken only once and whose links keep its memory allocated. The second evicts
 * them, and visits at most `max_count` waiters. */
void weft_claim_all_waiters(weft_list *queue, weft_list *claimed);
void weft_drain_waiters(weft_list *queue, weft_list *claimed, size_t max_count);

/* `is_fast` asserts that the task is a fiber of `worker`, that `op` has no `resume`, and that
 * weft_can_enqueue_fast holds. */
WEFT_HOT_INLINE void weft_unpark_on_worker(weft_worker *worker, weft_op *op,
                                           weft_wake_placement placement, const bool is_fast)
{
    weft_fiber *task = op->task;
    if (is_fast || WEFT_LIKELY(!op->resume))
        task->op = nullptr;
    if (!is_fast && WEFT_UNLIKELY(!weft_can_wake_locally(worker))) {
        weft_enqueue_woken(task, placement);
        return;
    }
    if (!is_fast)
        weft_trace_wake(worker, task);
    weft_set_state(task, WEFT_FIBER_WAKING, WEFT_FIBER_ACTIVE);
    weft_enqueue_local(worker, task, is_fast);
}

WEFT_HOT_INLINE void weft_unpark(weft_op *op)
{
    weft_unpark_on_worker(weft_fiber_get_worker(op->task), op, WEFT_PLACE_WITH_WAKER, false);
}

void weft_unpark_all(weft_list *claimed);

[[nodiscard]] weft_execution_context *weft_unpark_and_end_slow(weft_op *op, weft_op *woken);

/* weft_unpark(woken) and then weft_op_end(op), for a fiber that knows its worker. */
[[nodiscard]] WEFT_HOT_INLINE weft_execution_context *
weft_unpark_and_end(weft_worker *worker, weft_op *op, weft_op *woken)
{
    if (WEFT_UNLIKELY(weft_fiber_get_worker(woken->task) != worker || woken->resume ||
                      !weft_can_enqueue_fast(worker, woken->task)))
        return weft_unpark_and_end_slow(op, woken);
    weft_unpark_on_worker(worker, woken, WEFT_PLACE_WITH_WAKER, true);
    return weft_op_end_on_worker(worker);
}

/* Cancellation */

/* Ends the task's wait with a status of `-reason`, if it is INTERRUPTIBLE. */
void weft_interrupt_wait(weft_fiber *task, unsigned reason);

/* Must follow a fence that follows the change to INTERRUPTIBLE. */
static inline void weft_interrupt_if_cancelled(weft_fiber *task)
{
    unsigned cancel_state = weft_load(&task->cancel_state, RELAXED);
    if (WEFT_UNLIKELY(cancel_state > WEFT_HAS_DEADLINE))
        weft_interrupt_wait(task, cancel_state);
}

/* From any thread. False if the task has already been claimed. */
[[nodiscard]] static inline bool weft_make_wait_uninterruptible(weft_fiber *task)
{
    uintptr_t word = weft_load(&task->state_word, RELAXED);
    weft_fiber_state state = weft_word_to_state(word);
    return state == WEFT_FIBER_UNINTERRUPTIBLE ||
           (state == WEFT_FIBER_INTERRUPTIBLE &&
            weft_try_set_state(task, &word, WEFT_FIBER_UNINTERRUPTIBLE, RELAXED));
}

#endif

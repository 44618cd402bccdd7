/* Wake-ups for a worker from other threads, or on firmware from interrupt handlers.
 *
 * The queue is one atomic word: a last-in, first-out list of fibers, with flags in the low bits. A
 * sender's release exchange pairs with the worker's acquire exchange. The old value also tells the
 * sender whether the worker is parked, so no wake-up can fall between the two. */
#ifndef WEFT_SCHED_REMOTE_QUEUE_H
#define WEFT_SCHED_REMOTE_QUEUE_H

#include "sched/run_queue.h"

typedef enum : uintptr_t {
    WEFT_REMOTE_NOTIFIED = 1, /* check the steal queue, the timers and the scheduler's flags */
    WEFT_REMOTE_PARKED = 2,   /* the sender must wake the worker's thread */
    WEFT_REMOTE_IN_EXTERNAL_LOOP = 4, /* the sender must call weft_config.on_wake */
    WEFT_REMOTE_FLAG_MASK = 7,
} weft_remote_queue_flag;

static inline weft_execution_context *weft_remote_word_to_list(uintptr_t word)
{
    return (weft_execution_context *)(word & ~WEFT_REMOTE_FLAG_MASK);
}

/* The value to replace `word` with in order to add `fiber`, or with null, to notify the worker. */
static inline uintptr_t weft_remote_word_add(uintptr_t word, weft_fiber *fiber)
{
    if (!fiber)
        return (uintptr_t)weft_remote_word_to_list(word) | WEFT_REMOTE_NOTIFIED;
    fiber->execution.next = weft_remote_word_to_list(word);
    return (uintptr_t)fiber | (word & WEFT_REMOTE_NOTIFIED);
}

static inline void weft_call_on_wake_if_needed(uintptr_t old_word, const weft_config *config)
{
    if ((old_word & WEFT_REMOTE_IN_EXTERNAL_LOOP) && config->on_wake)
        config->on_wake(config->on_wake_arg);
}

/* The rest are for the worker's own thread. */

static inline bool weft_remote_queue_is_empty(const weft_remote_queue *queue)
{
    return !weft_load(&queue->word, RELAXED);
}

static inline bool weft_remote_queue_has_work(const weft_remote_queue *queue)
{
    return weft_load(&queue->word, RELAXED) & ~WEFT_REMOTE_IN_EXTERNAL_LOOP;
}

/* Links the fibers of `word` from the oldest, and returns that one. */
[[nodiscard]] static inline weft_execution_context *weft_remote_word_to_fifo_list(uintptr_t word)
{
    weft_execution_context *oldest = nullptr;
    for (weft_execution_context *execution = weft_remote_word_to_list(word), *older; execution;
         execution = older) {
        older = execution->next;
        execution->next = oldest;
        oldest = execution;
    }
    return oldest;
}

/* Passes each fiber to `enqueue`, oldest first. True if the worker was notified. */
WEFT_HOT_INLINE bool weft_remote_queue_drain(weft_remote_queue *queue, weft_worker *worker,
                                             void (*enqueue)(weft_worker *worker,
                                                             weft_fiber *fiber))
{
    uintptr_t word = weft_exchange(&queue->word, 0, ACQUIRE);
    for (weft_execution_context *execution = weft_remote_word_to_fifo_list(word), *newer; execution;
         execution = newer) {
        newer = execution->next;
        enqueue(worker, weft_execution_to_fiber(execution));
    }
    return word & WEFT_REMOTE_NOTIFIED;
}

/* From now on a sender calls `on_wake`. False, with no change, if the queue is not empty. */
static inline bool weft_remote_queue_enter_external_loop(weft_remote_queue *queue)
{
    uintptr_t expected = 0;
    return weft_cas(&queue->word, &expected, WEFT_REMOTE_IN_EXTERNAL_LOOP, RELEASE);
}

#endif

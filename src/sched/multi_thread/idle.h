/* Which workers are searching for work, and which are parked.
 *
 *      producer                               searcher that gives up
 *   1. lock a steal queue, add a fiber     1. move itself from searchers to idlers in `counts`
 *   2. load `counts`                       2. check every steal queue, under its lock
 *   3. if there are idlers and no          3. park
 *      searcher, wake one to search
 *
 * Whichever takes that queue's lock second sees what the other did, so no fence is needed. A
 * searcher that finds work wakes the next. idle.pml models this protocol. */
#ifndef WEFT_SCHED_MULTI_THREAD_IDLE_H
#define WEFT_SCHED_MULTI_THREAD_IDLE_H

#include "base/list.h"
#include "base/spinlock.h"

/* The units of `counts`. */
constexpr unsigned WEFT_ONE_IDLE_WORKER = 1;
constexpr unsigned WEFT_ONE_SEARCHER = 1 << 16;

/* One for each scheduler. */
typedef struct {
    weft_spinlock lock;
    unsigned counts;        /* atomic; its low half changes only under the lock */
    unsigned removal_count; /* how often a worker has left `workers` */
    weft_list workers;
} weft_idle_list;

/* One for each worker. */
typedef struct {
    /* The worker's own. */
    bool is_searching;
    unsigned same_cpu_wake_count; /* consecutive, and each soon after the park */
    int64_t search_duration, next_yield_time;

    unsigned waker_cpu; /* atomic; where the thread ran that last woke it from a park */

    /* The idle list's lock. */
    weft_link link;
    bool is_listed;
} weft_idle_state;

/* Whether the worker exchanges messages with a thread on its own CPU, which cannot reply while it
 * spins. */
static inline bool weft_shares_cpu(const weft_idle_state *state)
{
    constexpr unsigned MIN_WAKE_COUNT = 8;
    return state->same_cpu_wake_count >= MIN_WAKE_COUNT;
}

static inline bool weft_is_searcher_needed(const weft_idle_list *list)
{
    unsigned counts = weft_load(&list->counts, RELAXED);
    return counts > 0 && counts < WEFT_ONE_SEARCHER;
}

static inline unsigned weft_count_searchers(const weft_idle_list *list)
{
    return weft_load(&list->counts, RELAXED) / WEFT_ONE_SEARCHER;
}

/* If a searcher is needed, makes an idle worker one and returns it, for the caller to wake. */
[[nodiscard]] weft_idle_state *weft_take_idle_worker(weft_idle_list *list);

/* The rest are for the worker itself. */

void weft_begin_search(weft_idle_list *list, weft_idle_state *state);

/* For a dismissed worker that has been woken, so that deadlock detection starts again. */
void weft_count_wakeup_outside_idle_list(weft_idle_list *list);

/* True if it was searching. */
bool weft_end_search(weft_idle_list *list, weft_idle_state *state);

/* For a searcher, which stops searching when it is added. After the removal, `is_searching` is set
 * only if another thread had already taken it off the list. */
void weft_add_idle_worker(weft_idle_list *list, weft_idle_state *state);
void weft_remove_idle_worker(weft_idle_list *list, weft_idle_state *state);

#endif

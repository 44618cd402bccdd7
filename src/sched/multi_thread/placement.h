/* Which worker a fiber starts on. By default it stays there, so this decides the load balance.
 *
 * A worker's load counts its started fibers, except those that only wait for their children. A new
 * fiber goes to a worker with a low load, and on a tie to the one after its predecessor's, so that
 * a pool or a pipeline alternates. The choice and the count are made under the lock of the steal
 * queue that the fiber leaves, so they are ordered even when several workers take from it.
 *
 * A round gives one fiber of a batch to each worker. Unless the load is low, rounds begin at
 * different workers, so that fibers which arrive in a pattern are not sorted by it. A stalled
 * worker gets none.
 *
 * None of that pays for a fiber that exits without blocking. Each worker caches the entry functions
 * whose last fiber did so, and starts those wherever they are. The target of a direct join uses its
 * joiner's share of the load until it blocks. */
#ifndef WEFT_SCHED_MULTI_THREAD_PLACEMENT_H
#define WEFT_SCHED_MULTI_THREAD_PLACEMENT_H

#include "fiber/scheduler_interface.h"

static inline weft_fn *weft_get_nonblocking_slot(weft_load_state *load, weft_fn entry)
{
    uintptr_t bits = (uintptr_t)entry;
    return &load->nonblocking_entry_cache[(bits >> 4 ^ bits >> 8) %
                                          WEFT_ARRAY_LENGTH(load->nonblocking_entry_cache)];
}

static inline bool weft_is_nonblocking_entry(weft_load_state *load, weft_fn entry)
{
    return weft_load(weft_get_nonblocking_slot(load, entry), RELAXED) == entry;
}

static inline void weft_mark_nonblocking_entry(weft_load_state *load, weft_fn entry)
{
    if (!weft_is_nonblocking_entry(load, entry))
        weft_store(weft_get_nonblocking_slot(load, entry), entry, RELAXED);
}

static inline bool weft_needs_assignment(weft_worker *worker, const weft_fiber *fiber)
{
    return !worker->is_only_worker && !fiber->is_in_load_count &&
           !weft_is_nonblocking_entry(&worker->load, fiber->entry);
}

/* These two need `source` locked. `caller` is the calling worker. */
[[nodiscard]] weft_worker *weft_select_worker(const weft_steal_queue *source, weft_worker *caller,
                                              weft_fn entry);
void weft_assign_worker(weft_steal_queue *source, weft_fiber *fiber, weft_worker *worker);

/* For a fiber that the dismissed worker `spare` has taken from `source`, which is locked. Returns
 * the worker that must queue it, or `spare` if it cannot move or every regular worker is stalled.
 */
[[nodiscard]] weft_worker *weft_move_to_regular_worker(weft_steal_queue *source, weft_worker *spare,
                                                       weft_fiber *fiber);

/* Moves a fiber that the caller owns, with its share of the load. */
void weft_move_fiber(weft_fiber *fiber, weft_worker *destination);

static inline void weft_account_exit(weft_worker *worker, weft_fiber *self)
{
    weft_remove_from_load_count(self);
    if (!self->has_blocked)
        weft_mark_nonblocking_entry(&worker->load, self->entry);
}

#endif

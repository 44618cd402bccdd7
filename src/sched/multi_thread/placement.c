#include "sched/multi_thread/placement.h"

#include "sched/multi_thread/migration.h"

constexpr unsigned MAX_JOINER_DEPTH = 8;

constexpr unsigned MIN_SHUFFLED_LOAD = 3;
constexpr unsigned MIN_TOLERANT_LOAD = 32; /* from which a round need not begin at the lowest */
constexpr unsigned STALLED_LOAD = 1U << 31;

/* In a batch of this length, a block of rounds begins at the same worker. Each worker's fibers are
 * then a constant distance apart in memory, which the CPU can prefetch. A queue's `round_phase`
 * advances by ROUNDS_PER_BLOCK for each block, or for each round of a shorter batch. */
constexpr unsigned MIN_BLOCKED_BATCH_LENGTH = 1024;
constexpr unsigned ROUNDS_PER_BLOCK = 16;

static unsigned get_load(const weft_worker *worker, const weft_worker *caller)
{
    return worker != caller && weft_is_stall_confirmed(worker)
               ? STALLED_LOAD
               : weft_load(&worker->load.count, RELAXED);
}

/* Multiples of the golden ratio are spread evenly, and so is every k-th one of them. */
static unsigned get_first_index(unsigned round, unsigned worker_count)
{
    uint32_t fraction = round * 0x9e3779b9;
    return (unsigned)((uint64_t)fraction * worker_count >> 32);
}

/* Comparing three candidates keeps the cost constant however many workers there are. */
weft_worker *weft_select_worker(const weft_steal_queue *source, weft_worker *caller, weft_fn entry)
{
    weft_assert_steal_queue_locked(source);
    weft_worker *workers = caller->sched->workers;
    unsigned worker_count = caller->sched->config.workers;
    bool is_shuffled = get_load(caller, caller) >= MIN_SHUFFLED_LOAD;
    unsigned tolerance = get_load(caller, caller) >= MIN_TOLERANT_LOAD;
    unsigned index = is_shuffled && !source->round_position
                         ? get_first_index(source->round_phase / ROUNDS_PER_BLOCK, worker_count)
                         : source->last_assigned_index + 1;
    weft_worker *best = &workers[index % worker_count];
    weft_worker *second = &workers[(index + 1) % worker_count];
    if (get_load(caller, caller) + tolerance < get_load(best, caller))
        best = caller;
    if (get_load(second, caller) + tolerance < get_load(best, caller))
        best = second;
    if (best == caller || !weft_is_nonblocking_entry(&best->load, entry))
        return best;
    /* A worker that always assigned `entry` elsewhere would never learn that it does not block. The
     * mark is moved and not copied, so that one fiber that blocks here removes it. */
    weft_store(weft_get_nonblocking_slot(&best->load, entry), nullptr, RELAXED);
    weft_mark_nonblocking_entry(&caller->load, entry);
    return caller;
}

void weft_assign_worker(weft_steal_queue *source, weft_fiber *fiber, weft_worker *worker)
{
    weft_assert_steal_queue_locked(source);
    weft_assert_state(fiber, WEFT_FIBER_UNSTARTED);
    WEFT_ASSERT(!fiber->is_in_load_count);
    source->last_assigned_index = worker->index;
    if (++source->round_position == worker->sched->config.workers ||
        !weft_steal_queue_has_unassigned(source)) {
        source->round_position = 0;
        source->round_phase +=
            weft_steal_queue_get_length(source) < MIN_BLOCKED_BATCH_LENGTH ? ROUNDS_PER_BLOCK : 1;
    }
    fiber->is_in_load_count = true;
    weft_store(&fiber->worker, worker, RELEASE);
    weft_fetch_add(&worker->load.count, 1, RELAXED);
}

void weft_move_fiber(weft_fiber *fiber, weft_worker *destination)
{
    WEFT_ASSERT(fiber->is_migratable || weft_get_state(fiber) == WEFT_FIBER_UNSTARTED);
    if (fiber->is_in_load_count) {
        weft_fetch_sub(&weft_fiber_get_worker(fiber)->load.count, 1, RELAXED);
        weft_fetch_add(&destination->load.count, 1, RELAXED);
    }
    weft_store(&fiber->worker, destination, RELEASE);
    weft_arch_fence(); /* a canceller that missed the store would revoke the wrong worker's bias */
}

weft_worker *weft_move_to_regular_worker(weft_steal_queue *source, weft_worker *spare,
                                         weft_fiber *fiber)
{
    weft_assert_steal_queue_locked(source);
    unsigned worker_count = spare->sched->config.workers;
    for (unsigned i = 0; i < worker_count; i++) {
        weft_worker *worker = &spare->sched->workers[++source->last_assigned_index % worker_count];
        if (weft_is_stalled(worker))
            continue;
        if (fiber->lane == WEFT_LANE_MIGRATABLE && !weft_can_migrate_now(fiber))
            break;
        weft_move_fiber(fiber, worker);
        return worker;
    }
    return spare;
}

/* The chain of direct joiners above `fiber` stays parked until it exits. */
static void remove_joiners_from_load_count(weft_fiber *fiber)
{
    for (unsigned i = 0; i < MAX_JOINER_DEPTH && fiber->is_direct_join_target; i++) {
        fiber = fiber->joiner->task;
        weft_remove_from_load_count(fiber);
    }
}

void weft_account_blocking_slow(weft_worker *worker, weft_fiber *self)
{
    weft_assert_on_worker(worker);
    if (!self->has_blocked && weft_is_nonblocking_entry(&worker->load, self->entry))
        weft_store(weft_get_nonblocking_slot(&worker->load, self->entry), nullptr, RELAXED);
    if (!self->is_in_load_count && !worker->is_only_worker) {
        weft_fetch_add(&worker->load.count, 1, RELAXED);
        self->is_in_load_count = true;
        remove_joiners_from_load_count(self);
    }
    self->has_blocked = self->is_blocking_accounted = true;
    self->execution.can_yield_inline = weft_uses_normal_local_queue(self);
}

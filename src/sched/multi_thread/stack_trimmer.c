/* Each worker trims the stacks of its own fibers, on its own thread, so it cannot resume one
 * meanwhile. It holds the fiber's lock, so no other worker can either: see migration.c. A wake-up
 * proceeds as usual.
 *
 * Parking records nothing. Instead a pass stores a stamp for each parked fiber in its slab, and the
 * next pass trims the fiber if the stamp is unchanged. The stamps are relaxed atomics, and only a
 * hint: a wrong one trims a stack early, or leaves it until the fiber's next wait. */
#include "sched/multi_thread/stack_trimmer.h"

#include "context/hosted/stack_extent.h"
#include "fiber/scheduler_interface.h"
#include "sched/multi_thread/migration.h"

/* The interval between passes grows with the number of slabs, which bounds their share of a busy
 * worker's time. */
constexpr int64_t MIN_PASS_INTERVAL = WEFT_SEC;
constexpr int64_t PASS_INTERVAL_PER_SLAB = WEFT_MS;
constexpr unsigned MAX_BACKOFF_SHIFT = 4;

constexpr unsigned MAX_SLABS_PER_STEP = 8;
constexpr unsigned BATCH_CAPACITY = 32;
constexpr size_t MAX_BATCH_SIZE = 4 << 20; /* in bytes, unless one stack is larger */

/* The interval between steps is this minimum, plus a multiple of the last step's duration. */
constexpr int64_t MIN_STEP_INTERVAL = 200 * WEFT_US;
constexpr int64_t STEP_DURATION_MULTIPLE = 3;

constexpr unsigned TRIMMED_FLAG = 1; /* in a stamp */

/* The locked fibers of one step, and their ranges that are still to be discarded. */
typedef struct {
    weft_fiber *fibers[BATCH_CAPACITY];
    weft_stack ranges[BATCH_CAPACITY];
    unsigned fiber_count, range_count;
    size_t total_size;
} trim_batch;

static void discard_ranges(trim_batch *batch)
{
    weft_os_discard_ranges(batch->ranges, batch->range_count);
    batch->range_count = 0;
}

static void add_range(void *from, void *to, void *arg)
{
    trim_batch *batch = arg;
    size_t page_size = weft_os_get_page_size();
    uintptr_t start = weft_round_up((uintptr_t)from, page_size);
    uintptr_t end = (uintptr_t)to & -page_size;
    if (start >= end)
        return;
    if (batch->range_count == BATCH_CAPACITY)
        discard_ranges(batch);
    batch->ranges[batch->range_count++] = (weft_stack){(void *)start, end - start};
    batch->total_size += end - start;
}

static bool is_batch_full(const trim_batch *batch)
{
    return batch->fiber_count == BATCH_CAPACITY || batch->total_size >= MAX_BATCH_SIZE;
}

static uint16_t make_stamp(uintptr_t wait_number)
{
    return (uint16_t)(wait_number << 1);
}

/* For a locked fiber. A direct join does not change the ticket, so its target's id identifies it.
 * The target may exit and be reused during the read. */
WEFT_NO_SANITIZE static uintptr_t get_direct_join_number(const weft_fiber *joiner)
{
    const weft_fiber *target = weft_load(&joiner->join_target, RELAXED);
    return target ? weft_load(&target->execution.id, RELAXED) : 0;
}

static void examine_fiber(weft_worker *worker, weft_fiber *fiber, uint16_t *stored_stamp,
                          trim_batch *batch)
{
    weft_stack_trimmer *trimmer = &worker->scavenger.trimmer;
    if (weft_fiber_get_worker(fiber) != worker)
        return;
    uintptr_t word = weft_load(&fiber->state_word, RELAXED);
    uintptr_t ticket = word / WEFT_TICKET_INCREMENT;
    uint16_t old_stamp = weft_load(stored_stamp, RELAXED);
    bool is_waiting = weft_is_waiting_state(weft_word_to_state(word));
    if (is_waiting ? old_stamp == (make_stamp(ticket) | TRIMMED_FLAG)
                   : !weft_load(&fiber->join_target, RELAXED))
        return;
    if (!weft_try_lock_parked_fiber(worker, fiber)) {
        trimmer->has_untrimmed_fibers = true;
        return;
    }
    uint16_t stamp = make_stamp(ticket + (is_waiting ? 0 : get_direct_join_number(fiber)));
    if (old_stamp == stamp) {
        weft_store(stored_stamp, stamp | TRIMMED_FLAG, RELAXED);
        batch->fibers[batch->fiber_count++] = fiber;
        weft_visit_unused_stack_ranges(&fiber->execution, !weft_has_user_stack(fiber), add_range,
                                       batch);
        return;
    }
    weft_spin_unlock(&fiber->lock);
    if (old_stamp != (stamp | TRIMMED_FLAG)) {
        weft_store(stored_stamp, stamp, RELAXED);
        trimmer->has_untrimmed_fibers = true;
    }
}

/* False if the batch became full before the end of the slab. */
static bool examine_slab(weft_worker *worker, trim_batch *batch)
{
    weft_stack_trimmer *trimmer = &worker->scavenger.trimmer;
    weft_fiber_slab *slab = trimmer->slab;
    if (weft_is_slab_unused(&worker->sched->fiber_pool, slab))
        return true;
    for (; trimmer->fiber_index < WEFT_FIBERS_PER_SLAB; trimmer->fiber_index++) {
        if (is_batch_full(batch))
            return false;
        examine_fiber(worker, &slab->fibers[trimmer->fiber_index],
                      &slab->idle_stamps[trimmer->fiber_index], batch);
    }
    trimmer->used_slab_count++;
    return true;
}

static void run_step(weft_worker *worker)
{
    weft_stack_trimmer *trimmer = &worker->scavenger.trimmer;
    trim_batch batch = {};
    unsigned pin = weft_pin_fiber_slabs();
    for (unsigned i = 0; i < MAX_SLABS_PER_STEP && trimmer->slab && examine_slab(worker, &batch);
         i++) {
        trimmer->slab = trimmer->slab->next;
        trimmer->fiber_index = 0;
    }
    discard_ranges(&batch);
    for (unsigned i = 0; i < batch.fiber_count; i++)
        weft_spin_unlock(&batch.fibers[i]->lock);
    weft_unpin_fiber_slabs(pin);
    if (batch.fiber_count)
        trimmer->backoff_shift = 0;
}

/* A direct join counts no park, but follows a spawn. */
static uintptr_t get_activity_count(const weft_worker *worker)
{
    return weft_load(&worker->counters.park_count, RELAXED) +
           weft_load(&worker->counters.spawn_count, RELAXED) -
           weft_get_first_fiber_id(worker->index);
}

/* Trimming would erase a high-water mark, and its clock readings would alter a seeded schedule. */
void weft_schedule_stack_trim(weft_worker *worker)
{
    weft_stack_trimmer *trimmer = &worker->scavenger.trimmer;
    WEFT_ASSERT(trimmer->due_time == WEFT_NEVER && !trimmer->slab);
    if (trimmer->activity_count == get_activity_count(worker) ||
        worker->instrumentation_flags & (WEFT_MEASURING_STACKS | WEFT_DETERMINISTIC))
        return;
    int64_t interval = trimmer->used_slab_count * PASS_INTERVAL_PER_SLAB << trimmer->backoff_shift;
    trimmer->due_time = weft_os_get_time() + WEFT_MAX(interval, MIN_PASS_INTERVAL);
}

void weft_trim_idle_stacks(weft_worker *worker, int64_t now)
{
    weft_assert_on_worker(worker);
    weft_stack_trimmer *trimmer = &worker->scavenger.trimmer;
    if (!trimmer->slab)
        *trimmer = (weft_stack_trimmer){
            .activity_count = get_activity_count(worker),
            .slab = weft_load(&worker->sched->fiber_pool.slabs, ACQUIRE),
            .backoff_shift = WEFT_MIN(trimmer->backoff_shift + 1, MAX_BACKOFF_SHIFT)};
    run_step(worker);
    int64_t end_time = weft_os_get_time();
    if (trimmer->slab) {
        trimmer->due_time =
            end_time + MIN_STEP_INTERVAL + STEP_DURATION_MULTIPLE * (end_time - now);
        return;
    }
    trimmer->due_time = WEFT_NEVER;
    weft_schedule_stack_trim(worker);
    if (trimmer->due_time == WEFT_NEVER && trimmer->has_untrimmed_fibers)
        trimmer->due_time = end_time + MIN_PASS_INTERVAL;
}

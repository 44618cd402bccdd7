/* A thief takes only what has been queued for some time. On one visit it picks a sample fiber in a
 * lane, and on a later one it steals from that lane if the sample is still there. So a spawn that
 * is joined at once, or a group that exchanges messages, stays on the CPU that has it in cache. A
 * stalled worker's fibers are taken at once. A thief holds one steal queue's lock at a time. */
#include "sched/multi_thread/steal.h"

#include "sched/multi_thread/enqueue.h"
#include "sched/multi_thread/migration.h"
#include "sched/multi_thread/pinning.h"
#include "sched/multi_thread/placement.h"
#include "sched/multi_thread/task_stealing.h"

constexpr unsigned MAX_BATCH_SIZE = 64;

constexpr int64_t UNSTARTED_STEAL_DELAY = 2 * WEFT_US;

/* Unless the monitor has found its worker stalled, which it cannot while that is between fibers. */
constexpr int64_t ASSIGNED_STEAL_DELAY = 10 * WEFT_MS;

/* Started fibers are worth moving if each runs for MIN_TIME_SLICE at a time, or if so many are
 * runnable that they queue for MIN_LONG_QUEUE_DELAY. In the second case they may share a lock or a
 * channel and migrate back, so a thief that is soon idle again backs off. */
constexpr int64_t MIN_TIME_SLICE = 3 * WEFT_US;
constexpr int64_t MIN_LONG_QUEUE_DELAY = 50 * WEFT_US;
constexpr int64_t MAX_LONG_QUEUE_INTERVAL = 10 * WEFT_MS;

typedef struct {
    weft_list fibers;
    weft_worker *destination;
    weft_lane lane;
} steal_batch;

/* How long the lane's sample has been queued. Makes `candidate` the sample if there is none. */
static int64_t measure_queueing_time(weft_steal_queue *queue, weft_lane lane, weft_link *candidate,
                                     int64_t now)
{
    if (!queue->samples[lane]) {
        queue->samples[lane] = weft_queue_link_to_fiber(candidate);
        queue->queued_since[lane] = now;
        if (lane == WEFT_LANE_MIGRATABLE)
            queue->pop_count_at_sample = queue->pop_count;
    }
    return now - queue->queued_since[lane];
}

static void add_to_batch(weft_steal_queue *queue, weft_fiber *fiber, steal_batch *batch)
{
    weft_steal_queue_remove(queue, fiber);
    weft_move_fiber(fiber, batch->destination);
    weft_list_push_back(&batch->fibers, &fiber->queue_link);
    batch->lane = fiber->lane;
}

static weft_list *get_oldest_unstarted_list(weft_steal_queue *queue)
{
    weft_list *lanes = queue->lanes;
    return lanes[WEFT_LANE_INDEPENDENT].first ? &lanes[WEFT_LANE_INDEPENDENT]
           : lanes[WEFT_LANE_NESTED].first    ? &lanes[WEFT_LANE_NESTED]
                                              : &queue->lifo_queue;
}

/* The last group of siblings is the furthest from running, and in a tree the largest. */
static void steal_unstarted(weft_worker *thief, weft_steal_queue *queue, steal_batch *batch)
{
    weft_list *list = get_oldest_unstarted_list(queue);
    weft_link *link = weft_list_get_last(list);
    unsigned sibling_count = 1;
    for (; link != list->first && sibling_count < MAX_BATCH_SIZE &&
           weft_queue_link_to_fiber(link->prev)->parent == weft_queue_link_to_fiber(link)->parent;
         sibling_count++)
        link = link->prev;

    weft_fiber *first_sibling = weft_queue_link_to_fiber(link);
    if (weft_needs_assignment(thief, first_sibling)) {
        if (weft_get_level(first_sibling) != WEFT_LEVEL_HIGH) /* which must start at once */
            batch->destination = weft_select_worker(queue, thief, first_sibling->entry);
        add_to_batch(queue, first_sibling, batch);
        weft_assign_worker(queue, first_sibling, batch->destination);
        batch->lane = WEFT_LANE_ASSIGNED;
        return;
    }
    for (unsigned count = (sibling_count + 1) / 2; count--;) {
        weft_fiber *fiber = weft_queue_link_to_fiber(link);
        link = link->next;
        add_to_batch(queue, fiber, batch);
    }
}

static void steal_assigned(weft_steal_queue *queue, steal_batch *batch)
{
    weft_list *list = &queue->lanes[WEFT_LANE_ASSIGNED];
    for (unsigned count = 0; list->first && count < MAX_BATCH_SIZE; count++)
        add_to_batch(queue, weft_queue_link_to_fiber(list->first), batch);
    /* Keep `queued_since`, so that the remaining fibers retain their queueing time. */
    queue->samples[WEFT_LANE_ASSIGNED] = weft_queue_link_to_fiber(list->first);
}

/* A stalled worker leaves the fibers that cannot move at the front. So each visit resumes where the
 * last one ended, which the sample marks. */
static void steal_migratable(weft_steal_queue *queue, bool is_stalled, steal_batch *batch)
{
    weft_list *list = &queue->lanes[WEFT_LANE_MIGRATABLE];
    unsigned remaining_count = (weft_steal_queue_get_length(queue) + 1) / 2;
    weft_fiber *next = queue->samples[WEFT_LANE_MIGRATABLE];
    if (!is_stalled || !next)
        next = weft_queue_link_to_fiber(list->first);
    for (unsigned i = 0; next && remaining_count && i < MAX_BATCH_SIZE; i++) {
        weft_fiber *fiber = next;
        next = weft_queue_link_to_fiber(weft_list_get_next(list, &fiber->queue_link));
        if (weft_can_migrate_now(fiber)) {
            add_to_batch(queue, fiber, batch);
            remaining_count--;
        }
    }
    queue->samples[WEFT_LANE_MIGRATABLE] = is_stalled ? next : nullptr;
}

static bool should_steal_migratable(weft_steal_state *state, weft_steal_queue *queue, int64_t now)
{
    weft_link *last = weft_list_get_last(&queue->lanes[WEFT_LANE_MIGRATABLE]);
    int64_t queueing_time = measure_queueing_time(queue, WEFT_LANE_MIGRATABLE, last, now);
    int64_t slice_count = (int64_t)(queue->pop_count - queue->pop_count_at_sample) + 1;
    if (queueing_time >= MIN_TIME_SLICE * slice_count)
        return true;
    int64_t interval = state->long_queue_steal_interval;
    int64_t elapsed = now - state->last_long_queue_steal_time;
    if (queueing_time < MIN_LONG_QUEUE_DELAY || elapsed < interval)
        return false;
    bool was_soon_idle = elapsed < 2 * interval + WEFT_MS;
    state->long_queue_steal_interval =
        MIN_LONG_QUEUE_DELAY +
        (was_soon_idle ? WEFT_MIN(2 * interval, MAX_LONG_QUEUE_INTERVAL) : 0);
    state->last_long_queue_steal_time = now;
    return true;
}

static bool has_stealable_lane(weft_steal_queue *queue)
{
    weft_assert_locked(&queue->lock);
    return get_oldest_unstarted_list(queue)->first || queue->lanes[WEFT_LANE_ASSIGNED].first ||
           queue->lanes[WEFT_LANE_MIGRATABLE].first;
}

static void fill_batch(weft_worker *thief, weft_steal_queue *queue, int64_t now,
                       const weft_worker *victim, steal_batch *batch)
{
    bool is_stalled = weft_is_stalled(victim);
    weft_link *unstarted = weft_list_get_last(get_oldest_unstarted_list(queue));
    weft_link *assigned = queue->lanes[WEFT_LANE_ASSIGNED].first;
    bool has_migratable = queue->lanes[WEFT_LANE_MIGRATABLE].first;
    if (is_stalled && has_migratable)
        steal_migratable(queue, is_stalled, batch);
    if (batch->fibers.first)
        return;
    if (assigned &&
        (weft_is_stall_confirmed(victim) ||
         measure_queueing_time(queue, WEFT_LANE_ASSIGNED, assigned, now) >= ASSIGNED_STEAL_DELAY))
        steal_assigned(queue, batch);
    else if (unstarted &&
             (is_stalled || measure_queueing_time(queue, weft_queue_link_to_fiber(unstarted)->lane,
                                                  unstarted, now) >= UNSTARTED_STEAL_DELAY))
        steal_unstarted(thief, queue, batch);
    else if (has_migratable && !is_stalled && should_steal_migratable(&thief->steal, queue, now))
        steal_migratable(queue, is_stalled, batch);
}

/* A batch may be assigned to a third worker, so this repeats until one is the thief's own. */
static bool steal_from_level(weft_worker *thief, weft_worker *victim, weft_level level, int64_t now,
                             bool *are_others_active)
{
    weft_steal_queue *queue = weft_get_steal_queue(victim, level);
    for (steal_batch batch = {}; batch.destination != thief;) {
        if (!weft_steal_queue_get_length(queue))
            return false;
        batch = (steal_batch){.destination = thief};
        weft_steal_queue_lock(queue);
        fill_batch(thief, queue, now, victim, &batch);
        *are_others_active |= has_stealable_lane(queue);
        weft_steal_queue_unlock(queue);
        if (!batch.fibers.first)
            return false;
        for (weft_link *link; (link = weft_list_pop(&batch.fibers));) {
            weft_add_single_writer(&thief->counters.steal_count, 1, RELAXED);
            weft_post_to_steal_queue(batch.destination, weft_queue_link_to_fiber(link), batch.lane);
        }
    }
    return true;
}

/* Every other worker in turn, the regular ones first. Null after the last. */
static weft_worker *get_victim(const weft_worker *thief, unsigned rank)
{
    weft_sched *sched = thief->sched;
    if (rank < weft_get_victim_count(thief))
        return &sched->workers[weft_get_victim_index(thief, rank)];
    unsigned index = rank + (rank >= thief->index);
    return index < weft_get_worker_count(sched) ? &sched->workers[index] : nullptr;
}

/* The level of each rank, among the first `level_count` levels. */
static weft_level get_level_at_rank(unsigned rank, unsigned level_count)
{
    return level_count > 1 ? weft_swap_level_and_rank(rank) : WEFT_LEVEL_NORMAL;
}

bool weft_steal_work(weft_worker *thief, int64_t now, bool *are_others_active)
{
    weft_assert_on_worker(thief);
    unsigned push_count = 0;
    weft_worker *victim;
    unsigned level_count = weft_count_used_levels(thief->sched);
    for (unsigned rank = 0; rank < level_count; rank++) {
        weft_level level = get_level_at_rank(rank, level_count);
        for (unsigned i = 0; (victim = get_victim(thief, i)); i++) {
            push_count += weft_load(&weft_get_steal_queue(victim, level)->push_count, RELAXED);
            if (steal_from_level(thief, victim, level, now, are_others_active))
                return true;
        }
    }
    for (unsigned i = 0; (victim = get_victim(thief, i)); i++) {
        push_count += weft_load(&victim->task_stealing.announce_count, RELAXED);
        if (weft_steal_task(victim, now, UNSTARTED_STEAL_DELAY, are_others_active)) {
            weft_add_single_writer(&thief->counters.steal_count, 1, RELAXED);
            return true;
        }
    }
    *are_others_active |= push_count != thief->steal.last_push_count;
    thief->steal.last_push_count = push_count;
    return false;
}

void weft_steal_from_stalled_workers(weft_worker *thief)
{
    weft_assert_on_worker(thief);
    weft_worker *victim;
    for (unsigned i = 0; (victim = get_victim(thief, i)); i++) {
        for (weft_level level = 0; level < weft_count_used_levels(thief->sched); level++) {
            for (unsigned batch_count = 0;
                 batch_count < MAX_BATCH_SIZE && weft_is_stalled(victim) &&
                 steal_from_level(thief, victim, level, weft_os_get_time(), &(bool){});)
                batch_count++;
        }
    }
}

weft_stealable_work weft_find_stealable_work(weft_worker *worker)
{
    weft_stealable_work work = WEFT_NO_WORK;
    for (weft_level level = 0; level < weft_count_used_levels(worker->sched); level++) {
        weft_steal_queue *queue = weft_get_steal_queue(worker, level);
        weft_steal_queue_lock(queue);
        if (queue->lanes[WEFT_LANE_MIGRATABLE].first)
            work = WEFT_STARTED_WORK;
        else if (has_stealable_lane(queue))
            work = WEFT_MAX(work, WEFT_UNSTARTED_WORK);
        weft_steal_queue_unlock(queue);
    }
    return work;
}

bool weft_have_others_stealable_work(weft_worker *worker)
{
    weft_worker *victim;
    for (unsigned i = 0; (victim = get_victim(worker, i)); i++) {
        if (weft_find_stealable_work(victim) || weft_has_stealable_task(victim))
            return true;
    }
    return false;
}

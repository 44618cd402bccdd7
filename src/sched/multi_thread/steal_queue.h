/* A worker's runnable fibers that other threads may add to or take: those that have not started,
 * and those that may migrate. A biased lock guards it.
 *
 * A nested fiber goes to `lifo_queue`, ahead of older work and behind its own siblings. Aging moves
 * `lifo_queue` to the back of the NESTED lane, which like the other lanes is first in, first out.
 * The owner serves the lanes in turn. The first two and `lifo_queue` share one turn, which
 * run_queue.h divides.
 *
 * Epochs order the lanes against yields. The queue's epoch is even, and grows by two at each aging.
 * Fibers in `lifo_queue` carry it, and a fiber appended to a lane carries one less. A fiber that
 * yielded in epoch E continues once no lane begins with an epoch at or before E. */
#ifndef WEFT_SCHED_MULTI_THREAD_STEAL_QUEUE_H
#define WEFT_SCHED_MULTI_THREAD_STEAL_QUEUE_H

#include "fiber/fiber.h"
#include "sched/multi_thread/biased_lock.h"
#include "sched/run_queue.h"

typedef enum : unsigned {
    WEFT_LANE_NESTED,      /* unstarted, and free to start on any worker */
    WEFT_LANE_INDEPENDENT, /* likewise */
    WEFT_LANE_ASSIGNED,    /* unstarted, and assigned to this worker to balance the load */
    WEFT_LANE_MIGRATABLE,  /* started */
    WEFT_LANE_PINNED,      /* unstarted, and never stolen */
    WEFT_LANE_COUNT,
} weft_lane;

static inline bool weft_is_unassigned_lane(unsigned lane)
{
    return lane <= WEFT_LANE_INDEPENDENT;
}

typedef struct {
    weft_bias bias;
    WEFT_CACHE_ALIGNED weft_spinlock lock;
    unsigned epoch;
    unsigned push_count, pop_count; /* atomic, so that they serve as a hint outside the lock */
    weft_list lifo_queue;
    weft_list lanes[WEFT_LANE_COUNT];
    unsigned short tag; /* constant and not 0: the `queue_tag` of its fibers */
    unsigned char lane_served_last;
    unsigned last_assigned_index; /* the worker that got the last fiber to start from here */
    unsigned round_phase, round_position; /* see placement.c */

    /* A thief times how long one sample fiber of each lane stays queued. */
    weft_fiber *samples[WEFT_LANE_COUNT];
    int64_t queued_since[WEFT_LANE_COUNT];
    unsigned pop_count_at_sample; /* for the MIGRATABLE lane */
} weft_steal_queue;

/* Null for null. */
static inline weft_fiber *weft_queue_link_to_fiber(weft_link *link)
{
    return link ? WEFT_CONTAINER_OF(link, weft_fiber, queue_link) : nullptr;
}

/* Exact under the lock, and a hint outside it. */
static inline unsigned weft_steal_queue_get_length(const weft_steal_queue *queue)
{
    return weft_load(&queue->push_count, RELAXED) - weft_load(&queue->pop_count, RELAXED);
}

/* Locking from any thread. */

static inline void weft_steal_queue_lock(weft_steal_queue *queue)
{
    weft_lock_and_revoke_bias(&queue->bias, &queue->lock);
}

static inline void weft_steal_queue_unlock(weft_steal_queue *queue)
{
    weft_spin_unlock(&queue->lock);
}

/* Locking by the owner, which is a biased section if possible. */

[[nodiscard]] static inline bool weft_steal_queue_try_enter(weft_steal_queue *queue)
{
    return weft_bias_begin_section(&queue->bias) || weft_spin_trylock(&queue->lock);
}

static inline void weft_steal_queue_enter(weft_steal_queue *queue)
{
    if (WEFT_UNLIKELY(!weft_steal_queue_try_enter(queue)))
        weft_steal_queue_lock(queue);
}

static inline void weft_steal_queue_leave(weft_steal_queue *queue)
{
    if (WEFT_LIKELY(weft_bias_is_in_section(&queue->bias)))
        weft_bias_end_section(&queue->bias);
    else
        weft_steal_queue_unlock(queue);
}

/* Call it directly after entering. The two then order memory as weft_fence_before_park does. */
static inline void weft_steal_queue_fence_after_enter(const weft_steal_queue *queue)
{
    if (!weft_bias_is_in_section(&queue->bias))
        weft_arch_fence_after_lock();
}

/* Everything below needs the queue locked in one of those ways. */

#define weft_assert_steal_queue_locked(queue)                           \
    WEFT_ASSERT(((queue)->bias.owner == weft_arch_get_thread_state() && \
                 weft_bias_is_in_section(&(queue)->bias)) ||            \
                weft_detail_is_locked_by_caller(&(queue)->lock))

static inline bool weft_steal_queue_contains(const weft_steal_queue *queue, const weft_fiber *fiber)
{
    return weft_load(&fiber->queue_tag, RELAXED) == queue->tag;
}

static inline void weft_steal_queue_tag_fiber(weft_steal_queue *queue, weft_fiber *fiber,
                                              weft_lane lane, unsigned epoch)
{
    weft_assert_steal_queue_locked(queue);
    WEFT_ASSERT(weft_load(&fiber->queue_tag, RELAXED) == 0);
    weft_assert_state(fiber,
                      lane == WEFT_LANE_MIGRATABLE ? WEFT_FIBER_ACTIVE : WEFT_FIBER_UNSTARTED);
    fiber->lane = (unsigned char)lane;
    fiber->epoch = epoch;
    weft_store(&fiber->queue_tag, queue->tag, RELAXED);
    weft_add_single_writer(&queue->push_count, 1, RELAXED);
}

static inline void weft_steal_queue_append(weft_steal_queue *queue, weft_fiber *fiber,
                                           weft_lane lane)
{
    weft_steal_queue_tag_fiber(queue, fiber, lane, queue->epoch - 1);
    weft_list_push_back(&queue->lanes[lane], &fiber->queue_link);
}

/* A child follows a sibling that is still queued, so that they start in order. */
static inline void weft_steal_queue_push_child(weft_steal_queue *queue, weft_run_queue *run_queue,
                                               weft_fiber *parent, weft_fiber *child)
{
    weft_fiber *sibling = weft_load(&parent->last_child, RELAXED);
    weft_store(&parent->last_child, child, RELAXED);
    child->parent = parent;
    bool has_sibling = sibling && weft_steal_queue_contains(queue, sibling) &&
                       weft_is_unassigned_lane(sibling->lane) && sibling->parent == parent;
    if (has_sibling ? WEFT_UNLIKELY(sibling->epoch != queue->epoch) : parent->has_blocked) {
        run_queue->prefers_independent |= !has_sibling;
        weft_steal_queue_append(queue, child, has_sibling ? sibling->lane : WEFT_LANE_INDEPENDENT);
        return;
    }
    if (has_sibling) {
        weft_list_insert_after(&sibling->queue_link, &child->queue_link);
    } else {
        run_queue->prefers_independent = false;
        weft_list_push_front(&queue->lifo_queue, &child->queue_link);
    }
    weft_steal_queue_tag_fiber(queue, child, WEFT_LANE_NESTED, queue->epoch);
}

/* For a fiber that is first in `list`, or whose parent's `last_child` has been dealt with. */
static inline void weft_steal_queue_unlink(weft_steal_queue *queue, weft_list *list, weft_lane lane,
                                           weft_fiber *fiber)
{
    weft_assert_steal_queue_locked(queue);
    WEFT_ASSERT(weft_steal_queue_contains(queue, fiber) && fiber->lane == lane);
    weft_list_remove(list, &fiber->queue_link);
    weft_store(&fiber->queue_tag, 0, RELAXED);
    weft_add_single_writer(&queue->pop_count, 1, RELAXED);
    if (WEFT_UNLIKELY(queue->samples[lane] == fiber))
        queue->samples[lane] = nullptr;
}

/* If `fiber` is its parent's `last_child`, points that at the previous sibling in `list`, so that
 * later children still queue behind their siblings. */
void weft_steal_queue_update_last_child(const weft_list *list, weft_fiber *fiber);

static inline void weft_steal_queue_remove(weft_steal_queue *queue, weft_fiber *fiber)
{
    weft_list *list =
        fiber->epoch == queue->epoch ? &queue->lifo_queue : &queue->lanes[fiber->lane];
    if (list->first != &fiber->queue_link)
        weft_steal_queue_update_last_child(list, fiber);
    weft_steal_queue_unlink(queue, list, fiber->lane, fiber);
}

/* `list` must not be empty. */
[[nodiscard]] static inline weft_fiber *weft_steal_queue_pop_from(weft_steal_queue *queue,
                                                                  weft_list *list, weft_lane lane)
{
    weft_fiber *fiber = WEFT_CONTAINER_OF(list->first, weft_fiber, queue_link);
    weft_steal_queue_unlink(queue, list, lane, fiber);
    return fiber;
}

static inline bool weft_steal_queue_has_unassigned(const weft_steal_queue *queue)
{
    return queue->lifo_queue.first || queue->lanes[WEFT_LANE_NESTED].first ||
           queue->lanes[WEFT_LANE_INDEPENDENT].first;
}

/* Whether any lane after the unassigned ones has a fiber. */
static inline bool weft_steal_queue_has_other_lane(const weft_steal_queue *queue)
{
    return queue->lanes[WEFT_LANE_ASSIGNED].first || queue->lanes[WEFT_LANE_MIGRATABLE].first ||
           queue->lanes[WEFT_LANE_PINNED].first;
}

/* The owner's next fiber, or null. */
[[nodiscard]] WEFT_HOT_INLINE weft_fiber *weft_steal_queue_pop(weft_steal_queue *queue,
                                                               weft_run_queue *run_queue)
{
    weft_list *lanes = queue->lanes;
    bool has_nested = queue->lifo_queue.first;
    bool has_aged = lanes[WEFT_LANE_NESTED].first;
    bool has_independent = lanes[WEFT_LANE_INDEPENDENT].first;
    bool has_unassigned = weft_steal_queue_has_unassigned(queue);
    if (weft_steal_queue_has_other_lane(queue)) {
        weft_lane lane = queue->lane_served_last;
        do
            lane = lane == WEFT_LANE_PINNED ? WEFT_LANE_INDEPENDENT
                                            : WEFT_MAX(lane, WEFT_LANE_INDEPENDENT) + 1;
        while (lane == WEFT_LANE_INDEPENDENT ? !has_unassigned : !lanes[lane].first);
        queue->lane_served_last = (unsigned char)lane;
        if (lane != WEFT_LANE_INDEPENDENT)
            return weft_steal_queue_pop_from(queue, &lanes[lane], lane);
    } else if (!has_unassigned) {
        return nullptr;
    }
    switch (weft_run_queue_select_spawn_list(run_queue, has_nested, has_aged, has_independent)) {
    case WEFT_NESTED:
        return weft_steal_queue_pop_from(queue, &queue->lifo_queue, WEFT_LANE_NESTED);
    case WEFT_AGED:
        return weft_steal_queue_pop_from(queue, &lanes[WEFT_LANE_NESTED], WEFT_LANE_NESTED);
    default:
        return weft_steal_queue_pop_from(queue, &lanes[WEFT_LANE_INDEPENDENT],
                                         WEFT_LANE_INDEPENDENT);
    }
}

weft_steal_queue_summary weft_steal_queue_summarize(const weft_steal_queue *queue);

/* Returns the epoch that has ended. */
unsigned weft_steal_queue_age(weft_steal_queue *queue);

/* Returns the oldest epoch among the lanes' first fibers, or the queue's own if there are none. */
unsigned weft_steal_queue_get_oldest_epoch(const weft_steal_queue *queue);

/* `index` counts through `lifo_queue` and then each lane, and must be below the length. */
[[nodiscard]] weft_fiber *weft_steal_queue_remove_at(weft_steal_queue *queue, unsigned index);

#endif

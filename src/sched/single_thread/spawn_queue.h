/* The unstarted fibers. Each is nested, as in the first lane of multi_thread/steal_queue.h,
 * whose epochs mean the same. Interrupt handlers do not touch it. */
#ifndef WEFT_SCHED_SINGLE_THREAD_SPAWN_QUEUE_H
#define WEFT_SCHED_SINGLE_THREAD_SPAWN_QUEUE_H

#include "fiber/fiber.h"

typedef struct {
    weft_list lifo_queue; /* the fibers of the current epoch */
    weft_list fifo_queue;
    unsigned length;
    unsigned epoch;
} weft_spawn_queue;

static inline weft_fiber *weft_queue_link_to_fiber(weft_link *link)
{
    return WEFT_CONTAINER_OF(link, weft_fiber, queue_link);
}

static inline bool weft_spawn_queue_is_empty(const weft_spawn_queue *queue)
{
    return !queue->length;
}

/* The queue is short here, so a search saves every fiber a `last_child` field. */
WEFT_SHARED_INLINE weft_fiber *weft_find_last_child(const weft_list *list, uintptr_t parent_id)
{
    weft_fiber *last_child = nullptr;
    WEFT_LIST_FOR_EACH (link, list) {
        if (weft_queue_link_to_fiber(link)->parent_id == parent_id)
            last_child = weft_queue_link_to_fiber(link);
    }
    return last_child;
}

/* `parent` is null for a spawn from outside the scheduler. */
static inline void weft_spawn_queue_push(weft_spawn_queue *queue,
                                         const weft_execution_context *parent, weft_fiber *fiber)
{
    weft_assert_state(fiber, WEFT_FIBER_UNSTARTED);
    queue->length++;
    fiber->epoch = queue->epoch;
    fiber->parent_id = parent ? parent->id : 0;
    weft_fiber *sibling;
    if (parent && (sibling = weft_find_last_child(&queue->lifo_queue, parent->id))) {
        weft_list_insert_after(&sibling->queue_link, &fiber->queue_link);
    } else if (parent && !weft_find_last_child(&queue->fifo_queue, parent->id)) {
        weft_list_push_front(&queue->lifo_queue, &fiber->queue_link);
    } else {
        fiber->epoch--;
        weft_list_push_back(&queue->fifo_queue, &fiber->queue_link);
    }
}

static inline void weft_spawn_queue_remove(weft_spawn_queue *queue, weft_fiber *fiber)
{
    weft_assert_state(fiber, WEFT_FIBER_UNSTARTED);
    weft_list_remove(fiber->epoch == queue->epoch ? &queue->lifo_queue : &queue->fifo_queue,
                     &fiber->queue_link);
    queue->length--;
}

/* Null if the queue is empty. */
[[nodiscard]] static inline weft_fiber *weft_spawn_queue_pop(weft_spawn_queue *queue)
{
    if (!queue->length)
        return nullptr;
    queue->length--;
    return weft_queue_link_to_fiber(
        weft_list_pop(queue->lifo_queue.first ? &queue->lifo_queue : &queue->fifo_queue));
}

/* Returns the epoch that has ended. */
static inline unsigned weft_spawn_queue_age(weft_spawn_queue *queue)
{
    weft_list_splice(&queue->fifo_queue, &queue->lifo_queue);
    queue->epoch += 2;
    return queue->epoch - 2;
}

static inline unsigned weft_spawn_queue_get_oldest_epoch(const weft_spawn_queue *queue)
{
    return queue->fifo_queue.first ? weft_queue_link_to_fiber(queue->fifo_queue.first)->epoch
                                   : queue->epoch;
}

#endif

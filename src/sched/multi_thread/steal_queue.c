#include "sched/multi_thread/steal_queue.h"

constexpr unsigned MAX_SIBLING_DISTANCE = 256;

void weft_steal_queue_update_last_child(const weft_list *list, weft_fiber *fiber)
{
    weft_fiber *parent = weft_is_unassigned_lane(fiber->lane) ? fiber->parent : nullptr;
    if (!parent || weft_load(&parent->last_child, RELAXED) != fiber)
        return;
    /* Siblings that were in `lifo_queue`, and so have an even epoch, are adjacent. */
    unsigned max_distance = fiber->epoch % 2 ? MAX_SIBLING_DISTANCE : 1;
    weft_link *link = &fiber->queue_link;
    for (unsigned i = 0; link != list->first && i < max_distance; i++) {
        link = link->prev;
        if (weft_queue_link_to_fiber(link)->parent == parent) {
            weft_store(&parent->last_child, weft_queue_link_to_fiber(link), RELAXED);
            return;
        }
    }
}

weft_steal_queue_summary weft_steal_queue_summarize(const weft_steal_queue *queue)
{
    weft_assert_steal_queue_locked(queue);
    const weft_list *lanes = queue->lanes;
    return (weft_steal_queue_summary){
        .length = weft_steal_queue_get_length(queue),
        .has_nested = queue->lifo_queue.first || lanes[WEFT_LANE_NESTED].first,
        .has_independent = lanes[WEFT_LANE_INDEPENDENT].first,
        .has_other = weft_steal_queue_has_other_lane(queue),
    };
}

unsigned weft_steal_queue_age(weft_steal_queue *queue)
{
    weft_assert_steal_queue_locked(queue);
    weft_list_splice(&queue->lanes[WEFT_LANE_NESTED], &queue->lifo_queue);
    queue->epoch += 2;
    return queue->epoch - 2;
}

unsigned weft_steal_queue_get_oldest_epoch(const weft_steal_queue *queue)
{
    weft_assert_steal_queue_locked(queue);
    unsigned oldest_epoch = queue->epoch;
    for (unsigned lane = 0; lane < WEFT_LANE_COUNT; lane++) {
        const weft_fiber *first = weft_queue_link_to_fiber(queue->lanes[lane].first);
        if (first && (int)(first->epoch - oldest_epoch) < 0)
            oldest_epoch = first->epoch;
    }
    return oldest_epoch;
}

weft_fiber *weft_steal_queue_remove_at(weft_steal_queue *queue, unsigned index)
{
    WEFT_ASSERT(index < weft_steal_queue_get_length(queue));
    const weft_list *list = &queue->lifo_queue;
    weft_link *link = list->first;
    for (unsigned lane = 0; !link || index;) {
        if (link) {
            link = weft_list_get_next(list, link);
            index--;
        } else {
            list = &queue->lanes[lane++];
            link = list->first;
        }
    }
    weft_steal_queue_remove(queue, weft_queue_link_to_fiber(link));
    return weft_queue_link_to_fiber(link);
}

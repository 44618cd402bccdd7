/* An event is a latch whose target is EVENT_SET. */
#include "sync/latch.h"

enum : unsigned { EVENT_UNSET, EVENT_SET };

weft_execution_context *weft_detail_event_wait(weft_op *op, weft_event *event)
{
    weft_set_wait_reason(op, WEFT_WAIT_EVENT);
    return weft_latch_wait(op, event, EVENT_SET);
}

void weft_event_set(weft_event *event)
{
    weft_wait_queue *queue = weft_wait_queue_lock(event);
    weft_store(&queue->value, EVENT_SET, RELEASE);
    weft_wait_queue_wake_all(queue);
}

void weft_event_reset(weft_event *event)
{
    weft_wait_queue *queue = weft_wait_queue_lock(event);
    weft_store(&queue->value, EVENT_UNSET, RELEASE);
    weft_wait_queue_unlock(queue);
}

bool weft_event_is_set(weft_event *event)
{
    if (weft_latch_has_value_fast((weft_wait_queue *)event, EVENT_UNSET))
        return false;
    if (weft_latch_has_value_fast((weft_wait_queue *)event, EVENT_SET))
        return true;
    weft_wait_queue *queue = weft_wait_queue_lock(event);
    bool is_set = queue->value == EVENT_SET;
    weft_wait_queue_unlock(queue);
    return is_set;
}

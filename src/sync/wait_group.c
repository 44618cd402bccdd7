/* A wait group is a latch whose value is the count, and whose target is 0. */
#include "sync/latch.h"

weft_execution_context *weft_detail_waitgroup_wait(weft_op *op, weft_waitgroup *group)
{
    weft_set_wait_reason(op, WEFT_WAIT_WAITGROUP);
    return weft_latch_wait(op, group, 0);
}

static void add_to_count(weft_waitgroup *group, int amount, const char *call)
{
    weft_wait_queue *queue = weft_wait_queue_lock(group);
    unsigned count;
    if (__builtin_add_overflow(queue->value, amount, &count))
        weft_fatal_value(call, "new count", (int64_t)queue->value + amount, "0 to UINT_MAX");
    weft_store(&queue->value, count, RELEASE);
    if (count)
        weft_wait_queue_unlock(queue);
    else
        weft_wait_queue_wake_all(queue);
}

void weft_waitgroup_add(weft_waitgroup *group, int amount)
{
    add_to_count(group, amount, "weft_waitgroup_add");
}

void weft_waitgroup_done(weft_waitgroup *group)
{
    add_to_count(group, -1, "weft_waitgroup_done");
}

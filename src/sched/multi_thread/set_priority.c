/* Setting a fiber's priority. The caller moves a fiber that is in a steal queue, and asks the
 * worker to move one that may be in a private queue. */
#include "sched/multi_thread/set_priority.h"

#include "fiber/spawn_steps.h"
#include "sched/multi_thread/enqueue.h"

weft_level weft_resolve_priority(weft_sched *sched, weft_priority priority)
{
    const weft_execution_context *running = weft_arch_get_thread_state()->running;
    weft_level level = priority == WEFT_PRIORITY_HIGH  ? WEFT_LEVEL_HIGH
                       : priority == WEFT_PRIORITY_LOW ? WEFT_LEVEL_LOW
                       : priority == WEFT_PRIORITY_INHERIT && running->is_fiber
                           ? weft_get_level((const weft_fiber *)running)
                           : WEFT_LEVEL_NORMAL;
    /* A searcher that gives up takes this lock first, so it checks every level or is woken. */
    if (level != WEFT_LEVEL_NORMAL && !weft_load(&sched->uses_priorities, ACQUIRE)) {
        weft_spin_lock(&sched->idle_list.lock);
        weft_store(&sched->uses_priorities, true, RELEASE);
        weft_spin_unlock(&sched->idle_list.lock);
    }
    return level;
}

/* False if the fiber is in no steal queue. */
static bool move_between_steal_queues(weft_fiber *fiber)
{
    unsigned tag = weft_load(&fiber->queue_tag, RELAXED);
    if (!tag)
        return false;
    weft_worker *worker = weft_fiber_get_worker(fiber);
    weft_steal_queue *queue = weft_get_steal_queue(worker, weft_tag_to_level(tag));
    weft_steal_queue_lock(queue);
    bool is_queued = weft_steal_queue_contains(queue, fiber);
    if (is_queued)
        weft_steal_queue_remove(queue, fiber);
    weft_steal_queue_unlock(queue);
    if (is_queued)
        weft_post_to_steal_queue(worker, fiber, fiber->lane);
    return is_queued;
}

int weft_fiber_set_priority(weft_fiber *fiber, weft_priority priority)
{
    if (!fiber || !weft_is_valid_priority(priority))
        return -EINVAL;
    weft_worker *worker = weft_fiber_get_worker(fiber);
    if (!worker || weft_is_inherited(worker->sched))
        return -ECANCELED;
    weft_sched *call = weft_begin_call(worker->sched);
    weft_level level = weft_resolve_priority(worker->sched, priority);
    if (weft_exchange(&fiber->level, level, RELAXED) != level) {
        if (&fiber->execution == weft_arch_get_thread_state()->running) {
            fiber->execution.can_yield_inline = false;
            weft_activate_priorities(worker);
        } else if (!move_between_steal_queues(fiber) &&
                   weft_get_state(fiber) == WEFT_FIBER_ACTIVE) {
            weft_send_request(worker, WEFT_REQUEST_REQUEUE);
        }
    }
    weft_end_call(call);
    return 0;
}

weft_priority weft_fiber_get_priority(const weft_fiber *fiber)
{
    static const unsigned char priorities[] = {[WEFT_LEVEL_NORMAL] = WEFT_PRIORITY_NORMAL,
                                               [WEFT_LEVEL_HIGH] = WEFT_PRIORITY_HIGH,
                                               [WEFT_LEVEL_LOW] = WEFT_PRIORITY_LOW};
    return (weft_priority)priorities[weft_get_level(fiber)];
}

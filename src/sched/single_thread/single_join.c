/* weft_join. Every unstarted fiber is in the one spawn queue, so a fiber joins it directly. */
#include "fiber/join.h"
#include "sched/single_thread/fiber_arena.h"

weft_execution_context *weft_detail_join(weft_op *op, weft_fiber *target, void **result)
{
    op->waiter.data = result;
    if (!weft_begin_join(op, target))
        return weft_op_end(op);
    if (!op->task->execution.is_fiber || weft_get_state(target) != WEFT_FIBER_UNSTARTED)
        return weft_join_by_waiting(op, target);
    weft_spawn_queue_remove(&weft_get_only_worker()->spawn_queue, target);
    weft_start_fiber(target);
    return weft_join_directly_slow(op, target);
}

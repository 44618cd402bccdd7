#ifndef WEFT_DETAIL_FIBER_H
#define WEFT_DETAIL_FIBER_H

#include <weft/detail/block.h>

WEFT_BEGIN_DECLS

WEFT_API weft_execution_context *weft_detail_yield(void);
WEFT_API weft_execution_context *weft_detail_join(weft_op *op, weft_fiber *target, void **result);
WEFT_API weft_execution_context *weft_detail_wait(weft_op *op, weft_fiber *target, void **result);
WEFT_API weft_execution_context *weft_detail_suspend(weft_op *op,
                                                     bool (*commit)(weft_waker, void *), void *arg);

WEFT_INLINE void weft_yield(void)
{
    weft_thread_state *thread = weft_arch_get_thread_state();
    weft_worker_head *worker =
        weft_detail_thread_to_worker(thread); /* valid if it can yield inline */
    weft_execution_context *self = thread->running;
    weft_execution_context *next;
    if (WEFT_LIKELY(self->can_yield_inline && !weft_detail_has_remote_work(worker) &&
                    worker->run_queue.local_head && !worker->run_queue.must_yield_out_of_line &&
                    WEFT_DETAIL_CONSUME_BUDGET(thread))) {
        WEFT_HOSTED_ONLY(worker->yield_count++;)
        next = worker->run_queue.local_head;
        self->next = NULL;
        *worker->run_queue.local_tail = self;
        worker->run_queue.local_tail = &self->next;
        worker->run_queue.local_head = next->next;
    } else {
        next = weft_detail_yield();
        if (!next)
            return;
    }
    weft_detail_switch_fibers(thread, self, next);
    weft_detail_finish_switch();
}

WEFT_INLINE int weft_join(weft_fiber *fiber, void **result)
{
    weft_op op;
    return weft_detail_block(&op, weft_detail_join(&op, fiber, result));
}

WEFT_INLINE int weft_wait(weft_fiber *fiber, void **result)
{
    weft_op op;
    return weft_detail_block(&op, weft_detail_wait(&op, fiber, result));
}

WEFT_INLINE int weft_suspend(bool (*commit)(weft_waker waker, void *arg), void *arg)
{
    weft_op op;
    return weft_detail_block(&op, weft_detail_suspend(&op, commit, arg));
}

WEFT_END_DECLS

#endif

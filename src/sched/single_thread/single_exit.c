/* A fiber's first frame and its exit. */
#include "fiber/cancel.h"
#include "fiber/exit_steps.h"
#include "fiber/lazy_task.h"
#include "sched/single_thread/fiber_arena.h"

WEFT_LINK_ON_USE(weft_cancel_if_root);
WEFT_LINK_ON_USE(weft_discard_newest_task);
WEFT_LINK_ON_USE(weft_poll_cancellation);

/* A stack can be freed only once its fiber has left it. */
static weft_fiber *finish_exit(weft_worker *worker, weft_fiber *self)
{
    weft_release_stack(self);
    worker->finish_count++;
    return weft_publish_exit(worker, self, self->execution.value, false);
}

WEFT_NORETURN static void exit_fiber(weft_fiber *self, void *result, int exit_error)
{
    weft_run_exit_destructors(self);
    self->execution.value = result;
    self->exit_error = exit_error;
    weft_detail_check_canary(&self->execution.stack);
    weft_worker *worker = weft_get_only_worker();
    weft_execution_context *next = weft_run_after_switch(worker, self, finish_exit);
    worker->head.thread.running = next;
    weft_detail_jump(&next->context, worker->head.thread.switch_mode);
}

void weft_fiber_main(void *fiber)
{
    weft_fiber *self = fiber;
    weft_fn entry = self->entry;
    self->op = nullptr; /* which shares memory with `entry` */
    if (weft_load(&weft_global_scheduler.flags.is_cancelled, RELAXED))
        weft_cancel_if_root(self);
    exit_fiber(self, entry(self->execution.value), 0);
}

static void exit_with_error(int error)
{
    exit_fiber(weft_execution_to_fiber(weft_arch_get_thread_state()->running), nullptr, error);
}

const weft_fiber_ops weft_scheduler_fiber_ops = {weft_poll_cancellation, exit_with_error,
                                                 weft_discard_newest_task};

/* Lazy tasks, which nothing can steal here. */
#include "fiber/lazy_task.h"
#include "fiber/scheduler_interface.h"
#include "sched/scheduler.h"

weft_thread_state *weft_lock_task_list(void)
{
    return weft_arch_get_thread_state();
}

/* The mark keeps the spawner's next yield out of line, where it suspends its tasks. */
void weft_unlock_task_list(weft_thread_state *thread)
{
    thread->fiber_ops = &weft_scheduler_fiber_ops;
    if (thread->is_worker && thread->tasks.newest)
        weft_run_queue_mark_queued_work(&weft_get_only_worker()->head.run_queue);
}

/* The spawner may have picked the scheduler context already, which must not wait for an interrupt.
 */
int weft_spawn_for_task(weft_lazy_task *task, const weft_fiber *, weft_attr *attr, bool)
{
    int error = weft_spawn_with(&task->fiber, attr, task->fn, task->arg);
    if (error)
        return error;
    task->fiber->is_lazy_task = true;
    weft_notify_worker(weft_get_only_worker());
    return 0;
}

int weft_block_with_tasks(weft_op *op, weft_execution_context *next)
{
    weft_task_list list = weft_suspend_tasks();
    int status = weft_detail_block(op, next);
    weft_resume_tasks(list);
    return status;
}

weft_execution_context *weft_yield_with_tasks(void)
{
    weft_task_list list = weft_suspend_tasks();
    weft_detail_block(&(weft_op){}, weft_detail_yield());
    weft_resume_tasks(list);
    return nullptr;
}

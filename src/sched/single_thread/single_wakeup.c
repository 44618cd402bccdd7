/* Waking the worker, from a fiber, an interrupt handler or another RTOS task. */
#include "sched/scheduler.h"

void weft_send_to_worker(weft_worker *worker, weft_fiber *fiber)
{
    uintptr_t saved_mask = weft_board_mask();
    uintptr_t old_word = worker->head.remote_queue.word;
    worker->head.remote_queue.word = weft_remote_word_add(old_word, fiber);
    weft_board_unmask(saved_mask);
    weft_call_on_wake_if_needed(old_word, &weft_global_scheduler.config);
}

void weft_notify_all_workers(weft_sched *sched)
{
    weft_notify_worker(sched->workers);
}

void weft_enqueue_woken(weft_fiber *task, weft_wake_placement)
{
    weft_set_state(task, WEFT_FIBER_WAKING, WEFT_FIBER_ACTIVE);
    weft_send_to_worker(weft_get_only_worker(), task);
}

/* There may be no scheduler, in which case the task is still zeroed. */
weft_fiber *weft_get_thread_task(void)
{
    weft_fiber *task = &weft_get_only_worker()->scheduler_context;
    task->state_word = WEFT_FIBER_ACTIVE;
    return task;
}

void weft_require_fiber(void)
{
    if (!weft_arch_get_thread_state()->running->is_fiber)
        weft_fatal("a wait or a scope", "it needs a fiber");
}

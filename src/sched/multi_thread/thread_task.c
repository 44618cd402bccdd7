/* How a non-worker thread blocks. It has a task like a fiber's, and waits on that task's
 * `wake_word`.
 *
 * A waker's last access to the task is its release exchange of that word, so the thread may exit as
 * soon as it has acquired it. The thread stores BLOCKED before it reads its deadline under the
 * task's lock, so a later change to its deadline or cancel state sees BLOCKED and wakes it. */
#include "fiber/cancel.h"
#include "fiber/wait.h"
#include "sched/multi_thread/fork_policy.h"
#include "sched/multi_thread/parking.h"

/* A fiber often replies this soon, and a futex wait costs far more. */
constexpr unsigned SPIN_COUNT = 100;

static WEFT_THREAD_LOCAL weft_fiber thread_task;

WEFT_NOINLINE weft_fiber *weft_get_thread_task(void)
{
    weft_thread_state *thread = weft_ensure_thread_state();
    if (WEFT_UNLIKELY(thread == &weft_forked_thread_state))
        return weft_execution_to_fiber(thread->running);
    thread->fiber_ops = &weft_scheduler_fiber_ops;
    if (!thread_task.inherited_deadline) {
        thread_task.inherited_deadline = WEFT_NEVER;
        thread_task.state_word = WEFT_FIBER_ACTIVE;
    }
    return &thread_task;
}

/* No worker has a timer for a thread's deadline, so the thread applies it. Returns the time at
 * which to call this again. */
static int64_t apply_cancellation(weft_fiber *self)
{
    int64_t deadline = weft_get_deadline(self);
    unsigned reason = weft_get_cancel_reason(self);
    if (!reason)
        return deadline;
    weft_interrupt_wait(self, reason);
    weft_cancel_join_target(self, reason);
    return WEFT_NEVER;
}

static void wait_until_woken(weft_op *op, int64_t wake_time)
{
    weft_fiber *self = op->task;
    for (unsigned i = 0;
         i < SPIN_COUNT && weft_load(&self->wake_word, RELAXED) != WEFT_THREAD_WOKEN; i++)
        weft_arch_relax();
    for (unsigned word; (word = weft_load(&self->wake_word, ACQUIRE)) != WEFT_THREAD_WOKEN;) {
        if (!weft_cas(&self->wake_word, &word, WEFT_THREAD_BLOCKED, RELAXED))
            continue;
        int64_t deadline = apply_cancellation(self);
        if (!weft_os_futex_wait(&self->wake_word, WEFT_THREAD_BLOCKED,
                                WEFT_MIN(deadline, wake_time)) &&
            wake_time <= deadline && weft_claim_task(self))
            weft_unpark(op);
    }
    weft_store(&self->wake_word, WEFT_THREAD_RUNNING, RELAXED);
}

weft_execution_context *weft_block_thread(weft_op *op, int64_t wake_time)
{
    if (weft_get_current_worker())
        weft_fatal("weft_suspend", "a commit callback cannot block");
    wait_until_woken(op, wake_time);
    return weft_detail_resume(op);
}

/* What the child of a fork inherits. Only the forking thread survives, so any lock may be held, and
 * any list half updated, by a thread that no longer exists.
 *
 * - A scheduler stays its parent's. In the child it acts as if it had been stopped, and freeing it
 *   does nothing. weft_is_inherited recognises it.
 * - A fiber that forks continues as a non-worker thread, so no call of its can switch to another of
 *   the parent's fibers. It keeps its stack, its mutexes, its fiber-locals and its scopes, without
 *   their children. Its pending tasks run at their joins, and joining another throws -ECANCELED.
 *   When its function returns, the process exits, as it does for a last thread.
 * - Likewise, the process exits when a pool job that has forked returns.
 * - A handle becomes the child's on first use, which resets its lock and forgets its waiters and
 *   registrations: see weft_io_lock. The parent's epoll sets and rings are never touched.
 * - Process-wide state is either guarded by the global lock, which fork holds, or is reset by a
 *   handler that its module has registered: see os/fork.h.
 * - Whatever closing a handle does beyond closing its descriptor is left to the parent.
 *
 * The handler here runs while the child has one thread, and so takes no lock. */
#include "sched/multi_thread/fork_policy.h"

#include "fiber/scope.h"
#include "sched/multi_thread/parking.h"

weft_thread_state weft_forked_thread_state;

static void detach_scopes(weft_fiber *fiber)
{
    weft_scope_state **link = &fiber->scope;
    for (; *link && (*link)->owner == fiber; link = &(*link)->outer) {
        weft_scope_state *scope = *link;
        scope->timer_worker = nullptr;
        scope->has_used_timer = false;
        scope->children.first = nullptr;
        scope->child_count = 0;
    }
    if (*link)
        fiber->inherited_deadline = weft_compute_exact_deadline(*link);
    *link = nullptr;
}

static void convert_to_thread_task(weft_fiber *fiber)
{
    fiber->lock = (weft_spinlock){};
    fiber->worker = nullptr;
    fiber->wake_word = WEFT_THREAD_RUNNING;
    fiber->is_migratable = fiber->is_blocking_accounted = false;
    fiber->execution.is_fiber = fiber->execution.can_yield_inline = false;
    fiber->has_options = true; /* so that it takes the slow exit */
    detach_scopes(fiber);
}

static void leave_inherited_worker(void)
{
    weft_worker *worker = weft_get_current_worker();
    if (!worker)
        return;
    weft_execution_context *running = worker->head.thread.running;
    if (!running->is_fiber) { /* a commit callback or a signal handler */
        worker->is_stopping = true;
        worker->head.thread.budget = WEFT_BUDGET_EXHAUSTED;
        worker->io = (weft_io_state){};
        return;
    }
    convert_to_thread_task(weft_execution_to_fiber(running));
    weft_forked_thread_state = (weft_thread_state){.running = running,
                                                   .fiber_ops = worker->head.thread.fiber_ops,
                                                   .tasks = worker->head.thread.tasks};
    weft_swap_thread_state(&weft_forked_thread_state);
}

__attribute__((constructor)) static void register_fork_handler(void)
{
    static weft_fork_handler handler = {.reset_child = leave_inherited_worker};
    weft_os_register_fork_handler(&handler);
}

void weft_exit_forked_child(void)
{
    WEFT_ASSERT(weft_arch_get_thread_state() == &weft_forked_thread_state);
    weft_os_exit_child();
}

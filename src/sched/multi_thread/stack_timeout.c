/* The worker owns the fibers in its stack wait queue. Each fiber's lock guards what is read here.
 */
#include "sched/multi_thread/stack_timeout.h"

#include "fiber/lazy_task.h"
#include "sched/multi_thread/fiber_exit.h"
#include "sched/multi_thread/stack_binding.h"

/* It is below 100 so that a few background fibers do not hide a runaway recursion. */
constexpr size_t MIN_BLOCKED_PERCENTAGE = 90;

typedef struct {
    size_t started_count;
    size_t blocked_count; /* started fibers that wait for other fibers to exit */
} stack_holder_counts;

/* A weft_wait is visible only from its target, so all that share a target count as one. */
static void count_stack_holder(weft_fiber *fiber, void *arg)
{
    stack_holder_counts *counts = arg;
    weft_spin_lock(&fiber->lock);
    weft_fiber_state state = weft_get_state(fiber);
    if (weft_is_started_state(state)) {
        const weft_scope_state *scope = weft_get_own_scope(fiber);
        counts->started_count++;
        counts->blocked_count +=
            weft_load(&fiber->join_target, RELAXED) || (scope && scope->is_closing);
    }
    counts->blocked_count += weft_is_live_state(state) && fiber->exit_waiters.first;
    weft_spin_unlock(&fiber->lock);
}

static bool are_stack_holders_blocked(weft_sched *sched)
{
    stack_holder_counts counts = {};
    weft_for_each_fiber(sched, count_stack_holder, &counts);
    return 100 * counts.blocked_count >= MIN_BLOCKED_PERCENTAGE * counts.started_count;
}

/* A waiter may be cancelled before the exit, which must not make the error an uncaught one. */
static bool commit_to_failure(weft_fiber *fiber, bool are_holders_blocked)
{
    weft_spin_lock(&fiber->lock);
    bool should_fail =
        (fiber->joiner || fiber->exit_waiters.first || fiber->scope) &&
        (are_holders_blocked || fiber->cancel_reason || (fiber->is_lazy_task && fiber->joiner));
    fiber->is_error_received |= should_fail;
    if (should_fail)
        fiber->exit_error = fiber->is_lazy_task ? WEFT_TASK_NOT_STARTED : -ENOMEM;
    weft_spin_unlock(&fiber->lock);
    return should_fail;
}

static void fail_fiber(weft_worker *worker, weft_fiber *fiber)
{
    WEFT_ASSERT(!fiber->is_direct_join_target);
    weft_unbind_stack(fiber); /* it may have lacked only a virtual thread */
    fiber->execution.stack.base = nullptr;
    weft_set_state(fiber, WEFT_FIBER_UNSTARTED, WEFT_FIBER_ACTIVE);
    fiber->execution.value = nullptr;
    weft_publish_and_count_exit(worker, fiber, nullptr, false);
}

bool weft_fail_stack_waiters(weft_worker *worker)
{
    weft_assert_on_worker(worker);
    bool are_holders_blocked = are_stack_holders_blocked(worker->sched);
    bool has_failed_any = false;
    for (weft_execution_context **link = &worker->stack_wait_queue.head; *link;) {
        if (commit_to_failure(weft_execution_to_fiber(*link), are_holders_blocked)) {
            fail_fiber(worker, weft_remove_stack_waiter(worker, link));
            has_failed_any = true;
        } else {
            link = &(*link)->next;
        }
    }
    if (!has_failed_any)
        weft_suppress_deadlock_detection(worker, false);
    return has_failed_any;
}

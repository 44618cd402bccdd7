#include "sched/multi_thread/task_stealing.h"

#include "fiber/lazy_task.h"
#include "os/barrier.h"
#include "sched/multi_thread/parking.h"

/* After a theft has found no memory for a fiber. The searcher may park meanwhile. */
constexpr int64_t THEFT_RETRY_DELAY = 10 * WEFT_MS;

/* No other thread uses the list of a non-worker thread, or that of a scheduler's only worker. */
static weft_worker *get_shared_worker(weft_thread_state *thread)
{
    weft_worker *worker = thread->is_worker ? weft_thread_to_worker(thread) : nullptr;
    return worker && !worker->is_only_worker ? worker : nullptr;
}

weft_thread_state *weft_lock_task_list(void)
{
    weft_thread_state *thread = weft_arch_get_thread_state();
    weft_worker *worker = get_shared_worker(thread);
    if (worker) {
        weft_release_task_bias(worker);
        weft_spin_lock(&worker->task_stealing.lock);
    }
    return thread;
}

void weft_unlock_task_list(weft_thread_state *thread)
{
    weft_worker *worker = get_shared_worker(thread);
    if (!worker) {
        if (!thread->fiber_ops)
            weft_get_thread_task(); /* which sets them, for a throw */
        thread->task_bias = WEFT_BIASED;
        return;
    }
    const weft_lazy_task *newest = thread->tasks.newest;
    bool has_pending = newest && !weft_has_task_flag(newest, WEFT_TASK_PROMOTED);
    if (has_pending && weft_os_has_fast_barrier())
        weft_store(&thread->task_bias, WEFT_BIASED, RELAXED);
    weft_add_single_writer(&worker->task_stealing.announce_count, has_pending, RELAXED);
    weft_spin_unlock(&worker->task_stealing.lock);
    if (has_pending)
        weft_announce_work(worker->sched);
}

/* Returns true if the owner has not spawned or joined a task for some microseconds. */
static bool lock_and_revoke(weft_worker *victim)
{
    WEFT_ASSERT(!weft_is_current_worker(victim));
    unsigned *bias = &victim->head.thread.task_bias;
    weft_spin_lock(&victim->task_stealing.lock);
    if (!weft_request_revocation(bias) ||
        !weft_force_owner_barrier(bias, weft_load(&victim->system_thread.id, RELAXED)))
        return false;
    weft_store(bias, WEFT_UNBIASED, RELAXED);
    return true;
}

/* While it has a task, the running code cannot switch without the lock. A commit callback's tasks
 * stay with it. */
static weft_lazy_task *find_stealable_task(weft_worker *victim)
{
    weft_assert_locked(&victim->task_stealing.lock);
    weft_lazy_task *task = weft_index_tasks(&victim->head.thread);
    return task && victim->head.thread.running->is_fiber &&
                   weft_is_deadline_passed(victim->task_stealing.retry_time)
               ? task
               : nullptr;
}

static void sample_task(weft_worker *victim, weft_lazy_task *task, int64_t now)
{
    if (!task || weft_has_task_flag(task, WEFT_TASK_SAMPLED))
        return;
    weft_set_task_flag(task, WEFT_TASK_SAMPLED);
    victim->task_stealing.sample_time = now;
}

bool weft_steal_task(weft_worker *victim, int64_t now, int64_t delay, bool *has_pending)
{
    if (!weft_may_have_tasks(victim))
        return false;
    bool is_owner_busy = lock_and_revoke(victim);
    weft_lazy_task *task = find_stealable_task(victim);
    sample_task(victim, task, now);
    bool is_due = task && (is_owner_busy || now - victim->task_stealing.sample_time >= delay);
    bool is_stolen = is_due && weft_promote_task(&victim->head.thread, task, true);
    if (is_stolen)
        sample_task(victim, task->newer, now);
    else if (is_due)
        victim->task_stealing.retry_time = now + THEFT_RETRY_DELAY;
    weft_spin_unlock(&victim->task_stealing.lock);
    *has_pending |= task != nullptr;
    return is_stolen;
}

bool weft_has_stealable_task(weft_worker *victim)
{
    lock_and_revoke(victim);
    bool has_task = find_stealable_task(victim);
    weft_spin_unlock(&victim->task_stealing.lock);
    return has_task;
}

void weft_promote_blocked_tasks(weft_worker *worker)
{
    lock_and_revoke(worker);
    weft_promote_all_tasks(&worker->head.thread);
    weft_spin_unlock(&worker->task_stealing.lock);
}

/* Defines the exported weft_task_spawn and weft_task_join too, so that firmware links none of this
 * unless it uses them. */
#include "fiber/lazy_task.h"

#include "context/coroutine.h"
#include "fiber/wait.h"

#include <weft/error.h>

#undef WEFT_INLINE
#define WEFT_INLINE
#include <weft/task.h>

static_assert(sizeof(weft_lazy_task) == sizeof(weft_task), "a task must fit its public type");

static weft_fiber *get_spawner(const weft_thread_state *thread)
{
    return thread->running->is_fiber ? weft_execution_to_fiber(thread->running) : nullptr;
}

/* The flags are set last and from the oldest on, so that a fork at any point leaves a valid list.
 */
weft_lazy_task *weft_index_tasks(weft_thread_state *thread)
{
    weft_task_list *list = &thread->tasks;
    weft_lazy_task *task = weft_load(&list->newest, ACQUIRE);
    if (!task || weft_has_task_flag(task, WEFT_TASK_INDEXED))
        return list->oldest_pending;
    task->newer = nullptr;
    for (; task->older; task = task->older) {
        task->older->newer = task;
        if (weft_has_task_flag(task->older, WEFT_TASK_INDEXED))
            break;
    }
    if (!list->oldest_pending)
        list->oldest_pending = task;
    const weft_fiber *spawner = get_spawner(thread);
    for (; task; task = task->newer) {
        task->scope = spawner ? (weft_scope *)spawner->scope : nullptr;
        weft_set_task_flag(task, WEFT_TASK_INDEXED);
    }
    return list->oldest_pending;
}

/* A task has as much stack in its own fiber as in its spawner, or in a coroutine that runs there.
 */
static weft_attr make_task_attr(const weft_fiber *spawner, const weft_lazy_task *task)
{
    weft_attr attr = {.sched = weft_fiber_get_scheduler(spawner), .scope = task->scope};
    size_t size = weft_has_segmented_stack(&spawner->execution) ? 0 : spawner->execution.stack.size;
    for (const weft_coro *coro = weft_load(&spawner->execution.coro, ACQUIRE); coro;
         coro = coro->outer)
        size = WEFT_MAX(size, coro->stack.size);
    if (size > attr.sched->config.stack_size)
        attr.stack_size = size;
#ifdef WEFT_GROWABLE
    const weft_fiber_cold_data *cold_data = weft_get_cold_data(spawner);
    attr.stack_limit = cold_data ? cold_data->stack_limit : 0;
#endif
    return attr;
}

bool weft_promote_task(weft_thread_state *thread, weft_lazy_task *task, bool is_stolen)
{
    weft_task_list *list = &thread->tasks;
    WEFT_ASSERT(task == list->oldest_pending && !weft_has_task_flag(task, WEFT_TASK_PROMOTED));
    const weft_fiber *spawner = weft_execution_to_fiber(thread->running);
    weft_attr attr = make_task_attr(spawner, task);
    if (weft_spawn_for_task(task, spawner, &attr, is_stolen) != 0)
        return false;
    weft_set_task_flag(task, WEFT_TASK_PROMOTED);
    list->oldest_pending = task->newer;
    return true;
}

void weft_promote_all_tasks(weft_thread_state *thread)
{
    weft_lazy_task *task = weft_index_tasks(thread);
    while (task && get_spawner(thread) && weft_promote_task(thread, task, false))
        task = task->newer;
}

void weft_promote_own_tasks(void)
{
    weft_thread_state *thread = weft_lock_task_list();
    weft_promote_all_tasks(thread);
    weft_unlock_task_list(thread);
}

void weft_begin_scope_task_level(void)
{
    weft_thread_state *thread = weft_lock_task_list();
    weft_index_tasks(thread);
    weft_unlock_task_list(thread);
    weft_begin_task_level();
}

weft_task_list weft_suspend_tasks(void)
{
    weft_thread_state *thread = weft_lock_task_list();
    weft_promote_all_tasks(thread);
    weft_task_list list = thread->tasks;
    weft_store(&thread->tasks.newest, nullptr, RELAXED);
    thread->tasks.oldest_pending = nullptr;
    weft_unlock_task_list(thread);
    return list;
}

void weft_resume_tasks(weft_task_list list)
{
    weft_thread_state *thread = weft_lock_task_list();
    WEFT_ASSERT(!thread->tasks.newest && !thread->tasks.oldest_pending);
    weft_store(&thread->tasks.newest, list.newest, RELAXED);
    thread->tasks.oldest_pending = list.oldest_pending;
    weft_unlock_task_list(thread);
}

/* A thread that had no state has pushed the task onto the shared null state, whose list nothing
 * reads. */
void weft_detail_finish_task_spawn(weft_lazy_task *task)
{
    weft_thread_state *thread = weft_arch_get_thread_state();
    if (weft_ensure_thread_state() != thread) {
        task->older = nullptr;
        weft_detail_set_newest_task(weft_arch_get_thread_state(), task);
    }
    if (!task->fn)
        weft_fatal_object("weft_task_spawn", "task", task, "has a null function");
    weft_unlock_task_list(weft_lock_task_list());
}

void weft_wait_for_task_thief(void)
{
    weft_unlock_task_list(weft_lock_task_list());
}

static void unlink_task(weft_thread_state *thread, weft_lazy_task *task)
{
    weft_task_list *list = &thread->tasks;
    bool is_newest = list->newest == task;
    if (!is_newest)
        weft_index_tasks(thread);
    bool is_indexed = weft_has_task_flag(task, WEFT_TASK_INDEXED);
    if (!is_newest && !(is_indexed && task->newer && task->newer->older == task))
        weft_fatal_object("weft_task_join", "task", task,
                          "has already been joined, or the caller did not spawn it");
    if (is_newest)
        weft_store(&list->newest, task->older, RELAXED);
    else
        task->newer->older = task->older;
    if (list->oldest_pending == task)
        list->oldest_pending = task->newer;
    if (task->older && is_indexed)
        task->older->newer = task->newer;
    uintptr_t level_count = weft_count_task_levels(task);
    if (task->older && level_count)
        weft_add_task_levels(task->older, level_count);
}

/* Returns the task's fiber, or null if it was pending. */
static weft_fiber *remove_task(weft_lazy_task *task, bool was_popped)
{
    weft_thread_state *thread = weft_lock_task_list();
    if (was_popped)
        weft_store(&thread->tasks.newest, task, RELAXED);
    unlink_task(thread, task);
    weft_unlock_task_list(thread);
    weft_fiber *fiber = weft_has_task_flag(task, WEFT_TASK_PROMOTED) ? task->fiber : nullptr;
    task->status = 0;
    return fiber;
}

/* Only a forked child can have a promoted task and no worker. The fiber is its parent's. */
static bool is_in_forked_child(void)
{
    return !WEFT_FIRMWARE && !weft_get_current_worker();
}

void *weft_detail_join_task(weft_lazy_task *task, bool was_popped)
{
    weft_ensure_thread_state();
    weft_fiber *fiber = remove_task(task, was_popped);
    if (fiber) {
        void *result = nullptr;
        int status = is_in_forked_child() ? -ECANCELED : weft_join(fiber, &result);
        if (status < 0)
            weft_throw(status);
        if (status > WEFT_TASK_NOT_STARTED) /* the reason for which the join cancelled it */
            weft_record_cancellation(weft_get_current_task());
        if (status != WEFT_TASK_NOT_STARTED)
            return result;
    }
    return task->fn(task->arg);
}

/* For the tasks that are older than a promoted one, and so are promoted too. That one may be
 * waiting for them, in a call that cancellation does not end. */
static void cancel_unwound_tasks(weft_lazy_task *newest)
{
    uintptr_t level_count = weft_count_unwound_levels();
    for (weft_lazy_task *task = newest; task && weft_count_task_levels(task) <= level_count;
         task = task->older) {
        level_count -= weft_count_task_levels(task);
        weft_set_task_flag(task, WEFT_TASK_CANCELLED);
        weft_cancel(task->fiber);
    }
}

void weft_discard_newest_task(void)
{
    weft_lazy_task *task = weft_get_newest_task();
    bool is_cancelled = weft_has_task_flag(task, WEFT_TASK_CANCELLED);
    weft_fiber *fiber = remove_task(task, false);
    if (!fiber || is_in_forked_child())
        return;
    if (!is_cancelled) {
        weft_cancel(fiber);
        cancel_unwound_tasks(weft_get_newest_task());
    }
    weft_join(fiber, nullptr);
}

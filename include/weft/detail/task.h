/* The spawn and join of a task that no other thread has seen: see src/fiber/lazy_task.h. */
#ifndef WEFT_DETAIL_TASK_H
#define WEFT_DETAIL_TASK_H

#include <weft/detail/switch.h>

WEFT_BEGIN_DECLS

/* For a task that has just been pushed. */
WEFT_API void weft_detail_finish_task_spawn(weft_lazy_task *task);

/* `was_popped` says that the caller has already made `task->older` the newest. */
WEFT_API void *weft_detail_join_task(weft_lazy_task *task, bool was_popped);

/* The compiler must keep the load after the store. src/sched/multi_thread/task_stealing.h says what
 * orders them for the CPU. Firmware has no fast path, to save flash. */
WEFT_DETAIL bool weft_detail_set_newest_task(weft_thread_state *thread, weft_lazy_task *task)
{
#if WEFT_FIRMWARE
    thread->tasks.newest = task;
    return false;
#else
    __atomic_store_n(&thread->tasks.newest, task, __ATOMIC_RELEASE);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return __atomic_load_n(&thread->task_bias, __ATOMIC_RELAXED) == WEFT_DETAIL_BIASED;
#endif
}

WEFT_INLINE void weft_task_spawn(weft_task *task, weft_fn fn, void *arg)
{
    weft_thread_state *thread = weft_arch_get_thread_state();
    weft_lazy_task *state = (weft_lazy_task *)task;
    state->older = __atomic_load_n(&thread->tasks.newest, __ATOMIC_RELAXED);
    state->fn = fn;
    state->arg = arg;
    state->status = 0;
    if (WEFT_UNLIKELY(!weft_detail_set_newest_task(thread, state) || !fn))
        weft_detail_finish_task_spawn(state);
}

WEFT_INLINE void *weft_task_join(weft_task *task)
{
    weft_lazy_task *state = (weft_lazy_task *)task;
#if WEFT_FIRMWARE
    return weft_detail_join_task(state, false);
#else
    weft_thread_state *thread = weft_arch_get_thread_state();
    if (WEFT_UNLIKELY(thread->tasks.newest != state ||
                      __atomic_load_n(&state->status, __ATOMIC_RELAXED)))
        return weft_detail_join_task(state, false);
    if (WEFT_UNLIKELY(!weft_detail_set_newest_task(thread, state->older)))
        return weft_detail_join_task(state, true);
    return state->fn(state->arg);
#endif
}

WEFT_END_DECLS

#endif

/* The order of tasks among cleanup handlers, which a throw must follow and a spawn does not record.
 * Instead each task counts the levels that began between its spawn and that of the next newer task.
 * A level is a resumed coroutine, or any handler but a teardown handler: that of a weft_try, a
 * scope or weft_cleanup_push.
 *
 * The count is in `status`, to which another thread may add flags: see fiber/lazy_task.h. */
#ifndef WEFT_CONTEXT_TASK_NESTING_H
#define WEFT_CONTEXT_TASK_NESTING_H

#include "base/atomic.h"
#include "context/cleanup_chain.h"

/* The unit of the count. The lower bits are flags. */
constexpr uintptr_t WEFT_ONE_TASK_LEVEL = 16;

/* Null if the running code has no unjoined task. The caller must have a thread state. */
static inline weft_lazy_task *weft_get_newest_task(void)
{
    return weft_arch_get_thread_state()->tasks.newest;
}

static inline uintptr_t weft_count_task_levels(const weft_lazy_task *task)
{
    return weft_load(&task->status, RELAXED) / WEFT_ONE_TASK_LEVEL;
}

static inline void weft_add_task_levels(weft_lazy_task *task, uintptr_t count)
{
    weft_fetch_add(&task->status, count * WEFT_ONE_TASK_LEVEL, RELAXED);
}

/* The rest need a task. */

/* For a handler that is being pushed. */
void weft_begin_task_level(void);

/* For a handler that is about to be unlinked. Unless `call` is null, it aborts in that name if a
 * task that is newer than the handler has not been joined. */
void weft_end_task_level(const weft_cleanup_handler *handler, const char *call);

/* For a coroutine that has been entered or left. Its level contains those of its `handlers`. */
void weft_enter_coroutine_task_levels(const weft_cleanup_handler *handlers);
void weft_leave_coroutine_task_levels(const weft_cleanup_handler *handlers);

/* How many levels a throw ends before it reaches a weft_try, or the end of the stack. */
uintptr_t weft_count_unwound_levels(void);

WEFT_COLD WEFT_NORETURN void weft_fatal_unjoined_task(const char *call);

#endif

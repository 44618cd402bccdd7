#include "context/task_nesting.h"

void weft_fatal_unjoined_task(const char *call)
{
    weft_fatal_object(call, "task", weft_get_newest_task(), "has not been joined");
}

static const weft_cleanup_handler *get_innermost_handler(void)
{
    return weft_arch_get_thread_state()->running->handlers;
}

/* From `handler` outwards, up to but excluding `end`. */
static uintptr_t count_levels(const weft_cleanup_handler *handler, const weft_cleanup_handler *end)
{
    uintptr_t count = 0;
    for (; handler && handler != end; handler = handler->outer)
        count += !weft_is_teardown_handler(handler);
    return count;
}

void weft_begin_task_level(void)
{
    weft_add_task_levels(weft_get_newest_task(), 1);
}

void weft_end_task_level(const weft_cleanup_handler *handler, const char *call)
{
    if (weft_is_teardown_handler(handler))
        return;
    uintptr_t inner_count = count_levels(get_innermost_handler(), handler);
    weft_lazy_task *task = weft_get_newest_task();
    for (; task && weft_count_task_levels(task) <= inner_count; task = task->older) {
        if (call)
            weft_fatal_unjoined_task(call);
        inner_count -= weft_count_task_levels(task);
    }
    if (task)
        weft_add_task_levels(task, (uintptr_t)-1);
}

void weft_enter_coroutine_task_levels(const weft_cleanup_handler *handlers)
{
    weft_add_task_levels(weft_get_newest_task(), 1 + count_levels(handlers, nullptr));
}

/* A thief reads the running coroutines, so it must finish before this one can be freed. */
void weft_leave_coroutine_task_levels(const weft_cleanup_handler *handlers)
{
    uintptr_t level_count = 1 + count_levels(handlers, nullptr);
    if (weft_count_task_levels(weft_get_newest_task()) < level_count)
        weft_fatal_unjoined_task("a coroutine's yield or exit");
    weft_add_task_levels(weft_get_newest_task(), -level_count);
    WEFT_HOSTED_ONLY(weft_arch_get_thread_state()->fiber_ops->wait_for_task_thief();)
}

uintptr_t weft_count_unwound_levels(void)
{
    const weft_cleanup_handler *catcher = get_innermost_handler();
    while (catcher && catcher->fn)
        catcher = catcher->outer;
    return count_levels(get_innermost_handler(), catcher);
}

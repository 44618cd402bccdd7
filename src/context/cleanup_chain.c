#include "context/cleanup_chain.h"

#include "context/context.h"
#include "context/coroutine.h"
#include "context/task_nesting.h"

WEFT_LINK_ON_USE(weft_begin_task_level);
WEFT_LINK_ON_USE(weft_end_task_level);

static_assert(sizeof(weft_cleanup_handler) <= sizeof(weft_cleanup),
              "weft_cleanup_handler must fit in weft_cleanup");

/* The `arg` of the handler that weft_try pushes. */
typedef struct {
    weft_catch_point catch_point;
    volatile int thrown_error;
} try_frame;

static void do_nothing(void *) {}

void weft_cleanup_push(weft_cleanup *node, void (*fn)(void *), void *arg)
{
    weft_push_cleanup_handler(weft_ensure_thread_state()->running, (weft_cleanup_handler *)node,
                              fn ? fn : do_nothing, arg);
    if (WEFT_UNLIKELY(weft_get_newest_task()))
        weft_begin_task_level();
}

bool weft_remove_cleanup_handler(weft_execution_context *execution,
                                 const weft_cleanup_handler *handler, const char *call)
{
    weft_cleanup_handler **link = &execution->handlers;
    while (*link && *link != handler && (*link)->fn)
        link = &(*link)->outer;
    if (!*link || *link != handler)
        return false;
    if (WEFT_UNLIKELY(weft_get_newest_task()))
        weft_end_task_level(handler, call);
    *link = handler->outer;
    return true;
}

void weft_cleanup_pop(weft_cleanup *node, bool run)
{
    const weft_cleanup_handler *handler = (weft_cleanup_handler *)node;
    if (!weft_remove_cleanup_handler(weft_arch_get_thread_state()->running, handler, nullptr))
        weft_fatal_object("weft_cleanup_pop", "handler", node,
                          "was not pushed on this stack, in this weft_try");
    if (run)
        handler->fn(handler->arg);
}

void weft_fatal_unbalanced_cleanup(void)
{
    weft_fatal_object("weft_scope_close or weft_cleanup_pop", "handler",
                      weft_arch_get_thread_state()->running->handlers,
                      "remains: a function returned with a scope open or a cleanup handler pushed");
}

int weft_try(weft_fn fn, void *arg, void **result)
{
    if (!fn)
        return -EINVAL;
    weft_execution_context *execution = weft_ensure_thread_state()->running;
    try_frame frame;
    frame.thrown_error = 0;
    weft_cleanup_handler handler;
    weft_push_cleanup_handler(execution, &handler, nullptr, &frame);
    if (weft_get_newest_task())
        weft_begin_task_level();
    void *value = weft_call_with_catch_point(fn, arg, &frame.catch_point);
    execution = weft_arch_get_thread_state()->running; /* a coroutine may have changed fibers */
    if (execution->handlers != &handler)
        weft_fatal_unbalanced_cleanup();
    if (weft_get_newest_task())
        weft_end_task_level(&handler, "weft_try");
    execution->handlers = handler.outer;
    if (result && !frame.thrown_error)
        *result = value;
    return frame.thrown_error;
}

/* Discards the tasks that are newer than the innermost handler, and returns that. */
static const weft_cleanup_handler *unwind_to_next_handler(void)
{
    for (const weft_lazy_task *task;
         (task = weft_get_newest_task()) && !weft_count_task_levels(task);)
        weft_arch_get_thread_state()->fiber_ops->discard_newest_task();
    return weft_arch_get_thread_state()->running->handlers;
}

void weft_throw(int error)
{
    if (error >= 0)
        weft_fatal_value("weft_throw", "error", error, "a negative errno value");
    weft_ensure_thread_state();
    for (const weft_cleanup_handler *handler; (handler = unwind_to_next_handler());) {
        if (!handler->fn) {
            try_frame *frame = handler->arg;
            frame->thrown_error = error;
            weft_unwind_to_catch_point(&frame->catch_point);
        }
        if (weft_get_newest_task())
            weft_end_task_level(handler, nullptr);
        weft_arch_get_thread_state()->running->handlers = handler->outer;
        handler->fn(handler->arg);
    }

    /* A handler may have blocked, and the fiber may have migrated to another thread. */
    weft_thread_state *thread = weft_arch_get_thread_state();
    const weft_execution_context *execution = thread->running;
    weft_take_exceptions();
    if (execution->coro)
        weft_coro_exit(nullptr, error);
    if (execution->is_fiber)
        thread->fiber_ops->exit_fiber(error);
    weft_fatal_uncaught(error, thread->is_worker ? " by a commit callback" : "", execution);
}

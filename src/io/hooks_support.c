/* What libweft exports for libweft-hooks: see <weft/detail/hooks.h>. */
#include "blocking/thread_pool.h"
#include "context/coroutine.h"
#include "io/handle.h"
#include "os/service_thread.h"

#include <weft/detail/hooks.h>

static_assert(sizeof(weft_teardown_handler) <= sizeof(weft_detail_teardown_handler),
              "weft_teardown_handler must fit in its opaque type");

weft_stack weft_detail_get_current_stack(void)
{
#ifdef WEFT_GROWABLE
    const weft_segment *segment = weft_detail_get_segment_cache()->current;
    if (segment)
        return (weft_stack){(char *)segment - segment->depth, segment->depth};
#endif
    const weft_execution_context *execution = weft_arch_get_thread_state()->running;
    return execution->coro ? execution->coro->stack : execution->stack;
}

bool weft_detail_is_on_fiber_stack(void)
{
    const char *frame_address = __builtin_frame_address(0);
#ifdef WEFT_GROWABLE
    const weft_segment *segment = weft_detail_get_segment_cache()->current;
    if (segment)
        return weft_segment_contains(segment, frame_address);
#endif
    weft_stack stack = weft_detail_get_current_stack();
    return (uintptr_t)frame_address - (uintptr_t)stack.base < stack.size;
}

WEFT_NO_SANITIZE bool weft_detail_is_fiber_running(const weft_execution_context *fiber)
{
    const weft_worker *worker = weft_fiber_get_worker((const weft_fiber *)fiber);
    return worker && weft_load(&worker->head.thread.running, SEQ_CST) == fiber;
}

void weft_detail_init_service_thread(const char *name)
{
    weft_os_init_service_thread(name);
}

void weft_detail_push_teardown_handler(weft_detail_teardown_handler *handler,
                                       void (*release)(void *), void *arg)
{
    weft_push_teardown_handler((weft_teardown_handler *)handler, release, arg);
}

void weft_detail_pop_teardown_handler(weft_detail_teardown_handler *handler)
{
    weft_pop_teardown_handler((weft_teardown_handler *)handler);
}

void weft_detail_yield_if_budget_exhausted(void)
{
    weft_op op;
    weft_op_begin_uninterruptible(&op);
    weft_detail_block(&op, weft_op_end(&op));
}

int weft_detail_run_blocking(weft_pool_id pool_id, uint64_t client_id, weft_fn fn, void *arg,
                             void **result)
{
    weft_blocking_job job = {.fn = fn, .arg = arg, .client_id = client_id};
    int error = weft_run_blocking(pool_id, &job);
    *result = job.result;
    return error;
}

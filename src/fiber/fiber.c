/* The public accessors of a fiber. */
#include "fiber/fiber.h"

#include "context/context.h"

weft_fiber *weft_self(void)
{
    weft_execution_context *running = weft_arch_get_thread_state()->running;
    return running->is_fiber ? weft_execution_to_fiber(running) : nullptr;
}

uintptr_t weft_fiber_id(const weft_fiber *fiber)
{
    return fiber->execution.id;
}

const char *weft_fiber_name(const weft_fiber *fiber)
{
    const weft_fiber_cold_data *cold_data = weft_get_cold_data(fiber);
    return cold_data ? cold_data->name : "";
}

void weft_fiber_roots(weft_fiber *fiber, weft_roots_fn visit, void *arg)
{
    if (weft_is_started_state(weft_get_state(fiber)))
        weft_visit_execution_roots(&fiber->execution, visit, arg);
    else
        visit(&fiber->execution.value, &fiber->execution.value + 1, arg);
}

/* Implements context/coroutine_port.h for hosted systems.
 *
 * A coroutine's stack may cache thread-local addresses. So a fiber that resumes one has migration
 * disabled until it sees the coroutine finish, or frees it. */
#ifndef WEFT_CONTEXT_HOSTED_HOSTED_COROUTINE_H
#define WEFT_CONTEXT_HOSTED_HOSTED_COROUTINE_H

#include "context/coroutine.h"
#include "context/migration_disable.h"

static inline void weft_coro_swap_callbacks(weft_coro *coro, weft_execution_context *execution)
{
    const weft_callbacks *callbacks = execution->callbacks;
    execution->callbacks = coro->head.callbacks;
    coro->head.callbacks = callbacks;
}

static inline bool weft_coro_is_last_resumer(const weft_coro *coro,
                                             const weft_execution_context *execution)
{
    return coro->last_resumer == execution && coro->last_resumer_id == execution->id;
}

WEFT_COLD void weft_coro_track_resumer_slow(weft_coro *coro, weft_execution_context *execution);

static inline void weft_coro_track_resumer(weft_coro *coro, weft_execution_context *execution)
{
    if (WEFT_UNLIKELY(!weft_coro_is_last_resumer(coro, execution)))
        weft_coro_track_resumer_slow(coro, execution);
}

#define weft_coro_check_stack(coro) ((void)0)

static inline void weft_coro_forget_resumer(weft_coro *coro)
{
    coro->last_resumer = nullptr;
}

static inline void weft_coro_untrack_resumer(weft_coro *coro)
{
    weft_execution_context *execution = weft_arch_get_thread_state()->running;
    if (weft_coro_is_last_resumer(coro, execution))
        weft_enable_migration(execution);
    weft_coro_forget_resumer(coro);
}

#endif

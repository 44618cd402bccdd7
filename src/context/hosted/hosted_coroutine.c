#include "context/hosted/hosted_coroutine.h"

#include "context/thread_state.h"

void weft_coro_track_resumer_slow(weft_coro *coro, weft_execution_context *execution)
{
    coro->last_resumer = execution;
    coro->last_resumer_id = execution->id;
    coro->is_started = true;
    weft_disable_migration(execution);
    weft_install_overflow_handler();
}

int weft_coro_set_callbacks(weft_coro *coro, weft_callbacks callbacks)
{
    if (coro->is_started)
        return -EBUSY;
    coro->callbacks = callbacks;
    coro->head.callbacks = &coro->callbacks;
    return 0;
}

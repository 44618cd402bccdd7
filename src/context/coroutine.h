/* A coroutine runs as part of the execution context that resumes it. */
#ifndef WEFT_CONTEXT_COROUTINE_H
#define WEFT_CONTEXT_COROUTINE_H

#include "base/base.h"

#include <weft/coro.h>

struct weft_coro {
    weft_coro_head head;
    weft_coro *outer; /* while it runs: the coroutine that resumed it, if any */
    struct weft_cleanup_handler
        *handlers;    /* its own while suspended, its resumer's while running */
    weft_stack stack; /* zeroed once it has finished */
    weft_fn fn;
    void *arg;
#if !WEFT_FIRMWARE
    weft_callbacks callbacks;
    /* Fiber structs are reused, so the pointer alone does not identify the last resumer. */
    const weft_execution_context *last_resumer;
    uintptr_t last_resumer_id;
#endif
    int thrown_error; /* what its resumer must throw, or 0 */
    unsigned open_scope_count;
    bool is_started, is_running, is_cancelled;
    bool was_resumer_cancelled; /* the resumer's `coro_cancelled`, which a yield restores */
};

/* Ends the running coroutine. Its resumer throws `error` if that is not 0. */
WEFT_NORETURN void weft_coro_exit(void *result, int error);

/* Runs the teardown handlers of `execution`, which will never run again, and releases its contexts.
 * The coroutines that it was inside become finished, so that their owners can free them. */
void weft_abandon_execution_context(weft_execution_context *execution);

#endif

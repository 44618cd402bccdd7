/* Each stack's linked list of cleanup handlers, innermost first. Only the code that runs on that
 * stack accesses it, until the stack is abandoned. */
#ifndef WEFT_CONTEXT_CLEANUP_CHAIN_H
#define WEFT_CONTEXT_CLEANUP_CHAIN_H

#include "context/thread_state.h"

#include <weft/error.h>

/* The contents of a weft_cleanup. weft_try pushes one whose `fn` is null. */
typedef struct __attribute__((may_alias)) weft_cleanup_handler {
    struct weft_cleanup_handler *outer;
    void (*fn)(void *arg);
    void *arg;
} weft_cleanup_handler;

static inline void weft_push_cleanup_handler(weft_execution_context *execution,
                                             weft_cleanup_handler *handler, void (*fn)(void *),
                                             void *arg)
{
    WEFT_ASSERT(execution == weft_arch_get_thread_state()->running);
    *handler = (weft_cleanup_handler){execution->handlers, fn, arg};
    execution->handlers = handler;
}

/* Returns false unless `handler` was pushed on this stack since the innermost weft_try began.
 * `call` is for weft_end_task_level. */
bool weft_remove_cleanup_handler(weft_execution_context *execution,
                                 const weft_cleanup_handler *handler, const char *call);

/* Reports a function that has returned without popping every handler that it pushed. */
WEFT_COLD WEFT_NORETURN void weft_fatal_unbalanced_cleanup(void);

/* A cleanup handler for a resource that a library call owns while it blocks. Unlike other
 * handlers, it also runs if the fiber's scheduler is freed meanwhile. `release` must not block
 * then. */
typedef struct {
    weft_cleanup_handler handler;
    void (*release)(void *arg);
    void *arg;
} weft_teardown_handler;

/* The `fn` of every teardown handler, which identifies it in the chain. */
void weft_run_teardown_handler(void *argument);

static inline bool weft_is_teardown_handler(const weft_cleanup_handler *handler)
{
    return handler->fn == weft_run_teardown_handler;
}

/* Runs the teardown handlers on the innermost stack of `execution`, and no others. */
void weft_run_teardown_handlers(const weft_execution_context *execution);

static inline void weft_push_teardown_handler(weft_teardown_handler *teardown,
                                              void (*release)(void *), void *arg)
{
    teardown->release = release;
    teardown->arg = arg;
    weft_push_cleanup_handler(weft_ensure_thread_state()->running, &teardown->handler,
                              weft_run_teardown_handler, teardown);
}

static inline void weft_pop_teardown_handler(const weft_teardown_handler *teardown)
{
    WEFT_ASSERT(weft_arch_get_thread_state()->running->handlers == &teardown->handler);
    weft_arch_get_thread_state()->running->handlers = teardown->handler.outer;
}

#endif

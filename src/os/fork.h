/* Resets state in the child of a fork, where only the forking thread survives. The library and
 * libweft-hooks register their handlers here, and not with the C library, so that they run in one
 * known order. sched/multi_thread/fork_policy.c states the policy. On a system without fork, a
 * handler never runs. */
#ifndef WEFT_OS_FORK_H
#define WEFT_OS_FORK_H

#include "base/base.h"

/* Static storage of the caller's, which sets only `reset_child`. */
typedef struct weft_fork_handler {
    void (*reset_child)(void); /* must be async-signal-safe */
    struct weft_fork_handler *next;
} weft_fork_handler;

/* The exported name of weft_os_register_fork_handler, for libweft-hooks. */
WEFT_API void weft_detail_register_fork_handler(weft_fork_handler *handler);

/* Call it once for each `handler`, from a constructor. Handlers run in registration order, after
 * the child has released the global lock. */
static inline void weft_os_register_fork_handler(weft_fork_handler *handler)
{
    weft_detail_register_fork_handler(handler);
}

/* The number of forks between the original process and this one. An object that recorded another
 * value belongs to an ancestor, as do the threads that serve it. */
[[gnu::visibility("hidden")]] extern unsigned weft_fork_generation;

/* True in a child until its handlers have run. Those of other libraries may run first. */
bool weft_os_is_child_awaiting_reset(void);

/* Ends a child whose only thread has nothing left to return to, as exit(0) does. */
WEFT_NORETURN void weft_os_exit_child(void);

/* The process-wide mutex for slow paths that make system calls. The forking thread holds it across
 * fork, so the child inherits whatever it protects in a consistent state. */
void weft_os_acquire_global_lock(void);
void weft_os_release_global_lock(void);

#endif

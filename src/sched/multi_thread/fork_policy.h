/* The scheduler's side of fork: see fork_policy.c. */
#ifndef WEFT_SCHED_MULTI_THREAD_FORK_POLICY_H
#define WEFT_SCHED_MULTI_THREAD_FORK_POLICY_H

#include "fiber/fiber.h"

/* In a child that a fiber forked, the state of the thread that continues on that fiber's stack. */
[[gnu::visibility("hidden")]] extern weft_thread_state weft_forked_thread_state;

/* For that thread, once the fiber's function has returned. */
WEFT_NORETURN void weft_exit_forked_child(void);

#endif

/* How the multi-thread scheduler reaches the debug module, which defines `weft_observer`. That one
 * reference also makes a static link include the module. With no instrumentation a worker's
 * `instrumentation_flags` is 0, and the hot paths test only that. */
#ifndef WEFT_SCHED_OBSERVER_INTERFACE_H
#define WEFT_SCHED_OBSERVER_INTERFACE_H

#include "fiber/fiber.h"

typedef enum : unsigned {
    WEFT_TRACING = 1,
    WEFT_DETERMINISTIC = 2, /* one worker, a virtual clock, and picks from a seed */
    WEFT_MEASURING_STACKS = 4,
    WEFT_VIRTUAL_THREADS = 8, /* the scheduler's own, which needs the same slow paths */
} weft_instrumentation_flag;

typedef enum : unsigned {
    WEFT_IDLE_RETRY, /* the worker may have work, or is stopping */
    WEFT_IDLE_ALL_FINISHED,
    WEFT_IDLE_DEADLOCKED,
} weft_idle_result;

typedef struct {
    /* Returns the flags that the environment asks for, or the error of a bad setting. */
    int (*read_settings)(void);

    void (*add_scheduler)(weft_sched *sched);
    void (*remove_scheduler)(weft_sched *sched);
    void (*report_deadlock)(weft_sched *sched);

    /* How long a stall must last to be reported, or 0 if none is. */
    int64_t (*get_stall_threshold)(void);

    /* These two run on the monitor's thread. `fiber` may have been freed. */
    void (*add_spare_worker)(weft_worker *worker);
    void (*report_stall)(weft_worker *worker, weft_fiber *fiber);

    /* The rest run on an instrumented worker's thread. */

    void (*before_switch)(weft_worker *worker, weft_execution_context *next);

    /* Under WEFT_TRACING. The caller owns `woken`. */
    void (*on_wake)(weft_worker *worker, weft_fiber *woken);

    /* Under WEFT_DETERMINISTIC, replaces the run queue's policy. */
    weft_execution_context *(*pick_next)(weft_worker *worker);

    /* Wraps weft_search_for_work. */
    weft_idle_result (*wait_for_work)(weft_worker *worker, bool detects_termination);
} weft_observer_ops;

extern const weft_observer_ops weft_observer;

#endif

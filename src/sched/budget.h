/* The cooperative budget: how many switches and operations a worker makes between maintenance runs.
 * Reading the clock costs about four yields, so the budget adapts to how long fibers run. */
#ifndef WEFT_SCHED_BUDGET_H
#define WEFT_SCHED_BUDGET_H

#include "fiber/fiber.h"

/* While timers or I/O are pending, maintenance runs aim to be this far apart. */
constexpr int64_t WEFT_MAINTENANCE_PERIOD = 50 * WEFT_US;
constexpr int WEFT_MAX_BUDGET = 64;

/* A thread's budget when maintenance is due. It may also be lower. */
constexpr int WEFT_BUDGET_EXHAUSTED = -1;

typedef struct {
    int size;                /* includes the unit that runs maintenance */
    unsigned long last_time; /* the low bits of the last reading; 0 if nothing needs the clock */
    WEFT_HOSTED_ONLY(bool was_clock_required;) /* since the last maintenance */
} weft_budget_controller;

/* Consumes one unit. False if maintenance is due. */
static inline bool weft_consume_budget(weft_worker_head *worker)
{
    return WEFT_LIKELY(WEFT_DETAIL_CONSUME_BUDGET(&worker->thread) &&
                       !weft_detail_has_remote_work(worker));
}

/* With no timers or I/O the budget is constant, which keeps the order of fibers deterministic. */
static inline void weft_budget_ignore_clock(weft_budget_controller *controller)
{
    *controller = (weft_budget_controller){.size = WEFT_MAX_BUDGET};
}

static inline void weft_budget_adapt(weft_budget_controller *controller, int64_t now)
{
    unsigned long elapsed = (unsigned long)now - controller->last_time;
    if (!controller->last_time || elapsed > 2 * WEFT_MAINTENANCE_PERIOD)
        controller->size = 1;
    else if (elapsed < WEFT_MAINTENANCE_PERIOD)
        controller->size = WEFT_MIN(2 * controller->size, WEFT_MAX_BUDGET);
    controller->last_time = (unsigned long)now;
}

/* Leaves the time up to `now` out of the next adaptation. */
static inline void weft_budget_skip_time(weft_budget_controller *controller, int64_t now)
{
    if (controller->last_time)
        controller->last_time = (unsigned long)now;
}

/* Before the first reading nothing is known about how long fibers run, so it must come soon. */
static inline void weft_budget_require_clock(weft_budget_controller *controller,
                                             weft_worker_head *worker)
{
    WEFT_HOSTED_ONLY(controller->was_clock_required = true;)
    if (!controller->last_time) {
        worker->thread.budget = WEFT_MIN(worker->thread.budget, 0);
        WEFT_HOSTED_ONLY(worker->run_queue.must_yield_read_clock = true;)
    }
}

#endif

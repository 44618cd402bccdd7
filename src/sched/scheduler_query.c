/* The public accessors of a scheduler. */
#include "sched/scheduler.h"

weft_sched *weft_sched_self(void)
{
    weft_worker *worker = weft_get_current_worker();
    return worker ? weft_worker_get_scheduler(worker) : nullptr;
}

int weft_worker_id(void)
{
    weft_worker *worker = weft_get_current_worker();
    return worker ? (int)weft_worker_get_index(worker) : -1;
}

unsigned weft_sched_workers(const weft_sched *sched)
{
    return sched->config.workers;
}

unsigned weft_sched_get_max_workers(const weft_sched *sched)
{
    return sched->config.max_workers;
}

typedef struct {
    void (*visit)(const weft_fiber_info *info, void *arg);
    void *arg;
} info_callback;

static void report_fiber(weft_fiber *fiber, void *arg)
{
    weft_fiber_info info = {.fiber = fiber};
    weft_spin_lock(&fiber->lock);
    weft_fiber_state state = weft_get_state(fiber);
    if (weft_is_live_state(state)) {
        info.id = fiber->execution.id;
        info.started = weft_is_started_state(state);
        info.parked = weft_is_waiting_state(state) || weft_load(&fiber->join_target, RELAXED);
        info.worker = weft_worker_get_index(weft_fiber_get_worker(fiber));
        if (weft_get_cold_data(fiber))
            __builtin_memcpy(info.name, weft_get_cold_data(fiber)->name, sizeof info.name);
    }
    weft_spin_unlock(&fiber->lock);
    const info_callback *callback = arg;
    if (weft_is_live_state(state))
        callback->visit(&info, callback->arg);
}

void weft_sched_each_fiber(weft_sched *sched, void (*visit)(const weft_fiber_info *info, void *arg),
                           void *arg)
{
    weft_begin_external_call(sched);
    weft_for_each_fiber(sched, report_fiber, &(info_callback){visit, arg});
    weft_end_external_call(sched);
}

/* `pin_workers`: the CPU of each regular worker, and the order in which it visits the others to
 * steal. Both are constant once the scheduler has been created. */
#ifndef WEFT_SCHED_MULTI_THREAD_PINNING_H
#define WEFT_SCHED_MULTI_THREAD_PINNING_H

#include "fiber/scheduler_interface.h"

typedef struct weft_pinning {
    weft_os_cpu_set allowed_cpus;
    /* A row for each regular worker, which lists the other regular workers from the nearest. */
    uint16_t *victim_indexes;
    unsigned has_warned;            /* atomic */
    weft_os_cpu_binding bindings[]; /* each is owned by the thread that runs its worker */
} weft_pinning;

/* Sets `sched->pinning` if the configuration asks for it. weft_os_free frees it. Returns -ENOMEM,
 * or the error with which the system refuses to change a thread's affinity. */
int weft_init_pinning(weft_sched *sched);

/* Assigns `worker_count` workers to the `cpu_count` elements of `cpus`, which it reorders. Returns
 * a null pointer if memory is exhausted. */
weft_pinning *weft_create_pinning(weft_os_cpu_topology *cpus, unsigned cpu_count,
                                  unsigned worker_count);

/* These bracket the time for which the calling thread runs `worker`. A spare worker may run on any
 * of the scheduler's CPUs. If a CPU has become unavailable, its worker logs a warning and keeps the
 * affinity that it has. */
void weft_pin_worker(weft_worker *worker);
void weft_unpin_worker(weft_worker *worker);

/* Lets the calling thread, such as the monitor, run on all the CPUs of a pinned scheduler. */
void weft_use_scheduler_cpus(const weft_sched *sched);

/* The number of regular workers other than `thief`, which may be a spare one. */
static inline unsigned weft_get_victim_count(const weft_worker *thief)
{
    unsigned worker_count = thief->sched->config.workers;
    return worker_count - (thief->index < worker_count);
}

/* The regular worker that `thief` visits after `rank` others. `rank` is below the victim count. */
static inline unsigned weft_get_victim_index(const weft_worker *thief, unsigned rank)
{
    WEFT_ASSERT(rank < weft_get_victim_count(thief));
    const weft_sched *sched = thief->sched;
    unsigned worker_count = sched->config.workers;
    if (sched->pinning && thief->index < worker_count)
        return sched->pinning->victim_indexes[thief->index * (worker_count - 1) + rank];
    return (thief->index + 1 + rank) % worker_count;
}

#endif

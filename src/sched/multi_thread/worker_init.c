#include "sched/multi_thread/worker_init.h"

#include "sched/multi_thread/scavenger.h"

bool weft_init_worker(weft_sched *sched, unsigned index)
{
    weft_worker *worker = &sched->workers[index];
    unsigned instrumentation_flags = sched->instrumentation_flags;
    __builtin_memset(worker, 0, sizeof *worker);
    weft_init_worker_head(&worker->head, &worker->scheduler_context, &sched->config);
    if (instrumentation_flags & (WEFT_TRACING | WEFT_MEASURING_STACKS | WEFT_VIRTUAL_THREADS))
        worker->head.thread.switch_mode = WEFT_DETAIL_SWITCH_INSTRUMENTED;
    worker->scheduler_context.has_blocked = true; /* a poll is its yield */
    worker->sched = sched;
    worker->index = index;
    worker->is_only_worker = sched->config.max_workers == 1;
    worker->instrumentation_flags = (unsigned char)instrumentation_flags;
    worker->counters.spawn_count = worker->counters.finish_count = weft_get_first_fiber_id(index);
    worker->counters.id_stride = sched->config.max_workers + 1;
    worker->stack_wait_queue.tail = &worker->stack_wait_queue.head;
    worker->stack_cache.bins[0].stack_size = sched->config.stack_size;
    weft_init_scavenger(&worker->scavenger);
    for (weft_level level = 0; level < WEFT_LEVEL_COUNT; level++) {
        weft_steal_queue *queue = weft_get_steal_queue(worker, level);
        queue->bias.owner = &worker->head.thread;
        queue->tag = weft_make_queue_tag(index, level);
        queue->last_assigned_index = index;
        weft_run_queue_init(weft_get_run_queue(worker, level), &worker->head.thread);
    }
    WEFT_GROWABLE_ONLY(if (!(worker->segment_cache = weft_segment_cache_new())) return false;)
    return true;
}

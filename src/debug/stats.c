#include "debug/stats.h"

#include "context/context.h"
#include "os/memory_checkers.h"
#include "sched/scheduler.h"

#include <weft/debug.h>

/* The high-water mark is then the lowest byte that is not zero. */
WEFT_NO_SANITIZE void weft_clear_stack(const weft_fiber *fiber)
{
    char *base = fiber->execution.stack.base;
    char *end = fiber->execution.context.sp;
    size_t discarded_size =
        weft_has_user_stack(fiber) ? 0 : (size_t)(end - base) & -weft_os_get_page_size();
    weft_os_discard_pages(base, discarded_size);
    weft_checker_suppress_errors();
    for (volatile char *byte = base + discarded_size; byte < end; byte++)
        *byte = 0;
    weft_checker_restore_errors(&discarded_size, sizeof discarded_size);
}

WEFT_NO_SANITIZE size_t weft_fiber_stack_used(const weft_fiber *fiber)
{
    if (!fiber || !weft_is_started_state(weft_get_state(fiber)))
        return 0;
    weft_stack stack = fiber->execution.stack;
#ifdef WEFT_GROWABLE
    if (weft_has_segmented_stack(&fiber->execution)) {
        size_t total_size = 0;
        for (const weft_segment *segment = weft_get_first_segment(stack); segment;
             segment = segment->child)
            total_size += segment->depth + WEFT_SEGMENT_OVERHEAD;
        return total_size;
    }
#endif
    const char *byte = stack.base;
    const char *end = byte + stack.size;
    weft_checker_suppress_errors();
    while (byte < end && !*byte)
        byte++;
    size_t used_size = (size_t)(end - byte);
    weft_checker_restore_errors(&used_size, sizeof used_size);
    return used_size;
}

WEFT_NO_SANITIZE static void count_fiber(weft_fiber *fiber, void *arg)
{
    weft_counters *counters = arg;
    weft_fiber_state state = weft_get_state(fiber);
    counters->live_fibers += weft_is_live_state(state);
    if (weft_is_started_state(state) && !weft_has_segmented_stack(&fiber->execution))
        counters->stack_bytes += fiber->execution.stack.size;
}

void weft_stats(weft_sched *sched, weft_counters *out)
{
    weft_sched_metrics metrics;
    weft_sched_get_metrics(sched, &metrics);
    *out = (weft_counters){.spawns = metrics.spawn_count};
    for (unsigned i = 0; i < weft_get_worker_count(sched); i++) {
        const weft_worker_counters *counters = &sched->workers[i].counters;
        out->steals += weft_load(&counters->steal_count, RELAXED);
        out->parks += weft_load(&counters->park_count, RELAXED);
        WEFT_GROWABLE_ONLY(out->stack_bytes +=
                           weft_load(&sched->workers[i].segment_cache->mapped_bytes, RELAXED);)
    }
    weft_begin_external_call(sched);
    weft_for_each_fiber(sched, count_fiber, out);
    weft_end_external_call(sched);
}

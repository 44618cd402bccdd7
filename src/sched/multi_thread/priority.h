/* Priorities. Each has a level: a run queue and a steal queue of its own, with the policy of
 * run_queue.h. A pick takes the highest level that has work, unless a lower one has been passed
 * over WEFT_MAX_SKIP_COUNT times.
 *
 * The fast paths know only the normal level. So while another may have work, the worker keeps its
 * thread's budget exhausted, which sends every pick to the slow path, and counts the real budget
 * here. A direct switch can resume a fiber of another level after that has ended, so such a fiber
 * never yields inline.
 *
 * The worker's thread owns the state, except for the steal queues, which are never biased. */
#ifndef WEFT_SCHED_MULTI_THREAD_PRIORITY_H
#define WEFT_SCHED_MULTI_THREAD_PRIORITY_H

#include "sched/multi_thread/steal_queue.h"

typedef enum : unsigned {
    WEFT_LEVEL_NORMAL,
    WEFT_LEVEL_HIGH,
    WEFT_LEVEL_LOW,
    WEFT_LEVEL_COUNT,
} weft_level;

constexpr unsigned WEFT_MAX_SKIP_COUNT = 15;

typedef struct {
    bool is_active;
    int budget;
    unsigned char skip_counts[WEFT_LEVEL_COUNT];
    weft_run_queue run_queues[WEFT_LEVEL_COUNT - 1];
    weft_steal_queue steal_queues[WEFT_LEVEL_COUNT - 1];
} weft_priority_state;

/* A rank counts from the highest priority. The mapping is its own inverse. */
static inline unsigned weft_swap_level_and_rank(unsigned level_or_rank)
{
    return level_or_rank == WEFT_LEVEL_LOW ? level_or_rank : level_or_rank ^ 1;
}

static inline weft_level weft_get_level(const weft_fiber *fiber)
{
    return weft_load(&fiber->level, RELAXED);
}

#endif

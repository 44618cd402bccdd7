/* The weft_task of the public API. Elsewhere in this module, "task" means a fiber or a thread.
 *
 * The unjoined tasks of the running code form a list, from the newest through `older`. Only the
 * spawner writes those links. Its inline calls push and pop a task whose `status` is 0. Everything
 * else needs the list locked, which sched/multi_thread/task_stealing.h implements.
 *
 * From the oldest on, the list has three parts:
 *
 *   promoted   each has become a fiber
 *   indexed    pending, with `newer` and `scope` set
 *   the rest   pending, and covered by the spawner's innermost scope
 *
 * A promoted task is indexed too. Each task is indexed at most once, so a join in any order and a
 * theft take amortized constant time. */
#ifndef WEFT_FIBER_LAZY_TASK_H
#define WEFT_FIBER_LAZY_TASK_H

#include "context/task_nesting.h"
#include "fiber/fiber.h"

/* The flags in `status`. */
typedef enum : unsigned {
    WEFT_TASK_INDEXED = 1,
    WEFT_TASK_PROMOTED = 2,
    WEFT_TASK_SAMPLED = 4,   /* a thief is timing how long it stays pending */
    WEFT_TASK_CANCELLED = 8, /* by a throw, which has yet to reach it */
} weft_task_flag;

/* The `exit_error` of a promoted task that could get no stack. Its joiner then calls it. */
constexpr int WEFT_TASK_NOT_STARTED = 1;

/* Outside the lock it is a hint. */
static inline bool weft_has_task_flag(const weft_lazy_task *task, weft_task_flag flag)
{
    return weft_load(&task->status, RELAXED) & flag;
}

static inline void weft_set_task_flag(weft_lazy_task *task, weft_task_flag flag)
{
    weft_fetch_or(&task->status, flag, RELAXED);
}

/* These need the list of `thread` locked. */

/* Indexes every task, and returns the oldest one that is pending, or null. */
weft_lazy_task *weft_index_tasks(weft_thread_state *thread);

/* For the oldest pending task of a fiber. Its new fiber is assigned to the caller's worker if it
 * `is_stolen`. Returns false, and leaves the task pending, if the spawn fails. */
bool weft_promote_task(weft_thread_state *thread, weft_lazy_task *task, bool is_stolen);

/* Does nothing unless a fiber is running. */
void weft_promote_all_tasks(weft_thread_state *thread);

/* The rest are for the spawner, when it has a task. */

/* For a pick that must find them. */
void weft_promote_own_tasks(void);

/* Call it before a scope becomes the innermost. */
void weft_begin_scope_task_level(void);

/* Returns once a theft that is in progress has ended. */
void weft_wait_for_task_thief(void);

/* For a throw: removes the newest task, after waiting for it if it is promoted. */
void weft_discard_newest_task(void);

/* These bracket a switch, across which the list is kept in the fiber's own frame. */
weft_task_list weft_suspend_tasks(void);
void weft_resume_tasks(weft_task_list list);

#endif

/* The scheduling policy: in what order a worker runs the fibers of one priority. Both schedulers
 * use it. Only the worker's own thread calls these, and nothing else writes a weft_run_queue but
 * the inline weft_yield.
 *
 * A runnable fiber is in one of three queues:
 *
 *   local      started fibers that stay on this worker
 *   steal      unstarted and migratable fibers: steal_queue.h, or on firmware spawn_queue.h
 *   deferred   fibers that yielded, until all that were then in the steal queue have left it
 *
 * Picks alternate between the local queue and the steal queue. A direct switch, from a fiber that
 * exits to its joiner, bypasses both, but only until the budget is exhausted.
 *
 * Every fiber waits in first-in, first-out order, except a nested one: the unstarted child of a
 * fiber that has only ever waited for its children. Any other unstarted fiber is independent. The
 * newest nested fibers run first, so that a tree runs depth first. Aging moves them behind the
 * older ones, and gives the oldest a pick. That happens at every maintenance, unless it has made
 * the queue longer: then it has left a subtree half done and holding its stacks, and backs off.
 *
 * The bound follows. A turn lasts until a fiber's next switch or potentially blocking call, and a
 * budget is at most 64 turns. With n fibers ahead of it, a fiber runs within
 *   - 8(n + 1) budgets, unless it is nested;
 *   - or if it is, 2(n + 1) budgets, plus 1,024 for each of those that makes the queue longer.
 * A yield also waits for the fibers that were runnable, but for each at most 64 budgets, and not
 * for a tree that has kept making the queue longer.
 *
 * To save flash, firmware treats every unstarted fiber as nested, and lets a yield wait for a tree.
 */
#ifndef WEFT_SCHED_RUN_QUEUE_H
#define WEFT_SCHED_RUN_QUEUE_H

#include "fiber/fiber.h"

/* A singly linked queue of execution contexts is a head pointer and a pointer to the last link. */

/* For assertions. Checks the last element and a bounded number from the front. */
static inline bool weft_is_in_queue(const weft_execution_context *head,
                                    weft_execution_context *const *tail,
                                    const weft_execution_context *execution)
{
    for (unsigned i = 0; head && head != execution && i < 16; i++)
        head = head->next;
    return head == execution || tail == &execution->next;
}

static inline void weft_queue_push(weft_execution_context ***tail,
                                   weft_execution_context *execution)
{
    execution->next = nullptr;
    **tail = execution;
    *tail = &execution->next;
}

/* `*link` must not be null. */
[[nodiscard]] static inline weft_execution_context *weft_queue_pop(weft_execution_context **link,
                                                                   weft_execution_context ***tail)
{
    weft_execution_context *execution = *link;
    if (WEFT_LIKELY(!(*link = execution->next)))
        *tail = link;
    return execution;
}

static inline void weft_run_queue_restart_aging(weft_run_queue *queue)
{
    queue->aging_countdown = queue->aging_interval = 1;
    queue->length_limit = ~0U;
    queue->was_just_aged = queue->is_aging_unchecked = false;
    WEFT_HOSTED_ONLY(queue->has_yield_aged = false;)
}

/* `queue` must be zeroed. */
static inline void weft_run_queue_init(weft_run_queue *queue, const weft_thread_state *owner)
{
    queue->owner = owner;
    queue->local_tail = &queue->local_head;
    queue->deferred_tail = &queue->deferred_head;
    weft_run_queue_restart_aging(queue);
}

/* Adding */

#define weft_add_started_count(queue, amount) WEFT_HOSTED_ONLY((queue)->started_count += (amount))

#define weft_assert_can_queue(queue, execution)                                            \
    (WEFT_ASSERT((queue)->owner == weft_arch_get_thread_state()),                          \
     WEFT_ASSERT(!(execution)->is_fiber ||                                                 \
                 weft_get_state(weft_execution_to_fiber(execution)) == WEFT_FIBER_ACTIVE), \
     WEFT_ASSERT(!weft_is_in_queue((queue)->local_head, (queue)->local_tail, execution)),  \
     WEFT_ASSERT(!weft_is_in_queue((queue)->deferred_head, (queue)->deferred_tail, execution)))

static inline void weft_run_queue_push_local(weft_run_queue *queue,
                                             weft_execution_context *execution)
{
    weft_assert_can_queue(queue, execution);
    weft_queue_push(&queue->local_tail, execution);
    weft_add_started_count(queue, 1);
}

/* `epoch` is the steal queue's epoch that ended at the fiber's yield. */
static inline void weft_run_queue_push_deferred(weft_run_queue *queue, weft_fiber *fiber,
                                                unsigned epoch)
{
    weft_assert_can_queue(queue, &fiber->execution);
    fiber->epoch = epoch;
    weft_queue_push(&queue->deferred_tail, &fiber->execution);
    weft_add_started_count(queue, 1);
}

/* Call it whenever the steal queue may have gained a fiber. */
static inline void weft_run_queue_mark_queued_work(weft_run_queue *queue)
{
    queue->has_queued_work = true;
}

/* Picking */

/* False only if no fiber is runnable. */
static inline bool weft_run_queue_may_have_work(const weft_run_queue *queue)
{
    return queue->local_head || queue->has_queued_work;
}

static inline bool weft_run_queue_has_started_fibers(const weft_run_queue *queue)
{
    return queue->local_head || queue->deferred_head;
}

/* Call it at each pick for a fiber that blocks or exits. True if the local queue is the only
 * non-empty one, so that weft_run_queue_pop_local is the whole pick. */
static inline bool weft_run_queue_begin_pick(weft_run_queue *queue)
{
    queue->has_picked = true;
    return !queue->has_queued_work && queue->local_head;
}

/* Among thousands of fibers, the next one's stack has left the cache and the TLB. It will return
 * through the frames above its stack pointer, and call into the line below. */
WEFT_HOT_INLINE void weft_prefetch_stack(const weft_execution_context *execution)
{
    const char *frame = execution->context.sp;
    for (ptrdiff_t line = -1; line <= 3; line++)
        __builtin_prefetch(frame + line * WEFT_CACHE_LINE);
}

[[nodiscard]] WEFT_HOT_INLINE weft_execution_context *
weft_run_queue_pop_local(weft_run_queue *queue)
{
    weft_execution_context *execution = weft_queue_pop(&queue->local_head, &queue->local_tail);
    weft_add_started_count(queue, -1U);
    if (!WEFT_FIRMWARE && WEFT_UNLIKELY(queue->local_head))
        weft_prefetch_stack(queue->local_head);
    return execution;
}

static inline bool weft_run_queue_is_steal_queue_next(const weft_run_queue *queue)
{
    return queue->has_queued_work && !(queue->took_queued_last && queue->local_head);
}

/* The lists of unstarted fibers that may start on any worker. */
typedef enum : unsigned { WEFT_NESTED, WEFT_AGED, WEFT_INDEPENDENT } weft_spawn_list;

/* Which of them the next pick among them takes from. At least one must be non-empty. */
static inline weft_spawn_list weft_run_queue_select_spawn_list(weft_run_queue *queue,
                                                               bool has_nested, bool has_aged,
                                                               bool has_independent)
{
    bool is_aged_due = queue->was_just_aged && has_aged;
    queue->was_just_aged = false;
    if (!is_aged_due && has_independent &&
        (queue->is_independent_due || queue->prefers_independent || !(has_nested || has_aged))) {
        queue->is_independent_due = false;
        return WEFT_INDEPENDENT;
    }
    if (!is_aged_due && has_nested)
        return WEFT_NESTED;
    queue->deferral_age = 0;
    return WEFT_AGED;
}

/* Call it after each take from the steal queue, which has `remaining_count` fibers left. `is_fast`
 * asserts that the other queues are empty. */
WEFT_HOT_INLINE void weft_run_queue_record_take(weft_run_queue *queue, unsigned remaining_count,
                                                const bool is_fast)
{
    queue->has_queued_work = remaining_count > 0;
    queue->has_overdue_work = false;
    if (is_fast)
        return;
    queue->took_queued_last = true;
    if (!remaining_count)
        weft_run_queue_restart_aging(queue);
}

/* Moves to the local queue the deferred fibers that yielded before `oldest_epoch`, which is that of
 * the oldest fiber in the steal queue. */
static inline void weft_run_queue_release_deferred(weft_run_queue *queue, unsigned oldest_epoch)
{
    while (queue->deferred_head &&
           (int)(oldest_epoch - weft_execution_to_fiber(queue->deferred_head)->epoch) > 0)
        weft_queue_push(&queue->local_tail,
                        weft_queue_pop(&queue->deferred_head, &queue->deferred_tail));
}

/* The pick when the steal queue is not next. Null if the local queue is empty. */
[[nodiscard]] WEFT_HOT_INLINE weft_execution_context *
weft_run_queue_pick_local(weft_run_queue *queue)
{
    queue->took_queued_last = false;
    return queue->local_head ? weft_run_queue_pop_local(queue) : nullptr;
}

/* Decisions when the budget is exhausted */

typedef enum : unsigned {
    WEFT_SWITCH_DIRECTLY,
    WEFT_ENQUEUE_LOCALLY,
    WEFT_REQUEUE_AT_TAIL, /* behind the steal queue too, as a yield is */
} weft_direct_switch_decision;

/* For a fiber that could run next without being queued. If it is part of a tree, an aging
 * suspends it, or the worker would interleave ever more subtrees. */
static inline weft_direct_switch_decision
weft_run_queue_decide_direct_switch(weft_run_queue *queue, bool is_in_tree, bool must_enqueue)
{
    if (queue->was_just_aged && is_in_tree)
        return WEFT_REQUEUE_AT_TAIL;
    if (!queue->local_head && !queue->has_overdue_work && !must_enqueue)
        return WEFT_SWITCH_DIRECTLY;
    /* Starting a new fiber at every maintenance would make a depth-first tree breadth-first. */
    queue->took_queued_last |= !queue->has_overdue_work;
    return WEFT_ENQUEUE_LOCALLY;
}

/* Whether the running fiber has had a whole budget to itself. Call it before maintenance. */
static inline bool weft_run_queue_is_monopolized(const weft_run_queue *queue)
{
    return !queue->has_picked;
}

static inline void weft_run_queue_end_maintenance(weft_run_queue *queue)
{
    queue->has_picked = false;
}

#if !WEFT_FIRMWARE

/* Whether a yield ages the steal queue, so as to wait for it. Each aging abandons a subtree, so
 * once aging has backed off far, only one yield in each interval does, or one that has children
 * there. */
static inline bool weft_run_queue_should_yield_age(weft_run_queue *queue, const weft_fiber *fiber,
                                                   bool has_queued_child)
{
    constexpr unsigned MIN_TREE_AGING_INTERVAL = 256;
    if (queue->aging_interval < MIN_TREE_AGING_INTERVAL || has_queued_child || !fiber->has_blocked)
        return true;
    bool is_first = !queue->has_yield_aged;
    queue->has_yield_aged = true;
    return is_first;
}

/* Releases the fibers that yielded, if no aged fiber has had a pick for long. The deferred fibers
 * that have never blocked are those that an aging suspended. */
static inline void weft_run_queue_limit_deferral(weft_run_queue *queue)
{
    constexpr unsigned MAX_DEFERRAL_AGE = 64;
    if (++queue->deferral_age % MAX_DEFERRAL_AGE)
        return;
    for (weft_execution_context **link = &queue->deferred_head; *link;) {
        if (weft_execution_to_fiber(*link)->has_blocked)
            weft_queue_push(&queue->local_tail, weft_queue_pop(link, &queue->deferred_tail));
        else
            link = &(*link)->next;
    }
}

#endif

/* A queue that only fluctuates is not growing. On firmware each queued fiber holds a stack. */
constexpr unsigned WEFT_LENGTH_TOLERANCE = WEFT_FIRMWARE ? 0 : 32;

/* What maintenance finds in the steal queue. */
typedef struct {
    unsigned length;
    bool has_nested; /* aged or not */
    bool has_independent;
    bool has_other;
} weft_steal_queue_summary;

/* For maintenance, if `has_queued_work`. True if the caller must age the steal queue. */
static inline bool weft_run_queue_advance_aging(weft_run_queue *queue,
                                                weft_steal_queue_summary summary)
{
    constexpr unsigned MAX_AGING_INTERVAL = 1024;
    bool was_independent_skipped = queue->is_independent_due && summary.has_independent;
    WEFT_HOSTED_ONLY(queue->is_independent_due = summary.has_independent;)
    queue->has_overdue_work |= summary.has_independent || summary.has_other || queue->was_just_aged;
    if (!summary.has_nested) {
        weft_run_queue_restart_aging(queue);
        queue->has_overdue_work = summary.length || queue->deferred_head;
        return false;
    }
    WEFT_HOSTED_ONLY(weft_run_queue_limit_deferral(queue);)
    if (queue->is_aging_unchecked && summary.length > queue->length_limit) {
        queue->length_limit = summary.length + WEFT_LENGTH_TOLERANCE / 8;
        queue->aging_interval =
            (unsigned short)WEFT_MIN(4U * queue->aging_interval, MAX_AGING_INTERVAL);
        queue->aging_countdown = queue->aging_interval;
    }
    queue->is_aging_unchecked = false;
    if (was_independent_skipped || --queue->aging_countdown)
        return false;
    queue->aging_countdown = 1;
    WEFT_HOSTED_ONLY(queue->has_yield_aged = false;)
    queue->length_limit = WEFT_MIN(queue->length_limit, summary.length + WEFT_LENGTH_TOLERANCE);
    queue->was_just_aged = queue->is_aging_unchecked = queue->has_overdue_work = true;
    return true;
}

/* For a deterministic schedule, which picks by index instead */

static inline unsigned weft_run_queue_count_local(const weft_run_queue *queue, unsigned limit)
{
    unsigned count = 0;
    for (const weft_execution_context *execution = queue->local_head; execution && count < limit;
         execution = execution->next)
        count++;
    return count;
}

[[nodiscard]] static inline weft_execution_context *
weft_run_queue_remove_local_at(weft_run_queue *queue, unsigned index)
{
    weft_execution_context **link = &queue->local_head;
    while (index--)
        link = &(*link)->next;
    weft_add_started_count(queue, -1U);
    return weft_queue_pop(link, &queue->local_tail);
}

#endif

/* Select. The calling task owns the array of cases, and each case's target has a lock.
 *
 * 1. Prepare each event source, holding no lock: see source.h.
 * 2. Lock every target, and run one ready case, chosen uniformly.
 * 3. If none is ready, enqueue a waiter on each target, unlock and park. The waiters share one
 *    operation, so only the first waker's claim succeeds. Where several share a queue, a random
 *    one goes first.
 * 4. On resuming, dequeue the other waiters.
 *
 * Fibers' locks have a lock order of their own, so the locks cannot be sorted by address. A select
 * instead spins on a lock only while it holds no other. If a try-lock fails, it releases all of its
 * locks and starts again with the contended one. */
#include "fiber/join.h"
#include "sync/channel.h"
#include "sync/source.h"

#include <limits.h>

typedef enum : unsigned char {
    CASE_SEND,
    CASE_RECEIVE,
    CASE_DONE,
    CASE_SOURCE = 4, /* a bit of its own, for has_source_case */
} case_kind;

/* The private layout of weft_case. */
typedef struct __attribute__((may_alias)) {
    int status;
    weft_waiter waiter;
    void *target; /* a channel, a fiber or a source; null if the case is never ready */
    union {
        weft_sched *foreign_sched; /* CASE_DONE: retained while the waiter is enqueued */
        unsigned event_count;      /* CASE_SOURCE: from `prepare` */
    };
    case_kind kind;
    bool holds_lock; /* true for only one of the cases that share a target */
    bool is_candidate;
    bool is_duplicate; /* set by mark_duplicates: an earlier case has the same target */
} select_case;

static_assert(sizeof(select_case) == sizeof(weft_case), "an array of one is cast to the other");

#define WORD_INDEX(field) \
    ((offsetof(select_case, field) - offsetof(weft_case, opaque)) / sizeof(void *))

/* Writes whole words directly into the result. Copying a select_case that had just been written
 * field by field would stall on store forwarding. */
static weft_case make_case(case_kind kind, void *target, const void *item)
{
    union {
        void *word;
        case_kind kind;
    } last = {nullptr};
    last.kind = kind;
    return (weft_case){.opaque = {[WORD_INDEX(waiter.data)] = (void *)item,
                                  [WORD_INDEX(target)] = target,
                                  [WORD_INDEX(kind)] = last.word}};
}

weft_case weft_case_send(weft_chan *chan, const void *item)
{
    return make_case(CASE_SEND, chan, item);
}

weft_case weft_case_recv(weft_chan *chan, void *item)
{
    return make_case(CASE_RECEIVE, chan, item);
}

weft_case weft_case_done(weft_fiber *fiber)
{
    return make_case(CASE_DONE, fiber, nullptr);
}

weft_case weft_case_source(weft_source *source)
{
    return make_case(CASE_SOURCE, source, nullptr);
}

/* Firmware has no event sources. */
static bool is_source_case(const select_case *entry)
{
    return !WEFT_FIRMWARE && entry->kind == CASE_SOURCE;
}

static bool is_channel_case(const select_case *entry)
{
    return entry->kind == CASE_SEND || entry->kind == CASE_RECEIVE;
}

static weft_spinlock *get_lock(const select_case *entry)
{
    if (entry->kind == CASE_DONE)
        return &((weft_fiber *)entry->target)->lock;
    if (is_source_case(entry))
        return &((weft_source *)entry->target)->lock;
    return &((weft_chan *)entry->target)->lock;
}

static weft_list *get_queue(const select_case *entry)
{
    if (entry->kind == CASE_DONE)
        return &((weft_fiber *)entry->target)->exit_waiters;
    if (is_source_case(entry))
        return &((weft_source *)entry->target)->waiters;
    weft_chan *chan = entry->target;
    return entry->kind == CASE_SEND ? &chan->senders : &chan->receivers;
}

static void unlock_all(select_case *cases, size_t count)
{
    for (select_case *entry = cases; entry < cases + count; entry++) {
        if (entry->holds_lock) {
            entry->holds_lock = false;
            weft_spin_unlock_irq(get_lock(entry));
        }
    }
}

/* Maps 32 uniform bits to an index below `limit`. */
static size_t scale_to_index(uint32_t bits, size_t limit)
{
    return (size_t)((uint64_t)bits * limit >> 32);
}

static const select_case *link_to_case(const weft_link *link)
{
    return WEFT_CONTAINER_OF(link, const select_case, waiter.link);
}

/* Takes linear time and allocates nothing. No waiter is enqueued yet, so their links serve as a
 * hash table of targets: `prev` is a bucket's head, and `next` its chain. */
static void mark_duplicates(select_case *cases, size_t count)
{
    for (select_case *entry = cases; entry < cases + count; entry++)
        entry->waiter.link.prev = nullptr;
    for (select_case *entry = cases; entry < cases + count; entry++) {
        uint64_t hash = (uint64_t)(uintptr_t)entry->target * 0x9e3779b97f4a7c15;
        hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
        weft_link **slot = &cases[scale_to_index((uint32_t)(hash >> 32), count)].waiter.link.prev;
        while (*slot && link_to_case(*slot)->target != entry->target)
            slot = &(*slot)->next;
        entry->is_duplicate = *slot;
        entry->waiter.link.next = nullptr;
        if (!*slot)
            *slot = &entry->waiter.link;
    }
}

/* Returns a case whose try-lock failed, or null once every lock is held. */
[[nodiscard]] WEFT_HOT_INLINE select_case *try_lock_remaining(select_case *cases, size_t count,
                                                              const bool skips_duplicates)
{
    for (select_case *entry = cases; entry < cases + count; entry++) {
        if (!entry->target || (skips_duplicates && (entry->holds_lock || entry->is_duplicate)))
            continue;
        entry->holds_lock = weft_spin_trylock_irq(get_lock(entry));
        if (!entry->holds_lock)
            return entry;
    }
    return nullptr;
}

/* For cases that mark_duplicates has marked. */
static void lock_distinct_targets(select_case *cases, size_t count)
{
    for (select_case *contended; (contended = try_lock_remaining(cases, count, true));) {
        unlock_all(cases, count);
        weft_spin_lock_irq(get_lock(contended));
        contended->holds_lock = true;
    }
}

/* A duplicate makes a try-lock fail, so only then does it look for them. */
static void lock_all(select_case *cases, size_t count)
{
    if (WEFT_UNLIKELY(try_lock_remaining(cases, count, false))) {
        unlock_all(cases, count);
        mark_duplicates(cases, count);
        lock_distinct_targets(cases, count);
    }
}

static bool has_source_case(const select_case *cases, size_t count)
{
    case_kind kinds = 0;
    for (const select_case *entry = cases; entry < cases + count; entry++)
        kinds |= entry->kind;
    return !WEFT_FIRMWARE && kinds & CASE_SOURCE;
}

/* Sets the status of each source's case. */
static void prepare_sources(select_case *cases, size_t count, bool will_wait)
{
    for (select_case *entry = cases; entry < cases + count; entry++) {
        weft_source *source = entry->target;
        if (is_source_case(entry) && source)
            entry->status = source->ops->prepare(source, will_wait, &entry->event_count);
    }
}

static bool are_sources_armed(const select_case *cases, size_t count)
{
    for (const select_case *entry = cases; entry < cases + count; entry++) {
        weft_source *source = entry->target;
        if (is_source_case(entry) && source && !source->ops->is_armed(source, entry->event_count))
            return false;
    }
    return true;
}

/* For a channel this can be a false positive, since a queued peer may already be claimed. */
static bool may_be_ready(const select_case *entry)
{
    weft_assert_locked(get_lock(entry));
    const weft_chan *chan = entry->target;
    if (entry->kind == CASE_RECEIVE)
        return chan->item_count || chan->senders.first || chan->is_closed ||
               weft_chan_is_spin_slot(chan, WEFT_SPIN_SLOT_SENDER);
    if (entry->kind == CASE_SEND)
        return chan->free_count || chan->receivers.first || chan->is_closed ||
               weft_chan_is_spin_slot(chan, WEFT_SPIN_SLOT_RECEIVER);
    return is_source_case(entry) ? entry->status != -EAGAIN : weft_has_terminated(entry->target);
}

static size_t get_random_below(size_t limit)
{
    if (limit == 1)
        return 0;
    weft_thread_state *thread = weft_ensure_thread_state();
    thread->random = thread->random * 1664525 + 1013904223;
    uint32_t bits = (thread->random ^ thread->random >> 15) * 0x2c1b3c6d;
    return scale_to_index(bits, limit);
}

/* Removes every false positive at once, since each choice takes a pass over all the cases. */
WEFT_COLD static void evict_stale_peers(select_case *cases, size_t count)
{
    for (select_case *entry = cases; entry < cases + count; entry++) {
        if (entry->is_candidate && is_channel_case(entry))
            weft_chan_evict_stale_peers(entry->target, entry->kind == CASE_SEND);
    }
}

/* Needs every lock. Returns the index of the case that ran, with the locks released, or -EAGAIN
 * with them still held. */
[[nodiscard]] static int run_ready_case(select_case *cases, size_t count)
{
    for (;; evict_stale_peers(cases, count)) {
        size_t candidate_count = 0;
        for (select_case *entry = cases; entry < cases + count; entry++) {
            entry->is_candidate = entry->target && may_be_ready(entry);
            candidate_count += entry->is_candidate;
        }
        if (!candidate_count)
            return -EAGAIN;
        select_case *entry = cases;
        for (size_t skip = get_random_below(candidate_count); !entry->is_candidate || skip--;)
            entry++;
        weft_waiter *peer = nullptr;
        if (entry->kind == CASE_DONE) {
            entry->status = weft_take_exit_error(entry->target);
        } else if (!is_source_case(entry)) {
            weft_chan *chan = entry->target;
            int status = weft_chan_transfer_locked(chan, entry->waiter.data, chan->item_size,
                                                   entry->kind == CASE_SEND, &peer);
            if (status == -EAGAIN)
                continue;
            entry->status = status;
        }
        unlock_all(cases, count);
        if (peer)
            weft_unpark(peer->op);
        return (int)(entry - cases);
    }
}

/* For cases that mark_duplicates has marked. */
[[nodiscard]] WEFT_NOINLINE static int poll_with_sources(select_case *cases, size_t count,
                                                         bool will_wait)
{
    for (;;) {
        prepare_sources(cases, count, will_wait);
        lock_distinct_targets(cases, count);
        int index = run_ready_case(cases, count);
        if (index >= 0 || !will_wait || are_sources_armed(cases, count))
            return index;
        unlock_all(cases, count);
    }
}

/* Steps 1 and 2. Returns as run_ready_case does. With `will_wait`, -EAGAIN also means that every
 * source is armed. */
[[nodiscard]] WEFT_HOT_INLINE int poll_cases(select_case *cases, size_t count, bool will_wait)
{
    if (has_source_case(cases, count)) {
        mark_duplicates(cases, count);
        return poll_with_sources(cases, count, will_wait);
    }
    lock_all(cases, count);
    return run_ready_case(cases, count);
}

/* Keeps the target's memory valid until dequeue_cases. For a channel, the waiter does that. */
static void retain_target(weft_op *op, select_case *entry)
{
    weft_assert_locked(get_lock(entry));
    if (entry->kind == CASE_DONE) {
        entry->foreign_sched = weft_retain_foreign_scheduler(entry->target);
    } else if (is_source_case(entry)) {
        weft_source *source = entry->target;
        source->ops->retain(source);
        weft_add_external_wait_count(weft_fiber_get_worker(op->task), 1);
    }
}

static void dequeue_from_source(weft_op *op, select_case *entry)
{
    weft_source *source = entry->target;
    weft_spin_lock_irq(&source->lock);
    if (entry->waiter.queued)
        weft_remove_waiter(&source->waiters, &entry->waiter);
    source->ops->release_and_unlock(source);
    weft_add_external_wait_count(weft_fiber_get_worker(op->task), -1);
}

static void dequeue_cases(weft_op *op)
{
    select_case *cases = op->object;
    for (select_case *entry = cases; entry < cases + op->case_count; entry++) {
        if (!entry->target)
            continue;
        if (entry->kind == CASE_DONE)
            weft_remove_exit_waiter(entry->target, &entry->waiter, entry->foreign_sched);
        else if (is_source_case(entry))
            dequeue_from_source(op, entry);
        else if (entry->waiter.queued)
            weft_chan_dequeue_waiter(entry->target, get_queue(entry), &entry->waiter);
    }
}

static weft_execution_context *resume_select(weft_op *op);

static void prepare_select_wait(weft_op *op)
{
    op->resume = resume_select;
    weft_set_wait_reason(op, WEFT_WAIT_SELECT);
    weft_prepare_wait(op, WEFT_FIBER_INTERRUPTIBLE, dequeue_cases);
}

/* Needs every lock. The waiters that `op` has just added to one queue are adjacent at its tail, and
 * a waker claims the first of them. This moves a uniformly chosen one into that position. */
WEFT_COLD static void shuffle_duplicates(const weft_op *op)
{
    select_case *cases = op->object;
    for (select_case *entry = cases; entry < cases + op->case_count; entry++) {
        weft_link *first = &entry->waiter.link;
        weft_link *chosen = first;
        weft_list *queue = entry->target ? get_queue(entry) : nullptr;
        if (!queue || weft_list_get_last(queue) != first)
            continue;
        for (size_t seen_count = 2;
             first != queue->first && weft_link_to_waiter(first->prev)->op == op; seen_count++) {
            first = first->prev;
            if (get_random_below(seen_count) == 0)
                chosen = first;
        }
        if (chosen == first)
            continue;
        weft_list_remove(queue, chosen);
        weft_list_insert_after(first->prev, chosen);
        if (queue->first == first)
            queue->first = chosen;
    }
}

/* Returns whether the previous waiter in the queue belongs to `op` too. */
WEFT_HOT_INLINE bool enqueue_case(weft_op *op, select_case *entry)
{
    weft_list *queue = get_queue(entry);
    bool is_duplicate =
        WEFT_UNLIKELY(queue->first) && weft_link_to_waiter(queue->first->prev)->op == op;
    weft_enqueue_waiter(queue, &entry->waiter, op, entry->waiter.data);
    return is_duplicate;
}

/* Polls again after a wake-up from a source, which may be spurious. The other waiters stay `queued`
 * meanwhile, which keeps their targets' memory valid, but a waker may have evicted them. */
[[nodiscard]] static weft_execution_context *retry_select(weft_op *op)
{
    select_case *cases = op->object;
    op->status = poll_with_sources(cases, op->case_count, true);
    if (op->status >= 0) {
        dequeue_cases(op);
        return nullptr;
    }
    op->status = 0;
    prepare_select_wait(op);
    bool has_duplicates = false;
    for (select_case *entry = cases; entry < cases + op->case_count; entry++) {
        if (!entry->target || (entry->waiter.queued && !weft_is_waiter_evicted(&entry->waiter)))
            continue;
        if (is_channel_case(entry))
            ((weft_chan *)entry->target)->evicted_count--;
        has_duplicates |= enqueue_case(op, entry);
    }
    if (has_duplicates)
        shuffle_duplicates(op);
    unlock_all(cases, op->case_count);
    return weft_park(op);
}

/* A close makes a channel's send and receive cases ready together, but claims a receiver first. */
WEFT_COLD static select_case *choose_case_of_target(const weft_op *op, select_case *woken)
{
    select_case *cases = op->object;
    size_t seen_count = 0;
    for (select_case *entry = cases; entry < cases + op->case_count; entry++) {
        if (entry->target == woken->target && get_random_below(++seen_count) == 0)
            woken = entry;
    }
    return woken;
}

/* The waker has dequeued exactly one waiter, and left its case's status in `op->status`. */
static weft_execution_context *resume_select(weft_op *op)
{
    select_case *cases = op->object;
    select_case *woken = cases;
    while (!woken->target || woken->waiter.queued) {
        woken++;
        WEFT_ASSERT(woken < cases + op->case_count);
    }
    if (WEFT_UNLIKELY(is_source_case(woken)))
        return retry_select(op);
    dequeue_cases(op);
    if (WEFT_UNLIKELY(op->status == -EPIPE))
        woken = choose_case_of_target(op, woken);
    woken->status = op->status;
    op->status = (int)(woken - cases);
    return nullptr;
}

static bool are_cases_valid(const weft_case *cases, size_t count)
{
    return cases && count > 0 && count <= INT_MAX;
}

weft_execution_context *weft_detail_select(weft_op *op, weft_case *cases, size_t count)
{
    if (!weft_op_begin(op))
        return weft_op_end(op);
    if (!are_cases_valid(cases, count))
        return weft_op_end_with_status(op, -EINVAL);
    select_case *entries = (select_case *)cases;
    int index = poll_cases(entries, count, true);
    if (index >= 0)
        return weft_op_end_with_status(op, index);

    op->object = entries;
    op->case_count = count;
    op->waiter.data = nullptr; /* or an exiting fiber would store its result through it */
    prepare_select_wait(op);
    bool has_duplicates = false;
    for (select_case *entry = entries; entry < entries + count; entry++) {
        if (entry->target) {
            retain_target(op, entry);
            has_duplicates |= enqueue_case(op, entry);
        }
    }
    if (WEFT_UNLIKELY(has_duplicates))
        shuffle_duplicates(op);
    unlock_all(entries, count);
    return weft_park(op);
}

int weft_try_select(weft_case *cases, size_t count)
{
    if (!are_cases_valid(cases, count))
        return -EINVAL;
    int index = poll_cases((select_case *)cases, count, false);
    if (index < 0)
        unlock_all((select_case *)cases, count);
    return index;
}

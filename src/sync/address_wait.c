#include "sync/address_wait.h"

#include "fiber/wait.h"

#include <weft/scope.h>

weft_address_bucket weft_detail_address_buckets[];
static bool has_had_waiters; /* atomic */

/* A signal handler cannot wait for a bucket while its thread holds one. It leaves its wake-up to
 * the interrupted code, which does not know the address and so wakes every waiter. */
static WEFT_THREAD_LOCAL volatile bool holds_bucket_lock, has_deferred_wakeup;

static void reset_buckets(void)
{
    if (has_had_waiters)
        __builtin_memset(weft_detail_address_buckets, 0, sizeof weft_detail_address_buckets);
    has_had_waiters = false;
}

__attribute__((constructor)) static void register_fork_handler(void)
{
    static weft_fork_handler handler = {.reset_child = reset_buckets};
    weft_os_register_fork_handler(&handler);
}

static weft_address_bucket *get_bucket(const weft_address_waiter *waiter)
{
    return weft_get_address_bucket(waiter->table, waiter->address);
}

static weft_address_waiter *get_next_in_queue(const weft_address_waiter *waiter)
{
    return WEFT_CONTAINER_OF(waiter->queue_link.next, weft_address_waiter, queue_link);
}

static weft_address_waiter *find_first_waiter(const weft_address_bucket *bucket,
                                              const void *address)
{
    weft_assert_locked(&bucket->lock);
    WEFT_LIST_FOR_EACH (link, &bucket->first_waiters) {
        weft_address_waiter *waiter = WEFT_CONTAINER_OF(link, weft_address_waiter, bucket_link);
        if (waiter->address == address)
            return waiter;
    }
    return nullptr;
}

static void set_first(weft_address_bucket *bucket, weft_address_waiter *waiter, bool is_first)
{
    WEFT_ASSERT(waiter->is_first != is_first);
    waiter->is_first = is_first;
    if (is_first)
        weft_list_push_back(&bucket->first_waiters, &waiter->bucket_link);
    else
        weft_list_remove(&bucket->first_waiters, &waiter->bucket_link);
}

static void enqueue_waiter(weft_address_bucket *bucket, weft_address_waiter *waiter)
{
    weft_address_waiter *first = find_first_waiter(bucket, waiter->address);
    weft_list_push_back(&(weft_list){first ? &first->queue_link : nullptr}, &waiter->queue_link);
    if (first && waiter->is_retry)
        set_first(bucket, first, false);
    if (!first || waiter->is_retry)
        set_first(bucket, waiter, true);
    waiter->is_queued = true;
    weft_add_single_writer(&bucket->waiter_count, 1, RELAXED);
}

static void remove_waiter(weft_address_bucket *bucket, weft_address_waiter *waiter)
{
    weft_assert_locked(&bucket->lock);
    WEFT_ASSERT(waiter->is_queued && bucket->waiter_count);
    weft_address_waiter *next = get_next_in_queue(waiter);
    weft_list_remove(&(weft_list){&waiter->queue_link}, &waiter->queue_link);
    if (waiter->is_first) {
        set_first(bucket, waiter, false);
        if (next != waiter)
            set_first(bucket, next, true);
    }
    waiter->is_queued = false;
    weft_add_single_writer(&bucket->waiter_count, -1U, RELAXED);
}

/* A waiter that its timer has claimed, finds itself removed. */
static void remove_and_claim(weft_address_bucket *bucket, weft_address_waiter *waiter,
                             weft_list *claimed)
{
    remove_waiter(bucket, waiter);
    if (weft_claim_task(waiter->op.task))
        weft_list_push_back(claimed, &waiter->op.waiter.link);
}

static weft_op *pop_claimed(weft_list *claimed)
{
    weft_link *link = weft_list_pop(claimed);
    return link ? weft_link_to_waiter(link)->op : nullptr;
}

/* This and release_bucket are not inline, so that no frame keeps a thread-local's address. */
WEFT_NOINLINE static void lock_bucket(weft_address_bucket *bucket)
{
    WEFT_ASSERT(!holds_bucket_lock);
    holds_bucket_lock = true;
    weft_compiler_fence();
    weft_spin_lock(&bucket->lock);
}

/* Returns whether a signal handler has deferred a wake-up. */
WEFT_NOINLINE static bool release_bucket(weft_address_bucket *bucket)
{
    weft_spin_unlock(&bucket->lock);
    weft_compiler_fence();
    holds_bucket_lock = false;
    if (WEFT_LIKELY(!has_deferred_wakeup))
        return false;
    has_deferred_wakeup = false;
    return true;
}

WEFT_COLD static void wake_every_waiter(void)
{
    for (size_t i = 0; i < WEFT_ARRAY_LENGTH(weft_detail_address_buckets);) {
        weft_address_bucket *bucket = &weft_detail_address_buckets[i++];
        if (!weft_load(&bucket->waiter_count, SEQ_CST))
            continue;
        weft_list claimed = {};
        lock_bucket(bucket);
        for (weft_link *link; (link = bucket->first_waiters.first);)
            remove_and_claim(bucket, WEFT_CONTAINER_OF(link, weft_address_waiter, bucket_link),
                             &claimed);
        if (release_bucket(bucket))
            i = 0;
        for (weft_op *op; (op = pop_claimed(&claimed));)
            weft_unpark_from_handler(op->task);
    }
}

static void unlock_bucket(weft_address_bucket *bucket)
{
    if (WEFT_UNLIKELY(release_bucket(bucket)))
        wake_every_waiter();
}

unsigned weft_detail_wake_address(weft_address_table table, const void *address, unsigned max_count,
                                  bool may_be_in_handler)
{
    if (WEFT_UNLIKELY(weft_os_is_child_awaiting_reset()))
        return 0;
    if (WEFT_UNLIKELY(holds_bucket_lock)) {
        has_deferred_wakeup = true;
        return 0;
    }
    weft_address_bucket *bucket = weft_get_address_bucket(table, address);
    weft_list claimed = {};
    unsigned count = 0;
    lock_bucket(bucket);
    weft_address_waiter *waiter = find_first_waiter(bucket, address);
    for (weft_address_waiter *next; waiter && count < max_count; waiter = next, count++) {
        if (waiter->needs_handoff && !(waiter->has_acquired = waiter->try_acquire(waiter)))
            break;
        next = get_next_in_queue(waiter) == waiter ? nullptr : get_next_in_queue(waiter);
        remove_and_claim(bucket, waiter, &claimed);
    }
    bool has_dependents = waiter && table == WEFT_LOCK_TABLE;
    unlock_bucket(bucket);
    for (weft_op *op; (op = pop_claimed(&claimed));) {
        if (may_be_in_handler) {
            weft_unpark_from_handler(op->task);
            continue;
        }
        if (has_dependents && !WEFT_CONTAINER_OF(op, weft_address_waiter, op)->has_acquired)
            weft_track_wakeup(op);
        weft_unpark(op);
    }
    return count;
}

/* Returns false if a waker has removed it. */
static bool remove_if_queued(weft_address_waiter *waiter)
{
    weft_address_bucket *bucket = get_bucket(waiter);
    lock_bucket(bucket);
    bool was_queued = waiter->is_queued;
    if (was_queued)
        remove_waiter(bucket, waiter);
    unlock_bucket(bucket);
    return was_queued;
}

/* For a fiber that will not resume soon, or at all. It passes on a wake-up or a handoff. */
static void abandon_waiter(weft_address_waiter *waiter)
{
    if (remove_if_queued(waiter))
        return;
    if (waiter->has_acquired)
        waiter->release(waiter);
    else
        weft_detail_wake_address(waiter->table, waiter->address, 1, true);
}

/* A wake-up that coincides with the deadline wins. */
static void dequeue_waiter(weft_op *op)
{
    weft_address_waiter *waiter = WEFT_CONTAINER_OF(op, weft_address_waiter, op);
    if (op->status == 0)
        abandon_waiter(waiter);
    else if (!remove_if_queued(waiter))
        op->status = 0;
}

static weft_execution_context *resume_waiter(weft_op *op)
{
    weft_untrack_wakeup(op);
    return nullptr;
}

WEFT_HOT_INLINE weft_address_wait_result wait_in_bucket(weft_address_waiter *waiter,
                                                        weft_fiber_state state)
{
    weft_address_bucket *bucket = get_bucket(waiter);
    weft_op *op = &waiter->op;
    weft_op_begin_uninterruptible(op);
    lock_bucket(bucket);
    enqueue_waiter(bucket, waiter);
    if (waiter->try_acquire) {
        weft_arch_fence();
        if ((waiter->has_acquired = waiter->try_acquire(waiter))) {
            remove_waiter(bucket, waiter);
            unlock_bucket(bucket);
            return WEFT_ADDRESS_ACQUIRED;
        }
    }
    op->object = (void *)((uintptr_t)waiter->address & ~(uintptr_t)3);
    op->resume = resume_waiter;
    op->waiter.op = op;
    weft_set_wait_reason(op, waiter->reason);
    weft_prepare_wait(op, state, dequeue_waiter);
    unlock_bucket(bucket);
    if (waiter->before_park)
        waiter->before_park(waiter);
    if (weft_detail_block(op, state == WEFT_FIBER_INTERRUPTIBLE
                                  ? weft_park(op)
                                  : weft_park_uninterruptible(op)) < 0)
        return WEFT_ADDRESS_TIMED_OUT;
    return waiter->has_acquired ? WEFT_ADDRESS_ACQUIRED : WEFT_ADDRESS_WOKEN;
}

weft_address_wait_result weft_detail_wait_on_address(weft_address_waiter *waiter, int64_t deadline)
{
    WEFT_ASSERT(weft_arch_get_thread_state()->running->is_fiber && !waiter->is_queued);
    if (WEFT_UNLIKELY(!weft_load(&has_had_waiters, RELAXED)))
        weft_store(&has_had_waiters, true, RELAXED);
    if (deadline == WEFT_NEVER)
        return wait_in_bucket(waiter, WEFT_FIBER_UNINTERRUPTIBLE);
    weft_scope scope;
    weft_scope_open_shielded(&scope, deadline);
    weft_address_wait_result result = wait_in_bucket(waiter, WEFT_FIBER_INTERRUPTIBLE);
    weft_detail_close_childless_scope(&scope);
    return result;
}

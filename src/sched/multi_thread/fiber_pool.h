/* A scheduler's fiber structs, in slabs that stay mapped until it is freed. `lock` guards the three
 * lists and each slab's free list.
 *
 * The slabs are also the registry of live fibers, so registration costs a spawn nothing: its
 * release of the state word pairs with the acquire in a scan. */
#ifndef WEFT_SCHED_MULTI_THREAD_FIBER_POOL_H
#define WEFT_SCHED_MULTI_THREAD_FIBER_POOL_H

#include "fiber/fiber.h"

/* A slab's first slot holds a pointer to its weft_fiber_slab. */
constexpr size_t WEFT_SLAB_SIZE = 64 << 10;
constexpr size_t WEFT_FIBERS_PER_SLAB = WEFT_MIN(WEFT_SLAB_SIZE / sizeof(weft_fiber), 256) - 1;

typedef struct weft_fiber_slab {
    struct weft_fiber_slab *next; /* constant */
    weft_fiber *fibers;           /* constant */
    weft_link link;               /* in one of the three lists, unless it has no free fiber */
    weft_execution_context *free_list;
    size_t free_count;
    uintptr_t max_state_word; /* no waker from before a discard may match a ticket after it */
    uint16_t idle_stamps[WEFT_FIBERS_PER_SLAB];    /* atomic: see stack_trimmer.c */
    struct weft_virtual_thread *virtual_threads[]; /* of started fibers, if the pool has any */
} weft_fiber_slab;

static inline weft_fiber_slab **weft_get_slab_slot(const weft_fiber *first_fiber)
{
    return (weft_fiber_slab **)(first_fiber - 1);
}

static inline struct weft_virtual_thread **weft_get_virtual_thread_slot(const weft_fiber *fiber)
{
    return &(*weft_get_slab_slot(fiber - fiber->slab_index))->virtual_threads[fiber->slab_index];
}

typedef struct {
    weft_spinlock lock;
    unsigned mapping_count; /* atomic */
    weft_fiber_slab *slabs; /* atomic; only grows */
    weft_list partial_slabs, unused_slabs, discarded_slabs;
    const weft_config *config; /* constant */
    bool has_virtual_threads;  /* constant */
} weft_fiber_pool;

/* A worker's private list of free fibers, which it exchanges with the pool in batches. */
typedef struct {
    weft_execution_context *free_list;
    unsigned count;
} weft_fiber_cache;

constexpr unsigned WEFT_FIBER_CACHE_CAPACITY = 512;

/* Free fibers are kept in this state, so that a spawn has little to write. `is_fast` asserts that
 * the fiber had no options, and neither blocked nor was cancelled. */
WEFT_HOT_INLINE void weft_reset_fiber(weft_fiber *fiber, const weft_config *config,
                                      const bool is_fast)
{
    fiber->execution.stack.base = nullptr;
    fiber->execution.migration_disable_count = 0;
    fiber->is_direct_join_target = false;
    weft_store(&fiber->level, 0, RELAXED); /* any thread can set it, without `has_options` */
    if (is_fast)
        return;
    fiber->execution.stack.size = config->stack_size;
    fiber->execution.can_yield_inline = false;
    fiber->is_migratable = config->migrate;
    fiber->is_in_load_count = fiber->has_blocked = fiber->is_blocking_accounted = false;
    weft_store(&fiber->cancel_state, 0, RELAXED);
    weft_store(&fiber->last_child, nullptr, RELAXED);
    fiber->has_options = false;
    fiber->cancel_reason = fiber->join_cancel_reason = 0;
    fiber->is_error_received = fiber->is_lazy_task = false;
    fiber->inherited_deadline = WEFT_NEVER;
}

/* The cache must not be empty. */
[[nodiscard]] static inline weft_fiber *weft_fiber_cache_pop(weft_fiber_cache *cache)
{
    weft_execution_context *execution = cache->free_list;
    cache->free_list = execution->next;
    cache->count--;
    return weft_execution_to_fiber(execution);
}

static inline void weft_fiber_cache_push(weft_fiber_cache *cache, weft_fiber *fiber)
{
    weft_assert_state(fiber, WEFT_FIBER_FREE);
    fiber->execution.next = cache->free_list;
    cache->free_list = &fiber->execution;
    cache->count++;
}

/* `cache` is the caller's, or null on an external thread. Null when memory has run out. */
[[nodiscard]] weft_fiber *weft_fiber_pool_get(weft_fiber_pool *pool, weft_fiber_cache *cache);

/* For an external thread. True if the pool then has a slab worth discarding. */
bool weft_fiber_pool_put(weft_fiber_pool *pool, weft_fiber *fiber);

/* Returns fibers to the pool until `cache` has `max_count` at most. */
void weft_fiber_cache_trim(weft_fiber_cache *cache, weft_fiber_pool *pool, unsigned max_count);

/* Returns the memory of some unused slabs to the system. True if more are left. */
bool weft_fiber_pool_scavenge(weft_fiber_pool *pool);

/* Whether all its fibers are in the pool. Its memory may then have been discarded. */
bool weft_is_slab_unused(weft_fiber_pool *pool, const weft_fiber_slab *slab);

/* Calls `visit`, with no lock held, on each fiber that is not FREE. */
void weft_fiber_pool_for_each(weft_fiber_pool *pool, void (*visit)(weft_fiber *fiber, void *arg),
                              void *arg);

void weft_fiber_pool_destroy(weft_fiber_pool *pool);

/* No slab of any pool is discarded between these two. The second's release pairs with the acquire
 * before each discard. */
unsigned weft_pin_fiber_slabs(void);
void weft_unpin_fiber_slabs(unsigned token);

#endif

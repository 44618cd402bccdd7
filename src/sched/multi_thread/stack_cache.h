/* A worker's private cache of idle fixed stacks, in front of the process's stack pool. It is last
 * in, first out, so a tree of a million fibers runs on a few stacks that stay in the CPU's cache.
 */
#ifndef WEFT_SCHED_MULTI_THREAD_STACK_CACHE_H
#define WEFT_SCHED_MULTI_THREAD_STACK_CACHE_H

#include "base/assert.h"
#include "stack/stack_pool.h"

/* At the top of the stack that it describes, above the first frame. */
typedef struct weft_cached_stack {
    struct weft_cached_stack *next;
    void *base; /* set when the stack is first bound */
} weft_cached_stack;

/* The stacks of one size. */
typedef struct {
    weft_cached_stack *top;
    size_t stack_size;
    size_t idle_count;
    size_t allocated_count; /* taken from the pool, and not yet returned */
    size_t min_idle_count;  /* since the last scavenging */
} weft_stack_bin;

typedef struct {
    weft_stack_bin bins[4]; /* the first is for the scheduler's default size */
} weft_stack_cache;

/* The bin must not be empty. */
[[nodiscard]] static inline weft_cached_stack *weft_stack_bin_pop(weft_stack_bin *bin)
{
    weft_cached_stack *cached = bin->top;
    bin->top = cached->next;
    if (WEFT_UNLIKELY(--bin->idle_count < bin->min_idle_count))
        bin->min_idle_count = bin->idle_count;
    return cached;
}

static inline weft_cached_stack *weft_get_cache_entry(weft_stack stack)
{
    return (weft_cached_stack *)weft_stack_get_staggered_top(stack);
}

/* These write only above the first frame, so a fiber can push the stack that it is running on. */

static inline void weft_stack_bin_push_entry(weft_stack_bin *bin, weft_cached_stack *cached)
{
    cached->next = bin->top;
    bin->top = cached;
    bin->idle_count++;
}

static inline void weft_stack_bin_push(weft_stack_bin *bin, weft_stack stack)
{
    WEFT_ASSERT(stack.size == bin->stack_size);
    weft_stack_bin_push_entry(bin, weft_get_cache_entry(stack));
}

/* The bin that accepts a stack of `size`, or null. A bin keeps no more than it allocated, or
 * migration would accumulate stacks on the workers where fibers exit. */
static inline weft_stack_bin *weft_stack_cache_find_accepting_bin(weft_stack_cache *cache,
                                                                  size_t size)
{
    for (unsigned i = 0; i < WEFT_ARRAY_LENGTH(cache->bins); i++) {
        weft_stack_bin *bin = &cache->bins[i];
        if (WEFT_LIKELY(bin->stack_size == size))
            return WEFT_LIKELY(bin->idle_count < bin->allocated_count) ? bin : nullptr;
    }
    return nullptr;
}

/* The base of a stack from the cache or the pool, or null. */
[[nodiscard]] void *weft_stack_cache_alloc(weft_stack_cache *cache, size_t size);

/* Empties the cache into the pool. True if it held any stack. */
bool weft_stack_cache_flush(weft_stack_cache *cache);

bool weft_stack_cache_has_surplus(const weft_stack_cache *cache);

/* Returns some of the stacks that stayed idle since the last call. True if more are due. */
bool weft_stack_cache_scavenge(weft_stack_cache *cache);

#endif

/* The interface of segmented stacks, which the user docs call growable. Only the library that
 * weft-cc links has them. A fiber's weft_stack is then its first segment.
 *
 * A `cache` parameter must be the calling thread's segment cache: see segmented/segment.h. */
#ifndef WEFT_STACK_SEGMENTED_STACK_H
#define WEFT_STACK_SEGMENTED_STACK_H

#include "arch/arch.h"

#ifdef WEFT_GROWABLE

#include "stack/segmented/segment.h"

#define WEFT_GROWABLE_ONLY(...) __VA_ARGS__

/* Whether `execution->stack` is the first segment of a segmented stack. */
WEFT_DETAIL bool weft_has_segmented_stack(const weft_execution_context *execution)
{
    return execution->has_segmented_stack;
}

/* Creates a worker's segment cache. Returns nullptr if there is no memory. */
[[nodiscard]] weft_segment_cache *weft_segment_cache_new(void);

/* Also frees the slab segments that `cache` created, wherever they are. No thread may have `cache`
 * attached. nullptr is ignored. */
void weft_segment_cache_free(weft_segment_cache *cache);

/* Makes `cache` the calling thread's, and returns the previous one. Splitting must be paused. */
weft_segment_cache *weft_segment_cache_attach(weft_segment_cache *cache);

/* Calls `fn(arg)` with splitting paused, and at least WEFT_NON_SPLIT_STACK_SIZE bytes of stack. */
int weft_call_without_splitting(int (*fn)(void *), void *arg);

static inline bool weft_segment_cache_has_surplus(const weft_segment_cache *cache)
{
    return cache->needs_scavenge || weft_load(&cache->remote_free_list, RELAXED);
}

/* Returns a bounded number of free segments to their slabs or the system, and returns true if more
 * may remain. Sets `*has_freed_remotely` if any went to another cache, which then has a surplus. */
bool weft_segment_cache_scavenge(weft_segment_cache *cache, bool *has_freed_remotely);

/* The size of the first segment for `fn` when `entry` calls it, or 0 if `fn` needs a fixed stack.
 * `entry` starts with no stack limit, so its frame must fit. */
static inline size_t weft_get_first_segment_size(weft_fn fn, void (*entry)(void *))
{
    enum {
        START_FRAME_SIZE = 16 + WEFT_ARCH_RETURN_ADDRESS_SIZE,
        CALLEE_RESERVE = 128,
        MAX_SIZE = 6144
    };
    const void *code = (const void *)(uintptr_t)fn;
    weft_segment_mode mode = weft_get_segment_mode();
    if (mode == WEFT_SEGMENTS_DISABLED || !weft_arch_has_stack_check(code))
        return 0;
    size_t entry_size = WEFT_SEGMENT_OVERHEAD + START_FRAME_SIZE +
                        weft_arch_get_required_stack_size((const void *)(uintptr_t)entry);
    if (WEFT_UNLIKELY(mode == WEFT_SEGMENTS_TORTURE))
        return weft_round_up(entry_size, WEFT_STACK_ALIGNMENT);
    size_t size = entry_size + weft_arch_get_required_stack_size(code);
    if (WEFT_LIKELY(size <= WEFT_MIN_SEGMENT_SIZE))
        return WEFT_MIN_SEGMENT_SIZE;
    size += CALLEE_RESERVE;
    return weft_get_class_size(weft_get_size_class(size > MAX_SIZE ? entry_size : size));
}

/* Allocates a first segment of `stack->size` bytes and sets `stack->base`. The stack may grow to
 * `limit` bytes. Returns its top, or nullptr if there is no memory. */
WEFT_DETAIL char *weft_segmented_stack_create(weft_segment_cache *cache, weft_stack *stack,
                                              size_t limit)
{
    unsigned size_class = weft_get_size_class(stack->size);
    weft_segment *first = weft_segment_alloc_fast(cache, size_class);
    if (WEFT_UNLIKELY(!first) && !(first = weft_segment_alloc_slow(cache, size_class, stack->size)))
        return nullptr;
    first->parent = nullptr;
    first->remaining_units = (uint32_t)(limit / WEFT_STACK_LIMIT_UNIT);
    stack->base = weft_segment_get_base(first);
    return (char *)first;
}

/* Enables splitting on `stack`. A fiber calls this before any other function. */
WEFT_DETAIL void weft_segmented_stack_enter(weft_stack stack)
{
    weft_detail_resume_splitting(weft_get_first_segment(stack));
}

/* Frees the running fiber's segments. It has no stack afterwards, so it must make no more calls. */
WEFT_DETAIL void weft_segmented_stack_release(weft_segment_cache *cache)
{
    weft_segment *segment = weft_detail_pause_splitting();
    for (weft_segment *parent; segment; segment = parent) {
        parent = segment->parent;
        weft_segment_reset_and_free(cache, segment);
    }
}

/* Makes the last segment of `execution` current, for a fiber that exits without returning and so
 * may have been detached from its segments. Does nothing for a fixed stack. */
WEFT_DETAIL void weft_segmented_stack_reattach(const weft_execution_context *execution)
{
    if (weft_has_segmented_stack(execution))
        weft_detail_resume_splitting(
            weft_get_last_segment(weft_get_first_segment(execution->stack)));
}

/* Unmaps the mapped segments of a fiber whose scheduler is being freed. weft_segment_cache_free
 * frees its slab segments. */
void weft_segmented_stack_free(weft_stack stack);

/* The size of the current segment, or of its ancestor, whose guard contains `address`, or 0. */
size_t weft_get_overflowed_segment_size(uintptr_t address);

/* Sets the function that reports a stack that cannot grow past `size` bytes. It runs on the scratch
 * stack, and the process is then killed. It must be set before any thread attaches a cache. */
static inline void weft_set_segment_overflow_callback(weft_segment_overflow_fn *callback)
{
    if (weft_load(&weft_segment_overflow_callback, RELAXED) != callback) /* avoids contention */
        weft_store(&weft_segment_overflow_callback, callback, RELAXED);
}

#else

#define WEFT_GROWABLE_ONLY(...)
#define weft_call_without_splitting(fn, arg) fn(arg)

WEFT_DETAIL bool weft_has_segmented_stack(const weft_execution_context *)
{
    return false;
}

#endif

#endif

/* The part of segmented stacks that an inline switch needs. It is empty unless weft-cc is
 * compiling.
 *
 * A thread has a current segment, and a stack limit that every split-stack function checks its
 * frame against. Both are null on a fixed stack, and during every switch: a suspended context keeps
 * its segment in a local variable. */
#ifndef WEFT_DETAIL_SPLIT_STACK_H
#define WEFT_DETAIL_SPLIT_STACK_H

#ifdef WEFT_GROWABLE

WEFT_BEGIN_DECLS

/* The header of a segment, at its top. Offsets count bytes down from the header. */
typedef struct weft_segment {
    struct weft_segment *parent; /* or the next in a free list */
    struct weft_segment *child;
    uint32_t depth;        /* the offset of the stack limit */
    uint32_t split_offset; /* the offset of the stack pointer at the call that split to `child` */
    uint32_t remaining_units; /* the fiber's stack_limit less its use above here, in 16 bytes */
    uint16_t size_class;
    bool raises_parent_limit; /* see pop_segment_slow in stack_split.c */
    bool is_unwound; /* a forced unwind has passed its frames, and may still be running on it */
} weft_segment;

/* The first member of a worker's weft_segment_cache. */
typedef struct {
    weft_segment *current;
    uint32_t split_count; /* by calls to split-stack code, since the last switch */
} weft_segment_cache_head;

WEFT_DETAIL weft_segment_cache_head *weft_detail_get_segment_cache(void)
{
    weft_segment_cache_head *cache;
    WEFT_ARCH_THREAD_WORD(cache, "weft_detail_segment_cache");
    return cache;
}

/* Returns the current segment, or NULL. The caller must make no calls on that segment until it has
 * passed it to weft_detail_resume_splitting. */
WEFT_DETAIL weft_segment *weft_detail_pause_splitting(void)
{
    weft_segment_cache_head *cache = weft_detail_get_segment_cache();
    weft_segment *segment = cache->current;
    if (WEFT_LIKELY(segment)) {
        weft_arch_set_stack_limit(NULL);
        cache->current = NULL;
        cache->split_count = 0;
    }
    return segment;
}

WEFT_DETAIL void weft_detail_resume_splitting(weft_segment *segment)
{
    if (WEFT_LIKELY(segment)) {
        weft_detail_get_segment_cache()->current = segment;
        weft_arch_set_stack_limit((char *)segment - segment->depth);
    }
}

WEFT_DETAIL weft_context *weft_detail_transfer(weft_context *from, weft_context *to, int reset)
{
    weft_segment *segment = weft_detail_pause_splitting();
    from = weft_arch_switch(from, to, reset);
    weft_detail_resume_splitting(segment);
    return from;
}

WEFT_DETAIL WEFT_NORETURN void weft_detail_jump(weft_context *to, int reset)
{
    weft_detail_pause_splitting();
    weft_arch_jump(to, reset);
}

/* A context switch in non-split code does not pause splitting, so the current segment may belong to
 * another context. If the caller is not running on it, this clears it before a switch can save it.
 */
WEFT_DETAIL void weft_detail_detach_segment(void)
{
    weft_segment *segment = weft_detail_get_segment_cache()->current;
    char stack_marker;
    if (WEFT_UNLIKELY(segment && (uintptr_t)segment - (uintptr_t)&stack_marker > segment->depth))
        weft_detail_pause_splitting();
}

/* The `callbacks` of a fiber that has none. Non-split code sees a non-null pointer, and so switches
 * through the library, which pauses splitting. */
#define WEFT_DETAIL_NO_CALLBACKS ((const weft_callbacks *)1)
#define WEFT_DETAIL_CALLBACK_BITS(callbacks) ((uintptr_t)(callbacks) >> 1)

WEFT_END_DECLS

#else

#define weft_detail_detach_segment() ((void)0)
#define WEFT_DETAIL_NO_CALLBACKS NULL
#define WEFT_DETAIL_CALLBACK_BITS(callbacks) ((uintptr_t)(callbacks))

#endif

#endif

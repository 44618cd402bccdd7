/* Segments, and each worker's cache of free ones.
 *
 * A cache belongs to its worker's thread, but any split-stack call on that thread may allocate and
 * free a segment. So the free lists are accessed only by code that makes no calls, or by non-split
 * code: the files in this directory are compiled without weft-cc. Other workers only push to
 * `remote_free_list`, with a release that pairs with the owner's acquire. */
#ifndef WEFT_STACK_SEGMENTED_SEGMENT_H
#define WEFT_STACK_SEGMENTED_SEGMENT_H

#include "arch/split_stack.h"
#include "base/list.h"

#define WEFT_SEGMENT_OVERHEAD (sizeof(weft_segment) + WEFT_SEGMENT_RED_ZONE)

/* The size classes are 416, 512, 768, 1024, 1536 bytes and so on. A fiber struct and a segment of
 * the first class total 672 bytes. */
enum {
    WEFT_MIN_SEGMENT_SIZE = 416,
    WEFT_MIN_SIZE_CLASS = 1,
    WEFT_MAX_SLAB_CLASS = 12,     /* 16 KiB; a larger segment is a mapping with a guard */
    WEFT_MAX_DOUBLING_CLASS = 30, /* 8 MiB; only a larger frame gets a larger segment */
    WEFT_SIZE_CLASS_COUNT = 48,
    WEFT_STACK_LIMIT_UNIT = 16, /* bytes in each of a segment's `remaining_units` */
};

typedef enum : unsigned {
    WEFT_SEGMENTS_DISABLED,
    WEFT_SEGMENTS_ENABLED,
    WEFT_SEGMENTS_TORTURE, /* each segment has the minimum size for its frame, and a guard */
} weft_segment_mode;

typedef void weft_segment_overflow_fn(size_t size, const char *advice);

/* Both are atomic. weft_segment_cache_new chooses the mode. */
[[gnu::visibility("hidden")]] extern weft_segment_mode weft_process_segment_mode;
[[gnu::visibility("hidden")]] extern weft_segment_overflow_fn *weft_segment_overflow_callback;

/* The scratch stack, on which __morestack calls stack_split.c, is directly below this struct. */
typedef struct __attribute__((aligned(WEFT_CACHE_LINE))) weft_segment_cache {
    weft_segment_cache_head head;
    bool needs_scavenge; /* `free_lists` has gained a segment since it was last emptied */
    bool is_torture_mode;
    size_t
        mapped_bytes; /* atomic; in bytes. Only the sum over a scheduler's caches is meaningful */
    weft_segment *free_lists[WEFT_SIZE_CLASS_COUNT]; /* linked by `parent` */
    weft_list partial_slabs[WEFT_MAX_SLAB_CLASS + 1], empty_slabs, arenas;
    alignas(WEFT_CACHE_LINE) weft_segment *remote_free_list; /* atomic */
} weft_segment_cache;

WEFT_DETAIL weft_segment_mode weft_get_segment_mode(void)
{
    return weft_load(&weft_process_segment_mode, RELAXED);
}

WEFT_API extern WEFT_THREAD_LOCAL weft_segment_cache *weft_detail_segment_cache;

WEFT_DETAIL weft_segment_cache *weft_get_current_segment_cache(void)
{
    return (weft_segment_cache *)weft_detail_get_segment_cache();
}

/* The smallest class whose segments have at least `size` bytes. */
WEFT_DETAIL unsigned weft_get_size_class(size_t size)
{
    if (size <= WEFT_MIN_SEGMENT_SIZE)
        return WEFT_MIN_SIZE_CLASS;
    unsigned top_bit = 63 ^ (unsigned)__builtin_clzl(size - 1);
    return 2 * (top_bit - 8) + 1 + ((size - 1) >> (top_bit - 1) & 1);
}

WEFT_DETAIL size_t weft_get_class_size(unsigned size_class)
{
    if (size_class == WEFT_MIN_SIZE_CLASS)
        return WEFT_MIN_SEGMENT_SIZE;
    return (size_t)(2 + size_class % 2) << (7 + size_class / 2);
}

WEFT_DETAIL char *weft_segment_get_base(weft_segment *segment)
{
    return (char *)segment - segment->depth - WEFT_SEGMENT_RED_ZONE;
}

WEFT_DETAIL bool weft_segment_contains(const weft_segment *segment, const void *sp)
{
    return (uintptr_t)segment - (uintptr_t)sp <= segment->depth + (size_t)WEFT_SEGMENT_RED_ZONE;
}

WEFT_DETAIL weft_segment *weft_get_first_segment(weft_stack stack)
{
    return (weft_segment *)((char *)stack.base + stack.size) - 1;
}

/* The last descendant of `segment`, or nullptr if `segment` is. */
WEFT_DETAIL weft_segment *weft_get_last_segment(weft_segment *segment)
{
    while (segment && segment->child)
        segment = segment->child;
    return segment;
}

/* Writes a segment header at the top of the `size` bytes at `base`, and returns it. */
WEFT_DETAIL weft_segment *weft_segment_init(char *base, size_t size, unsigned size_class)
{
    weft_segment *segment = weft_get_first_segment((weft_stack){base, size});
    segment->child = nullptr;
    segment->depth = (uint32_t)(size - WEFT_SEGMENT_OVERHEAD);
    segment->size_class = (uint16_t)size_class;
    segment->raises_parent_limit = segment->is_unwound = false;
    return segment;
}

/* Returns nullptr if the free list is empty, and in torture mode, where a free segment must be
 * resized before its reuse. */
WEFT_DETAIL weft_segment *weft_segment_alloc_fast(weft_segment_cache *cache, unsigned size_class)
{
    weft_segment *segment = cache->free_lists[size_class];
    if (WEFT_UNLIKELY(!segment || cache->is_torture_mode))
        return nullptr;
    cache->free_lists[size_class] = segment->parent;
    return segment;
}

/* Returns a segment of at least `size` bytes, or nullptr if there is no memory. Preserves errno. */
[[nodiscard]] weft_segment *weft_segment_alloc_slow(weft_segment_cache *cache, unsigned size_class,
                                                    size_t size);

/* `segment` must have no child, and not be unwound. It stays mapped, and only its header changes.
 */
WEFT_DETAIL void weft_segment_free(weft_segment_cache *cache, weft_segment *segment)
{
    weft_segment **free_list = &cache->free_lists[segment->size_class];
    segment->parent = *free_list;
    *free_list = segment;
    cache->needs_scavenge = true;
}

WEFT_DETAIL void weft_segment_reset_and_free(weft_segment_cache *cache, weft_segment *segment)
{
    segment->child = nullptr;
    segment->is_unwound = false;
    weft_segment_free(cache, segment);
}

/* Unmaps all but one of the free segments of WEFT_MAX_DOUBLING_CLASS, which only deep recursion
 * reaches. The weft_segment_cache at `argument` must have at least one. Preserves errno. */
void weft_segment_cache_trim_large(void *argument);

#endif

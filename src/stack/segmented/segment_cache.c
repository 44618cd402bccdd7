/* Fills and scavenges a worker's segment cache. segment.h states who may access one.
 *
 * A fiber may need a segment inside malloc, or while it holds any lock, so nothing here calls
 * malloc or takes a lock. src/os is split-stack code, so a function that calls it on a segment
 * pauses splitting first. Otherwise a split there would re-enter this file. */
#include "base/assert.h"
#include "os/memory_checkers.h"
#include "os/os.h"
#include "stack/segmented/segment_slab.h"
#include "stack/segmented/signal_interposer.h"
#include "stack/segmented_stack.h"

#include <stdlib.h>

static constexpr size_t SCRATCH_STACK_SIZE = (size_t)64 << 10;

/* What one scavenge may spend. Freeing a slab segment costs 1. */
static constexpr int SCAVENGE_BUDGET = 8192;
static constexpr int UNMAP_COST = 32;

weft_segment_mode weft_process_segment_mode;
weft_segment_overflow_fn *weft_segment_overflow_callback;

/* Shared by the threads that have no cache. It has no current segment, so it is never written. */
static weft_segment_cache null_segment_cache;

/* Only assembly reads these. */
WEFT_API __attribute__((used)) WEFT_THREAD_LOCAL weft_segment_cache *weft_detail_segment_cache =
    &null_segment_cache;
#ifdef WEFT_ARCH_LIMIT_IS_A_VARIABLE
WEFT_API __attribute__((used)) WEFT_THREAD_LOCAL char *weft_detail_stack_limit;
#endif

static size_t get_mapping_size(size_t stack_size)
{
    return WEFT_GUARD_SIZE + weft_round_up(stack_size, WEFT_STACK_GRANULARITY);
}

static char *map_guarded_stack(size_t size)
{
    char *memory = weft_os_map_stacks(get_mapping_size(size), 1);
    return memory ? memory + WEFT_GUARD_SIZE : nullptr;
}

static void unmap_guarded_stack(char *base, size_t size)
{
    weft_os_unmap_pages(base - WEFT_GUARD_SIZE, get_mapping_size(size));
}

static bool is_torture_requested(void)
{
    const char *setting = getenv("WEFT_TORTURE");
    return setting && *setting && *setting != '0';
}

static weft_segment_mode select_segment_mode(void)
{
    weft_segment_mode mode = is_torture_requested() ? WEFT_SEGMENTS_TORTURE : WEFT_SEGMENTS_ENABLED;
    /* memcheck would interpret a move to a nearby segment as a very large frame. */
    if (!weft_is_signal_interposer_active() || weft_checker_is_valgrind_active())
        mode = WEFT_SEGMENTS_DISABLED;
    /* Segments may exist once the mode is not WEFT_SEGMENTS_DISABLED, so it is then final. */
    weft_segment_mode current_mode = WEFT_SEGMENTS_DISABLED;
    return weft_cas(&weft_process_segment_mode, &current_mode, mode, RELAXED) ? mode : current_mode;
}

weft_segment_cache *weft_segment_cache_new(void)
{
    weft_segment_mode mode = select_segment_mode();
    char *scratch_stack = map_guarded_stack(SCRATCH_STACK_SIZE);
    if (!scratch_stack)
        return nullptr;
    weft_segment_cache *cache = (weft_segment_cache *)(scratch_stack + SCRATCH_STACK_SIZE) - 1;
    cache->is_torture_mode = mode == WEFT_SEGMENTS_TORTURE;
    return cache;
}

weft_segment_cache *weft_segment_cache_attach(weft_segment_cache *cache)
{
    weft_segment_cache *previous = weft_detail_segment_cache;
    WEFT_ASSERT(!previous->head.current && weft_load(&weft_segment_overflow_callback, RELAXED));
    weft_detail_segment_cache = cache;
    return previous;
}

int weft_call_without_splitting(int (*fn)(void *), void *arg)
{
    weft_segment *paused = weft_detail_pause_splitting();
    int result = fn(arg);
    weft_detail_resume_splitting(paused);
    return result;
}

/* Whether each segment of `size_class` is a guarded mapping, and not part of a slab. */
static bool is_mapped_class(unsigned size_class)
{
    return size_class > WEFT_MAX_SLAB_CLASS || weft_get_segment_mode() == WEFT_SEGMENTS_TORTURE;
}

static void unmap_segment(weft_segment *segment)
{
    WEFT_ASSERT(is_mapped_class(segment->size_class));
    unmap_guarded_stack(weft_segment_get_base(segment), weft_get_class_size(segment->size_class));
}

static void unmap_and_account_segment(weft_segment_cache *cache, weft_segment *segment)
{
    weft_add_single_writer(&cache->mapped_bytes, -weft_get_class_size(segment->size_class),
                           RELAXED);
    unmap_segment(segment);
}

static weft_segment *pop_segment(weft_segment **list)
{
    weft_segment *segment = *list;
    if (segment)
        *list = segment->parent;
    return segment;
}

static void drain_remote_free_list(weft_segment_cache *cache)
{
    WEFT_ASSERT(cache == weft_detail_segment_cache);
    if (!weft_load(&cache->remote_free_list, RELAXED))
        return;
    weft_segment *list = weft_exchange(&cache->remote_free_list, nullptr, ACQUIRE);
    while (list)
        weft_segment_free(cache, pop_segment(&list));
}

static weft_segment *allocate_segment(weft_segment_cache *cache, unsigned size_class, size_t size)
{
    drain_remote_free_list(cache);
    weft_segment **free_list = &cache->free_lists[size_class];
    if (!is_mapped_class(size_class)) {
        if (!*free_list)
            *free_list = weft_segment_slab_alloc_batch(cache, size_class);
        return pop_segment(free_list);
    }
    size_t class_size = weft_get_class_size(size_class);
    char *base = *free_list ? weft_segment_get_base(pop_segment(free_list)) : nullptr;
    if (!base && (base = map_guarded_stack(class_size)))
        weft_add_single_writer(&cache->mapped_bytes, class_size, RELAXED);
    size = cache->is_torture_mode ? weft_round_up(size, WEFT_STACK_ALIGNMENT) : class_size;
    return base ? weft_segment_init(base, size, size_class) : nullptr;
}

weft_segment *weft_segment_alloc_slow(weft_segment_cache *cache, unsigned size_class, size_t size)
{
    weft_segment *paused = weft_detail_pause_splitting();
    int saved_errno = errno;
    weft_segment *segment = allocate_segment(cache, size_class, size);
    errno = saved_errno;
    weft_detail_resume_splitting(paused);
    return segment;
}

void weft_segment_cache_trim_large(void *argument)
{
    weft_segment_cache *cache = argument;
    WEFT_ASSERT(cache == weft_detail_segment_cache);
    weft_segment *paused = weft_detail_pause_splitting();
    int saved_errno = errno;
    weft_segment *retained = cache->free_lists[WEFT_MAX_DOUBLING_CLASS];
    while (retained->parent)
        unmap_and_account_segment(cache, pop_segment(&retained->parent));
    errno = saved_errno;
    weft_detail_resume_splitting(paused);
}

bool weft_segment_cache_scavenge(weft_segment_cache *cache, bool *has_freed_remotely)
{
    weft_segment *paused = weft_detail_pause_splitting();
    drain_remote_free_list(cache);
    int budget = SCAVENGE_BUDGET;
    for (unsigned size_class = WEFT_SIZE_CLASS_COUNT; size_class--;) {
        while (budget > 0 && cache->free_lists[size_class]) {
            weft_segment *segment = pop_segment(&cache->free_lists[size_class]);
            if (is_mapped_class(size_class)) {
                budget -= UNMAP_COST;
                unmap_and_account_segment(cache, segment);
            } else {
                budget--;
                *has_freed_remotely |= weft_segment_slab_free(cache, segment);
            }
        }
    }
    cache->needs_scavenge = budget <= 0;
    weft_detail_resume_splitting(paused);
    return budget <= 0;
}

void weft_segmented_stack_free(weft_stack stack)
{
    for (weft_segment *segment = weft_get_first_segment(stack), *child; segment; segment = child) {
        child = segment->child;
        if (is_mapped_class(segment->size_class))
            unmap_segment(segment);
    }
}

void weft_segment_cache_free(weft_segment_cache *cache)
{
    if (!cache)
        return;
    WEFT_ASSERT(cache != weft_detail_segment_cache);
    for (unsigned size_class = 0; size_class < WEFT_SIZE_CLASS_COUNT; size_class++) {
        while (is_mapped_class(size_class) && cache->free_lists[size_class])
            unmap_segment(pop_segment(&cache->free_lists[size_class]));
    }
    weft_segment_slab_unmap_all(cache);
    unmap_guarded_stack((char *)(cache + 1) - SCRATCH_STACK_SIZE, SCRATCH_STACK_SIZE);
}

size_t weft_get_overflowed_segment_size(uintptr_t address)
{
    for (weft_segment *segment = weft_detail_get_segment_cache()->current; segment;
         segment = segment->parent) {
        if (is_mapped_class(segment->size_class) &&
            (uintptr_t)weft_segment_get_base(segment) - address - 1 < WEFT_GUARD_SIZE)
            return segment->depth + WEFT_SEGMENT_OVERHEAD;
    }
    return 0;
}

/* Small segments are carved from slabs, and slabs from size-aligned arenas, so a segment's address
 * identifies both. They need no guards, since only split-stack code runs on them. Only the thread
 * that owns an arena's cache accesses its slabs. */
#include "stack/segmented/segment_slab.h"

#include "base/assert.h"
#include "os/os.h"

static constexpr size_t ARENA_SIZE = WEFT_BULK_MAPPING_SIZE;
static constexpr size_t SLAB_SIZE = (size_t)64 << 10;
static constexpr size_t SLABS_PER_ARENA = ARENA_SIZE / SLAB_SIZE;
static constexpr size_t BATCH_BYTES = (size_t)8 << 10;

typedef struct {
    weft_link link; /* in `empty_slabs`, or in `partial_slabs` unless it is full */
    weft_segment *free_list;
    char *cursor, *end;     /* the range that has not been carved into segments */
    size_t allocated_count; /* segments that are in use, or in any cache's free lists */
} segment_slab;

/* It occupies the start of its first slab. */
typedef struct __attribute__((aligned(WEFT_CACHE_LINE))) {
    weft_link link;
    weft_segment_cache *owner;
    size_t used_slab_count;
    segment_slab slabs[SLABS_PER_ARENA];
} segment_arena;

static segment_arena *get_arena(const void *address)
{
    return (segment_arena *)((uintptr_t)address & ~(ARENA_SIZE - 1));
}

/* A worker that has filled one arena is likely to fill the next, so that one is prefaulted. */
static bool add_arena(weft_segment_cache *cache)
{
    segment_arena *arena =
        cache->arenas.first ? weft_os_map_pages(ARENA_SIZE) : weft_os_map_aligned(ARENA_SIZE);
    if (!arena)
        return false;
    WEFT_ASSERT(get_arena(arena) == arena);
    arena->owner = cache;
    weft_list_push_back(&cache->arenas, &arena->link);
    for (size_t i = 0; i < SLABS_PER_ARENA; i++) {
        arena->slabs[i].end = (char *)arena + (i + 1) * SLAB_SIZE;
        weft_list_push_back(&cache->empty_slabs, &arena->slabs[i].link);
    }
    return true;
}

static char *get_slab_start(segment_slab *slab)
{
    segment_arena *arena = get_arena(slab);
    return slab == arena->slabs ? (char *)(arena + 1) : slab->end - SLAB_SIZE;
}

static bool is_slab_full(const segment_slab *slab, size_t segment_size)
{
    return !slab->free_list && (size_t)(slab->end - slab->cursor) < segment_size;
}

static segment_slab *ensure_partial_slab(weft_segment_cache *cache, unsigned size_class)
{
    weft_list *partial_slabs = &cache->partial_slabs[size_class];
    if (!partial_slabs->first) {
        if (!cache->empty_slabs.first && !add_arena(cache))
            return nullptr;
        segment_slab *slab = (segment_slab *)weft_list_pop(&cache->empty_slabs);
        WEFT_ASSERT(slab->allocated_count == 0);
        slab->cursor = get_slab_start(slab);
        get_arena(slab)->used_slab_count++;
        weft_add_single_writer(&cache->mapped_bytes, SLAB_SIZE, RELAXED);
        weft_list_push_back(partial_slabs, &slab->link);
    }
    return (segment_slab *)partial_slabs->first;
}

weft_segment *weft_segment_slab_alloc_batch(weft_segment_cache *cache, unsigned size_class)
{
    WEFT_ASSERT(size_class <= WEFT_MAX_SLAB_CLASS);
    segment_slab *slab = ensure_partial_slab(cache, size_class);
    if (!slab)
        return nullptr;
    size_t size = weft_get_class_size(size_class);
    WEFT_ASSERT(!is_slab_full(slab, size));
    weft_segment *batch = slab->free_list;
    if (batch) {
        slab->free_list = nullptr;
    } else {
        for (size_t bytes = 0; bytes < BATCH_BYTES && !is_slab_full(slab, size); bytes += size) {
            weft_segment *segment = weft_segment_init(slab->cursor, size, size_class);
            segment->parent = batch;
            batch = segment;
            slab->cursor += size;
        }
    }
    slab->allocated_count = (size_t)(slab->cursor - get_slab_start(slab)) / size;
    if (is_slab_full(slab, size))
        weft_list_remove(&cache->partial_slabs[size_class], &slab->link);
    return batch;
}

/* The first arena stays mapped, or a worker with intermittent load would map it repeatedly. */
static void release_empty_slab(weft_segment_cache *cache, segment_slab *slab)
{
    segment_arena *arena = get_arena(slab);
    slab->free_list = nullptr;
    weft_add_single_writer(&cache->mapped_bytes, -SLAB_SIZE, RELAXED);
    weft_list_push_front(&cache->empty_slabs, &slab->link);
    if (--arena->used_slab_count || cache->arenas.first == &arena->link) {
        char *start =
            (char *)weft_round_up((uintptr_t)get_slab_start(slab), weft_os_get_page_size());
        weft_os_discard_pages(start, (size_t)(slab->end - start));
        return;
    }
    for (size_t i = 0; i < SLABS_PER_ARENA; i++)
        weft_list_remove(&cache->empty_slabs, &arena->slabs[i].link);
    weft_list_remove(&cache->arenas, &arena->link);
    weft_os_unmap_pages(arena, ARENA_SIZE);
}

bool weft_segment_slab_free(weft_segment_cache *cache, weft_segment *segment)
{
    segment_arena *arena = get_arena(segment);
    weft_segment_cache *owner = arena->owner;
    if (owner != cache) {
        segment->parent = weft_load(&owner->remote_free_list, RELAXED);
        while (!weft_cas(&owner->remote_free_list, &segment->parent, segment, RELEASE))
            continue;
        return true;
    }
    segment_slab *slab = &arena->slabs[(size_t)((char *)segment - (char *)arena) / SLAB_SIZE];
    WEFT_ASSERT(slab->allocated_count > 0);
    weft_list *partial_slabs = &cache->partial_slabs[segment->size_class];
    if (is_slab_full(slab, weft_get_class_size(segment->size_class)))
        weft_list_push_back(partial_slabs, &slab->link);
    segment->parent = slab->free_list;
    slab->free_list = segment;
    if (--slab->allocated_count == 0) {
        weft_list_remove(partial_slabs, &slab->link);
        release_empty_slab(cache, slab);
    }
    return false;
}

void weft_segment_slab_unmap_all(weft_segment_cache *cache)
{
    for (weft_link *link; (link = weft_list_pop(&cache->arenas));)
        weft_os_unmap_pages(link, ARENA_SIZE);
}

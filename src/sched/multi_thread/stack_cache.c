#include "sched/multi_thread/stack_cache.h"

/* What each bin keeps however long it is idle. */
constexpr size_t RETAINED_SIZE = 1 << 20;

constexpr size_t MAX_STACKS_PER_SCAVENGE = 1024;

/* The bin for `size`, reassigning an unused one if necessary, or null. */
static weft_stack_bin *find_or_assign_bin(weft_stack_cache *cache, size_t size)
{
    weft_stack_bin *unused_bin = nullptr;
    for (unsigned i = 0; i < WEFT_ARRAY_LENGTH(cache->bins); i++) {
        if (cache->bins[i].stack_size == size)
            return &cache->bins[i];
        if (i && !cache->bins[i].allocated_count)
            unused_bin = &cache->bins[i];
    }
    if (unused_bin)
        unused_bin->stack_size = size;
    return unused_bin;
}

void *weft_stack_cache_alloc(weft_stack_cache *cache, size_t size)
{
    weft_stack_bin *bin = find_or_assign_bin(cache, size);
    if (bin && bin->top)
        return weft_stack_bin_pop(bin)->base;
    void *base = weft_stack_pool_get(size);
    if (!base && weft_stack_cache_flush(cache))
        base = weft_stack_pool_get(size);
    if (base && bin)
        bin->allocated_count++;
    return base;
}

static void return_to_pool(weft_stack_bin *bin, size_t count)
{
    bin->allocated_count -= WEFT_MIN(count, bin->allocated_count);
    while (count--)
        weft_stack_pool_put((weft_stack){weft_stack_bin_pop(bin)->base, bin->stack_size});
}

bool weft_stack_cache_flush(weft_stack_cache *cache)
{
    bool had_stacks = false;
    for (unsigned i = 0; i < WEFT_ARRAY_LENGTH(cache->bins); i++) {
        had_stacks |= cache->bins[i].idle_count > 0;
        return_to_pool(&cache->bins[i], cache->bins[i].idle_count);
    }
    return had_stacks;
}

static size_t count_surplus(const weft_stack_bin *bin)
{
    return bin->idle_count * bin->stack_size > RETAINED_SIZE
               ? bin->idle_count - RETAINED_SIZE / bin->stack_size
               : 0;
}

bool weft_stack_cache_has_surplus(const weft_stack_cache *cache)
{
    for (unsigned i = 0; i < WEFT_ARRAY_LENGTH(cache->bins); i++) {
        if (count_surplus(&cache->bins[i]))
            return true;
    }
    return false;
}

bool weft_stack_cache_scavenge(weft_stack_cache *cache)
{
    bool has_more = false;
    for (unsigned i = 0; i < WEFT_ARRAY_LENGTH(cache->bins); i++) {
        weft_stack_bin *bin = &cache->bins[i];
        size_t due_count = WEFT_MIN(bin->min_idle_count, count_surplus(bin));
        size_t count = WEFT_MIN(due_count, MAX_STACKS_PER_SCAVENGE);
        return_to_pool(bin, count);
        bin->min_idle_count = due_count - count;
        has_more |= due_count > count;
    }
    for (unsigned i = 0; !has_more && i < WEFT_ARRAY_LENGTH(cache->bins); i++)
        cache->bins[i].min_idle_count = cache->bins[i].idle_count;
    weft_stack_pool_trim();
    return has_more;
}

#include "sched/multi_thread/fiber_pool.h"

#include "os/memory_checkers.h"

constexpr unsigned MAX_SLABS_PER_SCAVENGE = 64;

#ifndef WEFT_SANITIZED
static_assert(sizeof(weft_fiber) <= 256, "a parked fiber's memory budget allows 256 bytes");
#endif

static struct {
    WEFT_CACHE_ALIGNED unsigned count;
} pins[WEFT_SHARD_COUNT];

unsigned weft_pin_fiber_slabs(void)
{
    unsigned shard = weft_os_get_shard_index();
    weft_fetch_add(&pins[shard].count, 1, ACQ_REL);
    return shard;
}

void weft_unpin_fiber_slabs(unsigned token)
{
    weft_fetch_sub(&pins[token].count, 1, RELEASE);
}

static void reset_pins(void)
{
    __builtin_memset(pins, 0, sizeof pins);
}

__attribute__((constructor)) static void register_fork_handler(void)
{
    static weft_fork_handler handler = {.reset_child = reset_pins};
    weft_os_register_fork_handler(&handler);
}

static bool are_slabs_pinned(void)
{
    for (unsigned shard = 0; shard < WEFT_SHARD_COUNT; shard++) {
        if (weft_fetch_add(&pins[shard].count, 0, ACQ_REL))
            return true;
    }
    return false;
}

static weft_fiber_slab *link_to_slab(weft_link *link)
{
    return WEFT_CONTAINER_OF(link, weft_fiber_slab, link);
}

/* The slab's memory must be zeroed. */
static void add_unused_slab(weft_fiber_pool *pool, weft_fiber_slab *slab)
{
    *weft_get_slab_slot(slab->fibers) = slab;
    slab->free_list = nullptr;
    for (size_t i = WEFT_FIBERS_PER_SLAB; i--;) {
        weft_fiber *fiber = &slab->fibers[i];
        weft_store(&fiber->state_word, slab->max_state_word, RELAXED);
        weft_reset_fiber(fiber, pool->config, false);
        fiber->slab_index = (unsigned char)i;
        fiber->execution.is_fiber = true;
        fiber->execution.callbacks = WEFT_DETAIL_NO_CALLBACKS;
        fiber->execution.next = slab->free_list;
        slab->free_list = &fiber->execution;
    }
    weft_spin_lock(&pool->lock);
    slab->free_count = WEFT_FIBERS_PER_SLAB;
    weft_list_push_back(&pool->unused_slabs, &slab->link);
    weft_spin_unlock(&pool->lock);
}

static bool create_slab(weft_fiber_pool *pool, void *memory)
{
    size_t slot_count = pool->has_virtual_threads ? WEFT_FIBERS_PER_SLAB : 0;
    weft_fiber_slab *slab = weft_os_alloc_zeroed(sizeof *slab + slot_count * sizeof(void *));
    if (!slab) {
        weft_os_unmap_pages(memory, WEFT_SLAB_SIZE);
        return false;
    }
    slab->fibers = (weft_fiber *)memory + 1;
    weft_checker_add_roots(memory, WEFT_SLAB_SIZE);
    slab->next = weft_load(&pool->slabs, RELAXED);
    while (!weft_cas(&pool->slabs, &slab->next, slab, RELEASE))
        continue;
    add_unused_slab(pool, slab);
    return true;
}

/* A pool that has already mapped WEFT_BULK_MAPPING_SIZE is likely to use as much again. */
static bool map_slabs(weft_fiber_pool *pool)
{
    bool is_large =
        weft_fetch_add(&pool->mapping_count, 1, RELAXED) >= WEFT_BULK_MAPPING_SIZE / WEFT_SLAB_SIZE;
    size_t size = WEFT_BULK_MAPPING_SIZE;
    char *memory = is_large ? weft_os_map_pages(size) : nullptr;
    if (!memory && !(memory = weft_os_map_pages(size = WEFT_SLAB_SIZE)))
        return false;
    bool has_added = false;
    for (size_t offset = 0; offset < size; offset += WEFT_SLAB_SIZE)
        has_added |= create_slab(pool, memory + offset);
    return has_added;
}

/* Unlinks a slab that has free fibers. Returns with the lock held, even on failure. */
static weft_fiber_slab *lock_and_take_slab(weft_fiber_pool *pool)
{
    for (bool can_grow = true;;) {
        weft_spin_lock(&pool->lock);
        weft_link *link = weft_list_pop(&pool->partial_slabs);
        if (link || (link = weft_list_pop(&pool->unused_slabs)))
            return link_to_slab(link);
        if (!can_grow)
            return nullptr;
        link = weft_list_pop(&pool->discarded_slabs);
        weft_spin_unlock(&pool->lock);
        if (link)
            add_unused_slab(pool, link_to_slab(link));
        else
            can_grow = map_slabs(pool);
    }
}

weft_fiber *weft_fiber_pool_get(weft_fiber_pool *pool, weft_fiber_cache *cache)
{
    if (cache && cache->free_list)
        return weft_fiber_cache_pop(cache);
    weft_fiber_slab *slab = lock_and_take_slab(pool);
    weft_execution_context *execution = slab ? slab->free_list : nullptr;
    if (execution && cache) {
        *cache = (weft_fiber_cache){execution->next, (unsigned)slab->free_count - 1};
        slab->free_list = nullptr;
        slab->free_count = 0;
    } else if (execution) {
        slab->free_list = execution->next;
        if (--slab->free_count)
            weft_list_push_front(&pool->partial_slabs, &slab->link);
    }
    weft_spin_unlock(&pool->lock);
    return weft_execution_to_fiber(execution);
}

/* True if that leaves its slab unused. */
static bool return_to_slab(weft_fiber_pool *pool, weft_fiber *fiber)
{
    weft_assert_locked(&pool->lock);
    weft_assert_state(fiber, WEFT_FIBER_FREE);
    weft_fiber_slab *slab = *weft_get_slab_slot(fiber - fiber->slab_index);
    fiber->execution.next = slab->free_list;
    slab->free_list = &fiber->execution;
    if (++slab->free_count == 1)
        weft_list_push_back(&pool->partial_slabs, &slab->link);
    if (slab->free_count < WEFT_FIBERS_PER_SLAB)
        return false;
    weft_list_remove(&pool->partial_slabs, &slab->link);
    weft_list_push_front(&pool->unused_slabs, &slab->link);
    return true;
}

/* One unused slab is kept. */
static bool has_surplus_slab(const weft_fiber_pool *pool)
{
    return weft_list_get_last(&pool->unused_slabs) != pool->unused_slabs.first;
}

bool weft_fiber_pool_put(weft_fiber_pool *pool, weft_fiber *fiber)
{
    weft_spin_lock(&pool->lock);
    bool has_surplus = return_to_slab(pool, fiber) && has_surplus_slab(pool);
    weft_spin_unlock(&pool->lock);
    return has_surplus;
}

void weft_fiber_cache_trim(weft_fiber_cache *cache, weft_fiber_pool *pool, unsigned max_count)
{
    weft_spin_lock(&pool->lock);
    while (cache->count > max_count)
        return_to_slab(pool, weft_fiber_cache_pop(cache));
    weft_spin_unlock(&pool->lock);
}

static void discard_slab(weft_fiber_slab *slab)
{
    for (size_t i = 0; i < WEFT_FIBERS_PER_SLAB; i++) {
        uintptr_t word = weft_load(&slab->fibers[i].state_word, RELAXED);
        WEFT_ASSERT(weft_word_to_state(word) == WEFT_FIBER_FREE);
        slab->max_state_word = WEFT_MAX(slab->max_state_word, word);
    }
    weft_os_discard_pages(weft_get_slab_slot(slab->fibers), WEFT_SLAB_SIZE);
}

bool weft_fiber_pool_scavenge(weft_fiber_pool *pool)
{
    for (unsigned i = 0; i < MAX_SLABS_PER_SCAVENGE; i++) {
        weft_spin_lock(&pool->lock);
        weft_link *link =
            has_surplus_slab(pool) ? weft_list_get_last(&pool->unused_slabs) : nullptr;
        if (link)
            weft_list_remove(&pool->unused_slabs, link);
        weft_spin_unlock(&pool->lock);
        if (!link)
            return false;
        bool is_pinned = are_slabs_pinned();
        if (!is_pinned)
            discard_slab(link_to_slab(link));
        weft_spin_lock(&pool->lock);
        weft_list_push_front(is_pinned ? &pool->unused_slabs : &pool->discarded_slabs, link);
        weft_spin_unlock(&pool->lock);
        if (is_pinned)
            break;
    }
    return true;
}

bool weft_is_slab_unused(weft_fiber_pool *pool, const weft_fiber_slab *slab)
{
    weft_spin_lock(&pool->lock);
    bool is_unused = slab->free_count == WEFT_FIBERS_PER_SLAB;
    weft_spin_unlock(&pool->lock);
    return is_unused;
}

void weft_fiber_pool_for_each(weft_fiber_pool *pool, void (*visit)(weft_fiber *fiber, void *arg),
                              void *arg)
{
    unsigned pin = weft_pin_fiber_slabs();
    for (weft_fiber_slab *slab = weft_load(&pool->slabs, ACQUIRE); slab; slab = slab->next) {
        for (size_t i = 0; i < WEFT_FIBERS_PER_SLAB; i++) {
            if (weft_get_state(&slab->fibers[i]) != WEFT_FIBER_FREE)
                visit(&slab->fibers[i], arg);
        }
    }
    weft_unpin_fiber_slabs(pin);
}

static void free_visited_cold_data(weft_fiber *fiber, void *)
{
    weft_free_cold_data(weft_get_cold_data(fiber));
}

void weft_fiber_pool_destroy(weft_fiber_pool *pool)
{
    weft_fiber_pool_for_each(pool, free_visited_cold_data, nullptr);
    for (weft_fiber_slab *slab = pool->slabs, *next; slab; slab = next) {
        next = slab->next;
        weft_checker_remove_roots(weft_get_slab_slot(slab->fibers), WEFT_SLAB_SIZE);
        weft_os_unmap_pages(weft_get_slab_slot(slab->fibers), WEFT_SLAB_SIZE);
        weft_os_free(slab);
    }
}

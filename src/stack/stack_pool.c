/* A sharded cache of free stacks in front of stack_mapping.c, so that a thread that creates and
 * frees coroutines or bare stacks takes no lock.
 *
 * A thread uses the shard that its id selects. Each slot is one atomic word: 0, or a packed stack.
 * The release that fills a slot pairs with the acquire that empties it. Any thread can drain any
 * shard, so no stack is lost when a thread exits or the process forks. */
#include "stack/stack_pool.h"

#include "base/assert.h"
#include "os/memory_checkers.h"
#include "os/os.h"
#include "stack/stack_mapping.h"

static constexpr size_t MAX_CACHED_STACK_SIZE = (size_t)256 << 10;
static constexpr size_t MIN_PAGE_SIZE = 4096;
static constexpr unsigned SLOTS_PER_SHARD = 8;

static struct {
    alignas(WEFT_CACHE_LINE) uintptr_t slots[SLOTS_PER_SHARD];
} cache_shards[WEFT_SHARD_COUNT];

/* A lossy hash table of the packed stacks that the program has allocated. A stack that is found
 * here is valid, so freeing it needs no check under the global lock. Each entry is atomic. */
static uintptr_t allocated_stack_table[4093];

/* The base is page-aligned, so its low bits can hold the size in pages. */
static uintptr_t pack_stack(weft_stack stack)
{
    WEFT_ASSERT((uintptr_t)stack.base % MIN_PAGE_SIZE == 0 && stack.size <= MAX_CACHED_STACK_SIZE);
    return (uintptr_t)stack.base + stack.size / MIN_PAGE_SIZE;
}

static weft_stack unpack_stack(uintptr_t packed)
{
    return (weft_stack){(void *)(packed - packed % MIN_PAGE_SIZE),
                        packed % MIN_PAGE_SIZE * MIN_PAGE_SIZE};
}

static uintptr_t *get_current_shard_slots(void)
{
    return cache_shards[weft_os_get_shard_index()].slots;
}

/* A double free from two threads can escape weft_stack_pool_put_user_stack, and is then detected
 * here. The running fiber is not the one at fault, so the message names none. */
WEFT_COLD WEFT_NORETURN static void abort_on_double_free(const void *base)
{
    weft_log_line line = {};
    weft_log_append(&line, "weft: weft_stack_free: stack ");
    weft_log_append_address(&line, base);
    weft_log_append(&line, " was freed twice");
    weft_log_end_line(&line);
    weft_os_write_log(&line);
    weft_os_abort();
}

static void free_to_mapping(weft_stack stack)
{
    if (!weft_stack_mapping_free(stack))
        abort_on_double_free(stack.base);
}

/* Returns true if any shard held a stack. */
static bool drain_shards(void)
{
    bool has_freed_stack = false;
    for (unsigned shard = 0; shard < WEFT_SHARD_COUNT; shard++) {
        for (unsigned i = 0; i < SLOTS_PER_SHARD; i++) {
            uintptr_t *slot = &cache_shards[shard].slots[i];
            uintptr_t packed = weft_load(slot, RELAXED) ? weft_exchange(slot, 0, ACQUIRE) : 0;
            if (packed) {
                free_to_mapping(unpack_stack(packed));
                has_freed_stack = true;
            }
        }
    }
    return has_freed_stack;
}

void *weft_stack_pool_get(size_t size)
{
    uintptr_t *slots = get_current_shard_slots();
    for (unsigned i = 0; i < SLOTS_PER_SHARD; i++) {
        uintptr_t packed = weft_load(&slots[i], RELAXED);
        if (unpack_stack(packed).size == size && weft_cas(&slots[i], &packed, 0, ACQUIRE))
            return unpack_stack(packed).base;
    }
    void *base = weft_stack_mapping_alloc(size);
    return base || !drain_shards() ? base : weft_stack_mapping_alloc(size);
}

/* Under a leak checker the cache is bypassed, so that weft_stack_mapping_free zeroes `stack`. */
void weft_stack_pool_put(weft_stack stack)
{
    uintptr_t *slots = get_current_shard_slots();
    if (stack.size <= MAX_CACHED_STACK_SIZE && !weft_checker_is_leak_check_active()) {
        weft_checker_reset_stack(stack);
        for (unsigned i = 0; i < SLOTS_PER_SHARD; i++) {
            uintptr_t packed = weft_load(&slots[i], RELAXED);
            if (!packed && weft_cas(&slots[i], &packed, pack_stack(stack), RELEASE))
                return;
        }
    }
    free_to_mapping(stack);
}

static uintptr_t *get_table_entry(weft_stack stack)
{
    /* The factor puts the entries of adjacent stacks on different cache lines. */
    size_t hash = (uintptr_t)stack.base / MIN_PAGE_SIZE * SLOTS_PER_SHARD;
    return &allocated_stack_table[hash % WEFT_ARRAY_LENGTH(allocated_stack_table)];
}

void weft_stack_pool_register_user_stack(weft_stack stack)
{
    if (stack.size <= MAX_CACHED_STACK_SIZE)
        weft_store(get_table_entry(stack), pack_stack(stack), RELAXED);
}

bool weft_stack_pool_put_user_stack(weft_stack stack)
{
    uintptr_t *entry = get_table_entry(stack);
    uintptr_t packed = weft_load(entry, RELAXED);
    if (unpack_stack(packed).base == stack.base && weft_cas(entry, &packed, 0, RELAXED)) {
        weft_stack_pool_put(unpack_stack(packed));
        return true;
    }
    const uintptr_t *slots = get_current_shard_slots();
    for (unsigned i = 0; i < SLOTS_PER_SHARD; i++) {
        if (unpack_stack(weft_load(&slots[i], RELAXED)).base == stack.base)
            return false;
    }
    return weft_stack_mapping_free(stack);
}

void weft_stack_pool_trim(void)
{
    drain_shards();
    weft_stack_mapping_trim();
}

/* Stacks are slots in chunks: mappings that hold up to 32 stacks of one size, each above its guard.
 *
 * The global lock protects all state here, and every static function runs under it. The workers'
 * stack caches and the pool's shards absorb most requests, so this code runs only when the number
 * of stacks grows or shrinks. */
#include "stack/stack_mapping.h"

#include "base/assert.h"
#include "base/list.h"
#include "os/memory_checkers.h"
#include "os/os.h"

static constexpr size_t TARGET_CHUNK_SIZE = (size_t)8 << 20;

/* A free trims the chunks once more than this many bytes of free stacks may be resident. */
static constexpr size_t MAX_DIRTY_BYTES = (size_t)16 << 20;

/* A program that has this many chunks is likely to use every slot of the next one. */
static constexpr size_t CHUNK_COUNT_BEFORE_PREFAULT = 8;

typedef struct {
    weft_link available_link; /* linked while `free_mask` is not 0 */
    weft_link dirty_link;     /* linked while `dirty_mask` is not 0 */
    char *memory;
    size_t stack_size, stride;
    unsigned slot_count;
    uint32_t free_mask;
    uint32_t dirty_mask;    /* the free slots that were used since the last trim */
    unsigned checker_ids[]; /* each slot's id with the memory checkers */
} stack_chunk;

static_assert(WEFT_STACKS_PER_MAPPING <= 32, "each slot needs a bit in free_mask");

static struct {
    weft_list available[31]; /* hashed by stack size */
    weft_list dirty;
    size_t dirty_bytes;
    stack_chunk **sorted; /* by descending address, the order in which mappings tend to arrive */
    size_t count, capacity;
} chunks;

/* An odd number of pages, so that the tops of the stacks use every set of the TLB. */
static size_t get_slot_stride(size_t stack_size)
{
    return (WEFT_GUARD_SIZE + stack_size) | WEFT_STACK_GRANULARITY;
}

static uint32_t get_all_slots_mask(const stack_chunk *chunk)
{
    return UINT32_MAX >> (32 - chunk->slot_count);
}

static weft_stack get_slot_stack(const stack_chunk *chunk, unsigned slot)
{
    return (weft_stack){chunk->memory + slot * chunk->stride + WEFT_GUARD_SIZE, chunk->stack_size};
}

static weft_list *get_available_list(size_t stack_size)
{
    return &chunks.available[stack_size % WEFT_ARRAY_LENGTH(chunks.available)];
}

/* The index in `chunks.sorted` of the first chunk that begins at or below `address`. */
static size_t find_chunk_index(const void *address)
{
    size_t low = 0;
    size_t high = chunks.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)chunks.sorted[middle]->memory > (uintptr_t)address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool reserve_sorted_entry(void)
{
    if (chunks.count < chunks.capacity)
        return true;
    size_t capacity = WEFT_MAX(2 * chunks.capacity, 64);
    stack_chunk **sorted = weft_os_alloc_zeroed(capacity * sizeof(stack_chunk *));
    if (!sorted)
        return false;
    for (size_t i = 0; i < chunks.count; i++)
        sorted[i] = chunks.sorted[i];
    weft_os_free(chunks.sorted);
    chunks.sorted = sorted;
    chunks.capacity = capacity;
    return true;
}

static stack_chunk *map_chunk(size_t stack_size)
{
    size_t stride = get_slot_stride(stack_size);
    unsigned slot_count =
        (unsigned)WEFT_MIN(TARGET_CHUNK_SIZE / stride + 1, WEFT_STACKS_PER_MAPPING);
    stack_chunk *chunk = weft_os_alloc_zeroed(sizeof *chunk + slot_count * sizeof(unsigned));
    if (!chunk || !reserve_sorted_entry()) {
        weft_os_free(chunk);
        return nullptr;
    }
    while (slot_count && !(chunk->memory = weft_os_map_stacks(stride, slot_count)))
        slot_count /= 2;
    if (!slot_count) {
        weft_os_free(chunk);
        return nullptr;
    }
    if (chunks.count >= CHUNK_COUNT_BEFORE_PREFAULT)
        weft_os_prefault_stacks(chunk->memory + WEFT_GUARD_SIZE + stack_size, stride, slot_count);
    chunk->stack_size = stack_size;
    chunk->stride = stride;
    chunk->slot_count = slot_count;
    chunk->free_mask = get_all_slots_mask(chunk);
    for (unsigned slot = 0; slot < slot_count; slot++)
        chunk->checker_ids[slot] = weft_checker_register_stack(get_slot_stack(chunk, slot));

    size_t index = find_chunk_index(chunk->memory);
    for (size_t i = chunks.count++; i > index; i--)
        chunks.sorted[i] = chunks.sorted[i - 1];
    chunks.sorted[index] = chunk;
    weft_list_push_front(get_available_list(stack_size), &chunk->available_link);
    return chunk;
}

static void unmap_chunk(stack_chunk *chunk)
{
    size_t index = find_chunk_index(chunk->memory);
    WEFT_ASSERT(index < chunks.count && chunks.sorted[index] == chunk);
    chunks.count--;
    for (size_t i = index; i < chunks.count; i++)
        chunks.sorted[i] = chunks.sorted[i + 1];
    weft_list_remove(get_available_list(chunk->stack_size), &chunk->available_link);
    for (unsigned slot = 0; slot < chunk->slot_count; slot++)
        weft_checker_unregister_stack(get_slot_stack(chunk, slot), chunk->checker_ids[slot]);
    weft_os_unmap_pages(chunk->memory, chunk->slot_count * chunk->stride);
    weft_os_free(chunk);
}

/* Makes one system call for each run of consecutive free slots. */
static void discard_dirty_slots(stack_chunk *chunk)
{
    WEFT_ASSERT(!(chunk->dirty_mask & ~chunk->free_mask));
    while (chunk->dirty_mask) {
        unsigned first = (unsigned)__builtin_ctz(chunk->dirty_mask);
        unsigned end = first;
        for (; end < chunk->slot_count && (chunk->free_mask >> end & 1); end++)
            chunk->dirty_mask &= ~(UINT32_C(1) << end);
        weft_os_discard_pages(get_slot_stack(chunk, first).base,
                              (end - first) * chunk->stride - WEFT_GUARD_SIZE);
    }
}

static void trim_dirty_chunks(void)
{
    for (weft_link *link; (link = weft_list_pop(&chunks.dirty));) {
        stack_chunk *chunk = WEFT_CONTAINER_OF(link, stack_chunk, dirty_link);
        if (chunk->free_mask == get_all_slots_mask(chunk))
            unmap_chunk(chunk);
        else
            discard_dirty_slots(chunk);
    }
    chunks.dirty_bytes = 0;
}

static stack_chunk *find_or_map_chunk(size_t stack_size)
{
    WEFT_LIST_FOR_EACH (link, get_available_list(stack_size)) {
        stack_chunk *chunk = WEFT_CONTAINER_OF(link, stack_chunk, available_link);
        if (chunk->stack_size == stack_size)
            return chunk;
    }
    stack_chunk *chunk = map_chunk(stack_size);
    if (!chunk && chunks.dirty.first) { /* free stacks of other sizes may use the address space */
        trim_dirty_chunks();
        chunk = map_chunk(stack_size);
    }
    return chunk;
}

/* Prefers a dirty slot, whose pages may be resident. */
static weft_stack allocate_slot(stack_chunk *chunk)
{
    WEFT_ASSERT(chunk->free_mask && !(chunk->dirty_mask & ~chunk->free_mask));
    unsigned slot =
        (unsigned)__builtin_ctz(chunk->dirty_mask ? chunk->dirty_mask : chunk->free_mask);
    uint32_t other_slots_mask = ~(UINT32_C(1) << slot);
    if (chunk->dirty_mask) {
        WEFT_ASSERT(chunks.dirty_bytes >= chunk->stack_size);
        chunks.dirty_bytes -= chunk->stack_size;
        if (!(chunk->dirty_mask &= other_slots_mask))
            weft_list_remove(&chunks.dirty, &chunk->dirty_link);
    }
    if (!(chunk->free_mask &= other_slots_mask))
        weft_list_remove(get_available_list(chunk->stack_size), &chunk->available_link);
    return get_slot_stack(chunk, slot);
}

/* Returns false unless `base` is the base of an allocated slot. */
static bool free_slot(const char *base)
{
    size_t index = find_chunk_index(base);
    if (index == chunks.count)
        return false;
    stack_chunk *chunk = chunks.sorted[index];
    size_t slot = (size_t)(base - chunk->memory) / chunk->stride;
    if (slot >= chunk->slot_count || get_slot_stack(chunk, (unsigned)slot).base != base ||
        (chunk->free_mask >> slot & 1))
        return false;
    weft_checker_reset_stack(get_slot_stack(chunk, (unsigned)slot));

    /* The chunk moves to the front, so that resident stacks are reused first. */
    weft_list *available = get_available_list(chunk->stack_size);
    if (chunk->free_mask)
        weft_list_remove(available, &chunk->available_link);
    weft_list_push_front(available, &chunk->available_link);
    if (!chunk->dirty_mask)
        weft_list_push_back(&chunks.dirty, &chunk->dirty_link);
    chunk->free_mask |= UINT32_C(1) << slot;
    chunk->dirty_mask |= UINT32_C(1) << slot;
    chunks.dirty_bytes += chunk->stack_size;
    return true;
}

void *weft_stack_mapping_alloc(size_t size)
{
    weft_os_acquire_global_lock();
    stack_chunk *chunk = find_or_map_chunk(size);
    void *base = chunk ? allocate_slot(chunk).base : nullptr;
    weft_os_release_global_lock();
    return base;
}

bool weft_stack_mapping_free(weft_stack stack)
{
    /* A stale pointer on a free stack would hide a leak from the leak checker. */
    if (weft_checker_is_leak_check_active())
        weft_os_discard_pages(stack.base, stack.size);
    weft_os_acquire_global_lock();
    bool was_allocated = free_slot(stack.base);
    if (chunks.dirty_bytes > MAX_DIRTY_BYTES)
        trim_dirty_chunks();
    weft_os_release_global_lock();
    return was_allocated;
}

void weft_stack_mapping_trim(void)
{
    weft_os_acquire_global_lock();
    trim_dirty_chunks();
    weft_os_release_global_lock();
}

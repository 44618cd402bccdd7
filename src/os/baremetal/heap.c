/* A first-fit allocator over contiguous blocks, each with a header. Interrupt handlers never call
 * it, so it masks nothing. */
#include "base/assert.h"
#include "os/os.h"

typedef struct {
    alignas(8) size_t size; /* including this header */
    bool is_allocated;
} block_header;

static_assert(sizeof(block_header) + 8 == WEFT_ARENA_BLOCK(1), "the public macros must match");

weft_arena weft_global_arena;

/* Returns the first free block of at least `size` bytes, or a null pointer. It coalesces the free
 * blocks that it passes, and lowers `blocks_end` if they are the last. */
static block_header *find_free_block(weft_arena *arena, size_t size)
{
    for (char *cursor = arena->start; cursor < arena->blocks_end;
         cursor += ((block_header *)cursor)->size) {
        block_header *block = (block_header *)cursor;
        if (block->is_allocated)
            continue;
        char *next;
        while ((next = cursor + block->size) < arena->blocks_end &&
               !((block_header *)next)->is_allocated)
            block->size += ((block_header *)next)->size;
        WEFT_ASSERT(next <= arena->blocks_end);
        if (next == arena->blocks_end)
            arena->blocks_end = cursor;
        else if (block->size >= size)
            return block;
    }
    return nullptr;
}

static inline void coalesce_free_blocks(weft_arena *arena)
{
    find_free_block(arena, SIZE_MAX);
}

int weft_arena_use(void *memory, size_t size)
{
    weft_arena *arena = &weft_global_arena;
    char *start = (char *)weft_round_up((uintptr_t)memory, 8);
    char *end = (char *)(((uintptr_t)memory + size) & ~(uintptr_t)7);
    if (!memory || end < start)
        return -EINVAL;
    if (start == arena->start && end == arena->end)
        return 0;
    coalesce_free_blocks(arena);
    if (arena->blocks_end != arena->start || arena->permanent_start != arena->end)
        return -EBUSY;
    *arena = (weft_arena){start, start, end, end};
    return 0;
}

void weft_arena_forget(void)
{
    weft_global_arena = (weft_arena){0};
}

void *weft_os_alloc_aligned(size_t size)
{
    weft_arena *arena = &weft_global_arena;
    size = WEFT_ARENA_BLOCK(size);
    block_header *block = find_free_block(arena, size);
    if (!block) {
        if (size > (size_t)(arena->permanent_start - arena->blocks_end))
            return nullptr;
        block = (block_header *)arena->blocks_end;
        arena->blocks_end += size;
    } else if (block->size > size) {
        *(block_header *)((char *)block + size) = (block_header){block->size - size, false};
    }
    *block = (block_header){size, true};
    return block + 1;
}

void *weft_os_alloc_zeroed(size_t size)
{
    void *memory = weft_os_alloc_aligned(size);
    return memory ? __builtin_memset(memory, 0, size) : nullptr;
}

void weft_os_free(void *memory)
{
    if (!memory)
        return;
    block_header *block = (block_header *)memory - 1;
    WEFT_ASSERT(block->is_allocated);
    block->is_allocated = false;
}

void *weft_arena_alloc_permanent(size_t size)
{
    weft_arena *arena = &weft_global_arena;
    coalesce_free_blocks(arena);
    if (size > (size_t)(arena->permanent_start - arena->blocks_end))
        return nullptr;
    return __builtin_memset(arena->permanent_start -= size, 0, size);
}

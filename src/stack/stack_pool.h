/* The allocator of fixed-size stacks, which any thread may use. stack_pool.c implements it with
 * guarded mappings on a hosted system, and arena.c with the arena on firmware.
 *
 * This module only manages memory. It is below src/context, and calls nothing there. */
#ifndef WEFT_STACK_STACK_POOL_H
#define WEFT_STACK_STACK_POOL_H

#include "arch/arch.h"

#include <weft/context.h>

/* The size of the stack that a request for `size` gets, or 0 if `size` is out of range. */
size_t weft_stack_round_size(size_t size);

/* Whether `limit` is a valid `stack_limit` for a segmented stack. 0 selects the default. */
static inline bool weft_is_valid_stack_limit(uint64_t limit)
{
    return !limit || (limit >= WEFT_STACK_MIN && limit <= WEFT_STACK_LIMIT_MAX);
}

/* Returns the base of a stack, or nullptr if there is no memory. `size` must come from
 * weft_stack_round_size. */
[[nodiscard]] void *weft_stack_pool_get(size_t size);

/* The pages of `stack` may stay resident until the next weft_stack_pool_trim. */
void weft_stack_pool_put(weft_stack stack);

/* Returns the memory of every free stack to the system. */
void weft_stack_pool_trim(void);

/* weft_stack_alloc and weft_stack_free for the library's own stacks, whose frees need no check. */
[[nodiscard]] int weft_stack_get(weft_stack *out, size_t size);

static inline void weft_stack_put(weft_stack stack)
{
    if (stack.base)
        weft_stack_pool_put(stack);
}

static inline char *weft_stack_get_aligned_top(weft_stack stack)
{
    char *end = (char *)stack.base + stack.size;
    return end - (uintptr_t)end % WEFT_STACK_ALIGNMENT;
}

#if WEFT_FIRMWARE

/* Writes the canary, and fills the rest of `stack` with the pattern that weft_stack_used reads. */
void weft_stack_paint(weft_stack stack);

#define weft_stack_pool_register_user_stack(stack) ((void)0)
#define weft_stack_pool_put_user_stack(stack) (weft_stack_pool_put(stack), true)
#define weft_stack_get_staggered_top weft_stack_get_aligned_top

#else

/* Records that `stack` has been handed to the program. */
void weft_stack_pool_register_user_stack(weft_stack stack);

/* weft_stack_pool_put for a `stack` that the program passes. Returns false if it detects that
 * `stack` is already free, or is not from the pool. */
[[nodiscard]] bool weft_stack_pool_put_user_stack(weft_stack stack);

/* Where frames begin on a pooled stack; its owner may use the two words at this address. The offset
 * varies, because tops at the same offset in their pages would compete for the same cache sets. */
static inline char *weft_stack_get_staggered_top(weft_stack stack)
{
    size_t cache_line_count = ((uintptr_t)stack.base >> 16) % 16;
    return (char *)stack.base + stack.size - cache_line_count * WEFT_CACHE_LINE - 16;
}

#endif

#endif

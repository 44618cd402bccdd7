/* The stack pool on firmware, which allocates from the arena. There are no guard pages, so the
 * lowest word of each stack is a canary that holds its own address. */
#include "os/os.h"
#include "stack/stack_pool.h"

enum { FILL_PATTERN = 0xa5 };

void weft_stack_paint(weft_stack stack)
{
    __builtin_memset(stack.base, FILL_PATTERN, stack.size);
    *(void **)stack.base = stack.base;
}

void *weft_stack_pool_get(size_t size)
{
    void *base = weft_os_alloc_aligned(size);
    if (base)
        weft_stack_paint((weft_stack){base, size});
    return base;
}

void weft_stack_pool_put(weft_stack stack)
{
    weft_os_free(stack.base);
}

size_t weft_stack_used(weft_stack stack)
{
    if (!stack.base || *(void **)stack.base != stack.base)
        return stack.size;
    size_t unused_size = sizeof(void *);
    while (unused_size < stack.size && ((unsigned char *)stack.base)[unused_size] == FILL_PATTERN)
        unused_size++;
    return stack.size - unused_size;
}

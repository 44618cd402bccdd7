/* Validates and rounds a requested stack size, for either implementation of the pool. */
#include "os/os.h"
#include "stack/stack_pool.h"

size_t weft_stack_round_size(size_t size)
{
    if (!size)
        size = WEFT_STACK_DEFAULT;
    if (size < WEFT_STACK_MIN || size > WEFT_STACK_MAX)
        return 0;
    return weft_round_up(size, WEFT_STACK_GRANULARITY);
}

int weft_stack_get(weft_stack *out, size_t size)
{
    size = weft_stack_round_size(size);
    if (!out || !size)
        return -EINVAL;
    void *base = weft_stack_pool_get(size);
    if (!base)
        return -ENOMEM;
    *out = (weft_stack){base, size};
    return 0;
}

#include "context/coroutine.h"
#include "os/os.h"

static_assert(WEFT_ARENA_STACK(8) + WEFT_ARENA_BLOCK(sizeof(weft_coro)) <= WEFT_ARENA_CORO(8),
              "WEFT_ARENA_CORO must cover a stack and a weft_coro");

int weft_coro_set_callbacks(weft_coro *, weft_callbacks)
{
    return -ENOTSUP;
}

size_t weft_coro_stack_used(const weft_coro *coro)
{
    return weft_stack_used(coro->stack);
}

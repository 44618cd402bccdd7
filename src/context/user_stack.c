/* The public calls for stacks that a program manages itself. */
#include "context/fatal.h"
#include "stack/stack_pool.h"

int weft_stack_alloc(weft_stack *out, size_t size)
{
    int error = weft_stack_get(out, size);
    if (!error)
        weft_stack_pool_register_user_stack(*out);
    return error;
}

void weft_stack_free(weft_stack stack)
{
    if (stack.base && !weft_stack_pool_put_user_stack(stack))
        weft_fatal_object("weft_stack_free", "stack", stack.base,
                          "is already free, or is not from weft_stack_alloc");
}

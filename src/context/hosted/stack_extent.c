#include "context/hosted/stack_extent.h"

#include "context/coroutine.h"
#include "context/hosted/bare_context.h"

/* The stack of `execution`, or the segment of it that contains `sp` if there is one. */
static weft_stack find_own_stack(const weft_execution_context *execution,
                                 [[maybe_unused]] const void *sp)
{
#ifdef WEFT_GROWABLE
    if (weft_has_segmented_stack(execution)) {
        weft_segment *segment = weft_get_first_segment(execution->stack);
        while (segment->child && !weft_segment_contains(segment, sp))
            segment = segment->child;
        char *base = weft_segment_get_base(segment);
        return (weft_stack){base, (size_t)((char *)(segment + 1) - base)};
    }
#endif
    return execution->stack;
}

bool weft_is_suspended_on_own_stack(const weft_execution_context *execution)
{
    return weft_is_innermost_on_stack(&execution->context,
                                      find_own_stack(execution, execution->context.sp));
}

static void visit_unused_range(const weft_context *context, weft_stack stack, weft_roots_fn visit,
                               void *arg)
{
    char *live_start = (char *)context->sp - WEFT_ARCH_RED_ZONE;
    if (weft_is_innermost_on_stack(context, stack) && live_start > (char *)stack.base)
        visit(stack.base, live_start, arg);
}

void weft_visit_unused_stack_ranges(const weft_execution_context *execution,
                                    bool includes_own_stack, weft_roots_fn visit, void *arg)
{
    const weft_context *context = &execution->context;
    for (const weft_coro *coro = execution->coro; coro; coro = coro->outer) {
        visit_unused_range(context, coro->stack, visit, arg);
        context = &coro->head.resumer;
    }
    if (includes_own_stack)
        visit_unused_range(context, find_own_stack(execution, context->sp), visit, arg);
}

/* Enumerates the memory ranges that may hold a context's live values, for a conservative garbage
 * collector and for the scan that precedes a migration. */
#include "context/roots.h"

#include "context/context.h"
#include "context/coroutine.h"

void weft_context_roots(const weft_context *context, weft_stack stack, weft_roots_fn visit,
                        void *arg)
{
    weft_visit_context_roots(context, stack, visit, arg);
}

#ifdef WEFT_GROWABLE
static void visit_segmented_stack_roots(const weft_context *context, weft_stack stack,
                                        weft_roots_fn visit, void *arg)
{
    for (weft_segment *segment = weft_get_first_segment(stack); segment; segment = segment->child) {
        char *top = (char *)segment;
        char *base = weft_segment_get_base(segment);
        if (weft_segment_contains(segment, context->sp)) {
            weft_context_roots(context, (weft_stack){base, (size_t)(top - base)}, visit, arg);
            return;
        }
        if (segment->child) { /* __morestack's frame, below the call, holds saved registers too */
            char *live_start =
                top - segment->split_offset - WEFT_ARCH_RETURN_ADDRESS_SIZE - WEFT_SEGMENT_RED_ZONE;
            visit(WEFT_MAX(live_start, base), top, arg);
        }
    }
}
#endif

/* `context` was saved on the stack of `execution` itself, not on a coroutine's. */
static void visit_own_stack_roots(const weft_execution_context *execution,
                                  const weft_context *context, weft_roots_fn visit, void *arg)
{
#ifdef WEFT_GROWABLE
    if (weft_has_segmented_stack(execution)) {
        visit_segmented_stack_roots(context, execution->stack, visit, arg);
        return;
    }
#endif
    weft_context_roots(context, execution->stack, visit, arg);
}

void weft_visit_suspended_stack_roots(const weft_execution_context *execution, weft_roots_fn visit,
                                      void *arg)
{
    visit_own_stack_roots(execution, &execution->context, visit, arg);
}

void weft_visit_execution_roots(weft_execution_context *execution, weft_roots_fn visit, void *arg)
{
    weft_context caller_context = {};
    const weft_context *context = &execution->context;
    if (execution == weft_arch_get_thread_state()->running) {
        /* A switch to the same context spills every register, and fills in the context. */
        weft_arch_switch(&caller_context, &caller_context, 0);
        weft_sanitizer_capture_context(&caller_context);
        context = &caller_context;
    }
    for (weft_coro *coro = execution->coro; coro; coro = coro->outer) {
        weft_context_roots(context, coro->stack, visit, arg);
        context = &coro->head.resumer;
    }
    visit_own_stack_roots(execution, context, visit, arg);
}

void weft_coro_roots(weft_coro *coro, weft_roots_fn visit, void *arg)
{
    if (coro->is_running)
        weft_fatal_object("weft_coro_roots", "coroutine", coro, "is running");
    visit(&coro->head.value, &coro->head.value + 1, arg);
    if (coro->head.done)
        return;
    visit(&coro->arg, &coro->arg + 1, arg);
    weft_context_roots(&coro->head.context, coro->stack, visit, arg);
}

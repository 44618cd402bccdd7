#include "sched/single_thread/fiber_arena.h"

static_assert(WEFT_ARENA_STACK(8) + sizeof(weft_fiber) +
                      WEFT_ARENA_BLOCK(sizeof(weft_fiber_cold_data)) ==
                  WEFT_ARENA_FIBER(8),
              "the public macros must match");

weft_sched weft_global_scheduler;

weft_fiber *weft_alloc_fiber(void)
{
    weft_execution_context **free_fibers = &weft_get_only_worker()->free_fibers;
    weft_fiber *fiber = weft_execution_to_fiber(*free_fibers);
    if (fiber)
        *free_fibers = fiber->execution.next;
    else if (!(fiber = weft_arena_alloc_permanent(sizeof *fiber)))
        return nullptr;
    fiber->execution.is_fiber = fiber->execution.can_yield_inline = true;
    return fiber;
}

/* The ticket is kept, or a stale waker could match a later wait. */
void weft_free_fiber(weft_fiber *fiber)
{
    weft_assert_state(fiber, WEFT_FIBER_FREE);
    uintptr_t state_word = fiber->state_word;
    weft_free_cold_data(weft_get_cold_data(fiber));
    __builtin_memset(fiber, 0, sizeof *fiber);
    weft_store(&fiber->state_word, state_word, RELAXED);
    fiber->execution.next = weft_get_only_worker()->free_fibers;
    weft_get_only_worker()->free_fibers = &fiber->execution;
}

void weft_release_fiber(weft_fiber *fiber, unsigned reference_flags)
{
    fiber->reference_flags &= (unsigned char)~reference_flags;
    if (!fiber->reference_flags && !fiber->exit_waiters.first) {
        weft_set_state(fiber, WEFT_FIBER_FINISHED, WEFT_FIBER_FREE);
        weft_free_fiber(fiber);
    }
}

void weft_for_each_fiber(weft_sched *, void (*visit)(weft_fiber *fiber, void *arg), void *arg)
{
    for (weft_fiber *fiber = (weft_fiber *)weft_global_arena.end;
         (char *)fiber > weft_global_arena.permanent_start;) {
        if (weft_get_state(--fiber) != WEFT_FIBER_FREE)
            visit(fiber, arg);
    }
}

void weft_start_fiber(weft_fiber *fiber)
{
    weft_stack *stack = &fiber->execution.stack;
    if (weft_has_user_stack(fiber)) {
        size_t padding = -(uintptr_t)stack->base % sizeof(void *);
        *stack = (weft_stack){(char *)stack->base + padding, stack->size - padding};
        weft_stack_paint(*stack);
    }
    weft_context_make_at(&fiber->execution.context, *stack, weft_stack_get_aligned_top(*stack),
                         weft_fiber_main, fiber);
    weft_set_state(fiber, WEFT_FIBER_UNSTARTED, WEFT_FIBER_ACTIVE);
}

size_t weft_fiber_stack_used(const weft_fiber *fiber)
{
    return weft_is_started_state(weft_get_state(fiber)) ? weft_stack_used(fiber->execution.stack)
                                                        : 0;
}

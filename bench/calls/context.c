/* Stacks, contexts, coroutines and errors. */
#include "calls.h"

PROBE(stack, "stack_alloc stack_free", ANY_CALLER)
{
    EACH_ROUND {
        weft_stack stack;
        REQUIRE(weft_stack_alloc(&stack, 0) == 0);
        weft_stack_free(stack);
    }
}

typedef struct {
    weft_context caller, callee;
} context_pair;

static void switch_back_and_exit(void *arg)
{
    context_pair *pair = arg;
    weft_context_switch(&pair->callee, &pair->caller);
    weft_context_exit(&pair->caller);
}

static void count_range(void *begin, void *end, void *count)
{
    *(long *)count += end > begin;
}

PROBE(context, "context_make context_switch context_roots context_exit", ANY_CALLER)
{
    weft_stack stack;
    long range_count = 0;
    REQUIRE(weft_stack_alloc(&stack, 0) == 0);
    EACH_ROUND {
        context_pair pair;
        weft_context_make(&pair.callee, stack, switch_back_and_exit, &pair);
        weft_context_switch(&pair.caller, &pair.callee);
        weft_context_roots(&pair.callee, stack, count_range, &range_count);
        weft_context_switch(&pair.caller, &pair.callee);
    }
    REQUIRE(range_count >= round_count);
    weft_stack_free(stack);
}

static void switch_back_forever(void *arg)
{
    for (context_pair *pair = arg;;)
        weft_context_switch_bare(&pair->callee, &pair->caller);
}

PROBE(bare_switch, "context_switch_bare", ANY_CALLER)
{
    context_pair pair;
    weft_stack stack;
    REQUIRE(weft_stack_alloc(&stack, 0) == 0);
    weft_context_make(&pair.callee, stack, switch_back_forever, &pair);
    EACH_ROUND
        weft_context_switch_bare(&pair.caller, &pair.callee);
    weft_stack_free(stack);
}

static void *yield_until_cancelled(void *unused)
{
    while (!weft_cancelled())
        weft_coro_yield(nullptr);
    return unused;
}

PROBE(coro_lifecycle, "coro_new coro_set_callbacks coro_roots coro_cancel coro_free", ANY_CALLER)
{
    long range_count = 0;
    EACH_ROUND {
        weft_coro *coro;
        REQUIRE(weft_coro_new(&coro, 0, yield_until_cancelled, nullptr) == 0);
        REQUIRE(weft_coro_set_callbacks(coro, (weft_callbacks){0}) == 0);
        weft_coro_roots(coro, count_range, &range_count);
        weft_coro_cancel(coro);
        weft_coro_free(coro);
    }
    REQUIRE(range_count >= round_count);
}

static void *yield_forever(void *value)
{
    for (;;)
        value = weft_coro_yield(value);
    return nullptr;
}

PROBE(coro_round_trip, "coro_resume coro_yield", ANY_CALLER)
{
    weft_coro *coro;
    REQUIRE(weft_coro_new(&coro, 0, yield_forever, nullptr) == 0);
    EACH_ROUND
        REQUIRE(weft_coro_resume(coro, nullptr));
    weft_coro_free(coro);
}

static void *throw_error(void *)
{
    weft_throw(-EIO);
}

PROBE(throw, "try throw", ANY_CALLER)
{
    EACH_ROUND
        REQUIRE(weft_try(throw_error, nullptr, nullptr) == -EIO);
}

static void count_call(void *count)
{
    ++*(long *)count;
}

PROBE(cleanup, "cleanup_push cleanup_pop", ANY_CALLER)
{
    long call_count = 0;
    EACH_ROUND {
        weft_cleanup cleanup;
        weft_cleanup_push(&cleanup, count_call, &call_count);
        weft_cleanup_pop(&cleanup, true);
    }
    REQUIRE(call_count == round_count);
}

PROBE(roots, "fiber_roots", FIBER_CALLER_ONLY)
{
    long range_count = 0;
    EACH_ROUND
        weft_fiber_roots(weft_self(), count_range, &range_count);
    REQUIRE(range_count >= round_count);
}

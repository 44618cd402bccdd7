#include "scenario.h"

static weft_coro *new_coro(weft_fn fn, void *arg)
{
    weft_coro *coro;
    REQUIRE(weft_coro_new(&coro, STACK_SIZE, fn, arg) == 0);
    return coro;
}

static void *generate_sums(void *first)
{
    for (intptr_t next = (intptr_t)first; !weft_cancelled();)
        next += (intptr_t)weft_coro_yield((void *)next);
    board_printf(" cleaning up");
    return nullptr;
}

static void *generate_squares(void *source)
{
    for (intptr_t step = 1; step < 6; step++) {
        void *value = (void *)step;
        REQUIRE(weft_coro_resume(source, &value));
        weft_coro_yield((void *)((intptr_t)value * (intptr_t)value));
    }
    return (void *)-1;
}

static void *test_nested_coroutines(void *unused)
{
    weft_coro *inner = new_coro(generate_sums, (void *)3);
    weft_coro *outer = new_coro(generate_squares, inner);
    for (bool has_yielded = true; has_yielded;) {
        void *value = nullptr;
        has_yielded = weft_coro_resume(outer, &value);
        board_printf(" %d", (int)(intptr_t)value);
    }
    weft_coro_cancel(inner);
    weft_coro_free(inner);
    weft_coro_free(outer);
    return unused;
}

static void *yield_received_items(void *chan)
{
    for (int item; weft_chan_recv(chan, &item) == 0;)
        weft_coro_yield((void *)(intptr_t)item);
    return nullptr;
}

static void *send_three_items(void *chan)
{
    for (int i = 1; i <= 3; i++) {
        board_printf(" send");
        REQUIRE(weft_chan_send(chan, &i) == 0);
    }
    weft_chan_close(chan);
    return nullptr;
}

static void *test_coroutine_blocks_fiber(void *unused)
{
    weft_chan *chan = new_chan(0);
    weft_fiber *sender = spawn_fiber(send_three_items, chan);
    weft_coro *coro = new_coro(yield_received_items, chan);
    for (void *value = nullptr; weft_coro_resume(coro, &value);)
        board_printf(" %d", (int)(intptr_t)value);
    REQUIRE(weft_join(sender, nullptr) == 0);
    weft_coro_free(coro);
    weft_chan_free(chan);
    return unused;
}

void run_coroutine_scenarios(void)
{
    board_printf("coroutines without a scheduler:");
    test_nested_coroutines(nullptr);
    board_printf("\n");
    run_scenario("coroutines in a fiber", test_nested_coroutines);
    run_scenario("a coroutine blocks its fiber", test_coroutine_blocks_fiber);
}

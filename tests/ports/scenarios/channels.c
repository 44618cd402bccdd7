#include "scenario.h"

static weft_chan *chans[2];

static void *produce_items(void *index)
{
    intptr_t self = (intptr_t)index;
    for (int i = 0; i < 5; i++) {
        int item = 10 * (int)(self + 1) + i;
        REQUIRE(weft_chan_send(chans[self], &item) == 0);
        board_printf(" >%d", item);
    }
    weft_chan_close(chans[self]);
    return nullptr;
}

static void *test_send_and_receive(void *unused)
{
    for (intptr_t i = 0; i < 2; i++) {
        chans[i] = new_chan(2 * (size_t)i);
        int item = 0;
        board_printf(" %s", get_status_name(weft_chan_try_recv(chans[i], &item)));
        weft_fiber *producer = spawn_fiber(produce_items, (void *)i);
        while (weft_chan_recv(chans[i], &item) == 0)
            board_printf(" <%d", item);
        REQUIRE(weft_join(producer, nullptr) == 0);
        board_printf(" %s", get_status_name(weft_chan_try_send(chans[i], &item)));
        weft_chan_free(chans[i]);
    }
    return unused;
}

static void *test_select_order(void *unused)
{
    int item = 0;
    chans[0] = new_chan(0);
    chans[1] = new_chan(3);
    weft_fiber *producers[] = {spawn_fiber(produce_items, (void *)0),
                               spawn_fiber(produce_items, (void *)1)};
    weft_case cases[] = {weft_case_recv(chans[0], &item), weft_case_recv(chans[1], &item),
                         weft_case_done(producers[1])};
    for (int open_case_count = 3; open_case_count > 0;) {
        int index = weft_select(cases, 3);
        REQUIRE(index >= 0);
        board_printf(" %d:%s:%d", index, get_status_name(cases[index].status), item);
        if (index == 2 || cases[index].status) {
            cases[index] = weft_case_recv(nullptr, nullptr);
            open_case_count--;
        }
    }
    for (size_t i = 0; i < 2; i++) {
        REQUIRE(weft_join(producers[i], nullptr) == 0);
        weft_chan_free(chans[i]);
    }
    return unused;
}

static weft_chan *job_chan;
static uint32_t order_hash;

static void *consume_jobs(void *consumer_id)
{
    for (int item; weft_chan_recv(job_chan, &item) == 0;) {
        order_hash = order_hash * 31 + (uint32_t)(uintptr_t)consumer_id + (uint32_t)item;
        if ((item & 15) == 3)
            weft_yield();
    }
    return nullptr;
}

/* Exhausts the cooperative budget, so the order depends on when each target runs maintenance. */
static void *test_consumer_pool_order(void *unused)
{
    job_chan = new_chan(100);
    weft_fiber *consumers[] = {spawn_fiber(consume_jobs, (void *)1),
                               spawn_fiber(consume_jobs, (void *)2),
                               spawn_fiber(consume_jobs, (void *)3)};
    for (int i = 0; i < 3000; i++)
        REQUIRE(weft_chan_send(job_chan, &i) == 0);
    weft_chan_close(job_chan);
    for (size_t i = 0; i < 3; i++)
        REQUIRE(weft_join(consumers[i], nullptr) == 0);
    weft_chan_free(job_chan);
    board_printf(" %x", (unsigned)order_hash);
    return unused;
}

void run_channel_scenarios(void)
{
    run_scenario("channels", test_send_and_receive);
    run_scenario("select", test_select_order);
    run_scenario("consumer pool", test_consumer_pool_order);
}

/* Selects in which several cases have the same target. */
#include "harness.h"

constexpr int ROUND_COUNT = 3000;
constexpr size_t CASE_COUNT = 6;

static weft_chan *chan, *idle_chan;
static weft_case cases[CASE_COUNT];

static weft_chan *create_chan(void)
{
    weft_chan *created;
    CHECK_OK(weft_chan_new(&created, sizeof(long), 0));
    return created;
}

static void *run_select(void *)
{
    return as_pointer(weft_select(cases, CASE_COUNT));
}

static weft_fiber *spawn_and_wait_until_parked(weft_fn fn)
{
    weft_fiber *fiber = spawn(fn, nullptr);
    wait_until_parked(weft_sched_self(), fiber);
    return fiber;
}

/* `run_round` sets cases 0, 1 and 5, and returns the index that a parked select chose. They are
 * spaced unevenly, so that a random rotation of the cases would be biased. */
static void check_choice_is_uniform(long (*run_round)(int round))
{
    long chosen_counts[CASE_COUNT] = {};
    idle_chan = create_chan();
    cases[2] = cases[4] = weft_case_recv(idle_chan, nullptr);
    cases[3] = weft_case_recv(nullptr, nullptr);
    for (int round = 0; round < ROUND_COUNT; round++)
        chosen_counts[run_round(round)]++;
    CHECK_EQ(chosen_counts[0] + chosen_counts[1] + chosen_counts[5], ROUND_COUNT);
    CHECK(labs(chosen_counts[0] - ROUND_COUNT / 3) < 160);
    CHECK(labs(chosen_counts[1] - ROUND_COUNT / 3) < 160);
    weft_chan_free(idle_chan);
}

static void *send_negative_item(void *)
{
    return as_pointer(weft_chan_send(chan, &(long){-1}));
}

/* In odd rounds an earlier sender is queued, and must still be served first. */
static long receive_from_duplicate_sends(int round)
{
    static const long items[CASE_COUNT] = {0, 1, 2, 3, 4, 5};
    chan = create_chan();
    cases[0] = weft_case_send(chan, &items[0]);
    cases[1] = weft_case_send(chan, &items[1]);
    cases[5] = weft_case_send(chan, &items[5]);
    weft_fiber *sender = round % 2 ? spawn_and_wait_until_parked(send_negative_item) : nullptr;
    weft_fiber *selector = spawn_and_wait_until_parked(run_select);
    long item;
    if (sender) {
        CHECK(weft_chan_recv(chan, &item) == 0 && item == -1);
        CHECK_OK(join(sender));
    }
    CHECK_OK(weft_chan_recv(chan, &item));
    CHECK_EQ(join(selector), item);
    weft_chan_free(chan);
    return item;
}

FIBER_TEST(parked_select_chooses_uniformly_among_duplicate_sends)
{
    check_choice_is_uniform(receive_from_duplicate_sends);
}

static long close_under_sends_and_receive(int)
{
    static const long item = 0;
    chan = create_chan();
    cases[0] = cases[1] = weft_case_send(chan, &item);
    cases[5] = weft_case_recv(chan, nullptr);
    weft_fiber *selector = spawn_and_wait_until_parked(run_select);
    weft_chan_free(chan);
    long index = join(selector);
    CHECK_EQ(cases[index].status, -EPIPE);
    return index;
}

FIBER_TEST(close_chooses_uniformly_among_sends_and_receives)
{
    check_choice_is_uniform(close_under_sends_and_receive);
}

static long exit_under_duplicate_waits(int)
{
    weft_fiber *target = spawn(sleep_forever, nullptr);
    cases[0] = cases[1] = cases[5] = weft_case_done(target);
    weft_fiber *selector = spawn_and_wait_until_parked(run_select);
    weft_cancel(target);
    join(target);
    return join(selector);
}

FIBER_TEST(exit_chooses_uniformly_among_duplicate_waits)
{
    check_choice_is_uniform(exit_under_duplicate_waits);
}

static size_t paired_case_count;

static void *select_paired_cases(void *paired_cases)
{
    return as_pointer(weft_select(paired_cases, paired_case_count));
}

/* Every case of the second select is a duplicate or has one, and has only a stale peer. A pass over
 * the cases for each of them would be 10^11 steps or more, so the test would not finish. */
FIBER_TEST(million_duplicate_cases_with_stale_peers)
{
    paired_case_count = (size_t)scale_count(1000000) / 2 * 2;
    size_t chan_count = paired_case_count / 2;
    weft_chan **chans = calloc(chan_count, sizeof(weft_chan *));
    weft_case *parked_cases = calloc(paired_case_count, sizeof *parked_cases);
    weft_case *polled_cases = calloc(paired_case_count, sizeof *polled_cases);
    CHECK(chans && parked_cases && polled_cases);
    for (size_t i = 0; i < chan_count; i++) {
        CHECK_OK(weft_chan_new(&chans[i], 0, 0));
        parked_cases[2 * i] = polled_cases[2 * i] = weft_case_send(chans[i], nullptr);
        parked_cases[2 * i + 1] = polled_cases[2 * i + 1] = weft_case_recv(chans[i], nullptr);
    }
    weft_fiber *selector = spawn(select_paired_cases, parked_cases);
    wait_until_parked(weft_sched_self(), selector);
    weft_cancel(selector);
    CHECK_EQ(weft_try_select(polled_cases, paired_case_count), -EAGAIN);
    for (size_t i = 0; i < chan_count; i++)
        weft_chan_free(chans[i]);
    CHECK_EQ(join(selector), -ECANCELED);
    free(polled_cases);
    free(parked_cases);
    free((void *)chans);
}

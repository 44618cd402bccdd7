/* Channels and select. */
#include "harness.h"

static weft_chan *chan;

static weft_chan *create_chan(size_t capacity)
{
    weft_chan *created;
    CHECK_OK(weft_chan_new(&created, sizeof(long), capacity));
    return created;
}

static void *send_argument(void *item)
{
    return as_pointer(weft_chan_send(chan, (void *)&item));
}

/* Returns the item or the error. */
static void *receive_item(void *unused)
{
    (void)unused;
    long item;
    int error = weft_chan_recv(chan, &item);
    return as_pointer(error ? error : item);
}

TEST(buffer_is_fifo_and_drains_after_close)
{
    long item = 0;
    chan = create_chan(3);
    CHECK_EQ(weft_chan_try_recv(chan, &item), -EAGAIN);
    for (item = 1; item <= 3; item++)
        CHECK_OK(weft_chan_try_send(chan, &item));
    CHECK_EQ(weft_chan_try_send(chan, &item), -EAGAIN);
    CHECK_OK(weft_chan_recv(chan, nullptr));
    CHECK_OK(send_argument(as_pointer(4)));
    weft_chan_close(chan);
    weft_chan_close(chan);
    CHECK_EQ(send_argument(as_pointer(5)), -EPIPE);
    for (long expected = 2; expected <= 4; expected++)
        CHECK_EQ(receive_item(nullptr), expected);
    CHECK_EQ(receive_item(nullptr), -EPIPE);
    CHECK_EQ(weft_chan_try_recv(chan, &item), -EPIPE);
    weft_chan_free(chan);
}

TEST(new_rejects_invalid_sizes)
{
    CHECK_EQ(weft_chan_new(&chan, 8, SIZE_MAX / 4), -EINVAL);
    CHECK_EQ(weft_chan_new(&chan, 1, SIZE_MAX - 8), -EINVAL);
    CHECK_EQ(weft_chan_new(&chan, SIZE_MAX, 0), -EINVAL);
    CHECK_EQ(weft_chan_new(nullptr, 1, 1), -EINVAL);
    if (!is_instrumented() && sizeof(size_t) == 8)
        CHECK_EQ(weft_chan_new(&chan, 1 << 20, (PTRDIFF_MAX >> 20) - 1), -ENOMEM);
    CHECK_OK(weft_chan_new(&chan, 0, SIZE_MAX));
    CHECK_OK(weft_chan_send(chan, nullptr));
    weft_chan_free(chan);
    weft_chan_free(nullptr);
}

static size_t item_size;
enum { ITEM_COUNT = 200, MAX_ITEM_SIZE = 4096 };

static void *send_patterns(void *unused)
{
    unsigned char item[MAX_ITEM_SIZE];
    for (int i = 0; i < ITEM_COUNT; i++)
        CHECK_OK(weft_chan_send(chan, memset(item, i, item_size)));
    weft_chan_close(chan);
    return unused;
}

PARALLEL_TEST(items_of_any_size_are_copied_intact)
{
    const size_t sizes[] = {0, 1, 3, 4, 8, 9, 100, MAX_ITEM_SIZE};
    for (size_t round = 0; round < 24; round++) {
        item_size = sizes[round / 3];
        CHECK_OK(weft_chan_new(&chan, item_size, round % 3 * 2));
        weft_fiber *sender = spawn(send_patterns, nullptr);
        unsigned char item[MAX_ITEM_SIZE + 1];
        item[item_size] = 0xee;
        int received = 0;
        for (; weft_chan_recv(chan, item) == 0; received++)
            CHECK(!item_size || (item[0] == received && item[item_size - 1] == received));
        CHECK(received == ITEM_COUNT && item[item_size] == 0xee);
        join(sender);
        weft_chan_free(chan);
    }
}

FIBER_TEST(waiters_are_fifo_and_cancelled_send_transfers_nothing)
{
    for (size_t capacity = 0; capacity < 2; capacity++) {
        chan = create_chan(capacity);
        weft_fiber *senders[5];
        for (long i = 0; i < 5; i++)
            senders[i] = spawn(send_argument, as_pointer(i));
        weft_yield();
        weft_cancel(senders[2]);
        for (long i = 0; i < 4; i++)
            CHECK_EQ(receive_item(nullptr), i + (i >= 2));
        weft_cancel(senders[3]); /* too late: the transfer has finished */
        for (long i = 0; i < 5; i++)
            CHECK_EQ(join(senders[i]), i == 2 ? -ECANCELED : 0);
        weft_chan_free(chan);
    }
}

static void *select_receive(void *other)
{
    long item;
    weft_case cases[] = {weft_case_recv(chan, &item), weft_case_recv(other, &item)};
    int index = weft_select(cases, 2);
    return as_pointer(index < 0 ? index : cases[index].status ? cases[index].status : item);
}

FIBER_TEST(free_fails_waiters_with_epipe)
{
    chan = create_chan(0);
    weft_chan *other = create_chan(0);
    weft_fiber *receiver = spawn(receive_item, nullptr);
    weft_fiber *cancelled = spawn(receive_item, nullptr);
    weft_fiber *completed_selector = spawn(select_receive, other);
    weft_fiber *parked_selector = spawn(select_receive, other);
    weft_yield();
    weft_cancel(cancelled);
    CHECK_OK(weft_chan_send(other, &(long){7}));
    weft_chan_free(chan);
    weft_chan_free(other);
    CHECK_EQ(join(receiver), -EPIPE);
    CHECK_EQ(join(cancelled), -ECANCELED);
    CHECK_EQ(join(completed_selector), 7);
    CHECK_EQ(join(parked_selector), -EPIPE);
}

PARALLEL_TEST(free_is_safe_immediately_after_last_transfer)
{
    unsigned last_worker = weft_sched_workers(weft_sched_self()) - 1;
    for (long i = 0; i < scale_count(20000); i++) {
        chan = create_chan(0);
        weft_fiber *peer = spawn_on(last_worker, i % 2 ? send_argument : receive_item, nullptr);
        CHECK_OK(i % 2 ? receive_item(nullptr) : send_argument(nullptr));
        weft_chan_free(chan);
        CHECK_OK(join(peer));
    }
}

TEST(sched_free_dequeues_channel_waiters)
{
    chan = create_chan(0);
    weft_sched *sched = create_scheduler(1);
    spawn_in(sched, receive_item, nullptr);
    spawn_in(sched, select_receive, chan);
    weft_fiber *cancelled = spawn_in(sched, receive_item, nullptr);
    CHECK_EQ(weft_sched_poll(sched), 1);
    weft_cancel(cancelled);
    weft_sched_free(sched);
    CHECK_EQ(weft_chan_try_send(chan, &(long){1}), -EAGAIN);
    weft_chan_free(chan);
}

TEST(receive_without_sender_is_deadlock)
{
    skip_if_tool_has_threads();
    chan = create_chan(0);
    CHECK_EQ(weft_run(nullptr, receive_item, nullptr, nullptr), -EDEADLK);
    weft_chan_free(chan);
}

static void *ping_pong_until_closed(void *is_sender)
{
    while ((long)(is_sender ? send_argument(nullptr) : receive_item(nullptr)) == 0)
        is_sender = as_pointer(!is_sender);
    return nullptr;
}

static void *send_and_receive_until_closed(void *unused)
{
    while (send_argument(unused) == nullptr)
        receive_item(nullptr);
    return nullptr;
}

FIBER_TEST(ping_pong_and_nonblocking_loop_do_not_starve_timer)
{
    for (size_t capacity = 0; capacity < 2; capacity++) {
        chan = create_chan(capacity);
        weft_fiber *first =
            spawn(capacity ? send_and_receive_until_closed : ping_pong_until_closed, nullptr);
        weft_fiber *second = spawn(capacity ? return_argument : ping_pong_until_closed, &chan);
        CHECK_OK(weft_sleep(10 * WEFT_MS));
        weft_chan_close(chan);
        join(first);
        join(second);
        weft_chan_free(chan);
    }
}

FIBER_TEST(select_chooses_uniformly_among_ready_cases)
{
    enum { ROUND_COUNT = 30000 };
    weft_chan *empty_chan = create_chan(0);
    chan = create_chan(0);
    weft_chan_close(chan);
    weft_case ready = weft_case_recv(chan, nullptr);
    weft_case blocked = weft_case_recv(empty_chan, nullptr);
    weft_case cases[] = {blocked, blocked, weft_case_recv(nullptr, nullptr), ready, ready,
                         blocked, ready};
    long chosen_counts[7] = {0};
    for (int i = 0; i < ROUND_COUNT; i++) {
        int index = i % 2 ? weft_select(cases, 7) : weft_try_select(cases, 7);
        CHECK_EQ(cases[index].status, -EPIPE);
        chosen_counts[index]++;
    }
    CHECK_EQ(chosen_counts[3] + chosen_counts[4] + chosen_counts[6], ROUND_COUNT);
    CHECK(labs(chosen_counts[3] - ROUND_COUNT / 3) < 500 &&
          labs(chosen_counts[4] - ROUND_COUNT / 3) < 500);
    weft_chan_free(chan);
    weft_chan_free(empty_chan);
}

FIBER_TEST(select_handles_invalid_null_and_duplicate_cases)
{
    long item = 3;
    chan = create_chan(0);
    weft_case cases[] = {weft_case_send(chan, &item), weft_case_recv(chan, &item),
                         weft_case_recv(chan, &item), weft_case_done(nullptr)};
    CHECK_EQ(weft_select(cases, 0), -EINVAL);
    CHECK_EQ(weft_try_select(nullptr, 1), -EINVAL);
    CHECK_EQ(weft_try_select(cases, 4), -EAGAIN);
    WEFT_WITH_TIMEOUT (WEFT_MS, nullptr)
        CHECK_EQ(weft_select(cases, 4), -ETIMEDOUT);

    weft_fiber *senders[] = {spawn(send_argument, as_pointer(8)),
                             spawn(send_argument, as_pointer(9))};
    int index = weft_select(cases, 4);
    CHECK(index == 1 || index == 2);
    CHECK_EQ(item, 8);
    CHECK_EQ(receive_item(nullptr), 9);
    CHECK_OK(join(senders[0]) | join(senders[1]));
    weft_chan_free(chan);
}

static void *receive_then_throw(void *unused)
{
    weft_throw((int)(long)receive_item(unused));
}

static void *select_on_exit(void *fiber)
{
    weft_chan *empty_chan = create_chan(0);
    weft_case cases[] = {weft_case_recv(empty_chan, nullptr), weft_case_done(fiber),
                         weft_case_done(fiber)};
    int index = weft_select(cases, 3);
    CHECK(index > 0 && weft_done(fiber));
    weft_chan_free(empty_chan);
    return as_pointer(cases[index].status);
}

PARALLEL_TEST(select_waits_for_fiber_exit)
{
    for (int round = 0; round < 20; round++) {
        chan = create_chan(0);
        weft_fiber *target = spawn(receive_then_throw, nullptr);
        weft_case done = weft_case_done(target);
        CHECK_EQ(weft_try_select(&done, 1), -EAGAIN);
        weft_fiber *selector = spawn(select_on_exit, target);
        uintptr_t thread = start_thread(select_on_exit, target);
        weft_yield();
        CHECK_OK(send_argument(as_pointer(-EIO)));
        CHECK_EQ(join(selector), -EIO);
        CHECK_EQ(join_thread(thread), -EIO);
        CHECK_EQ(weft_join(target, nullptr), -EIO);
        weft_chan_free(chan);
    }
}

typedef struct {
    int x, y, z;
} point;
WEFT_TYPED_CHAN(point_chan, point);

TEST(typed_channel_transfers_its_item_type)
{
    point_chan points;
    point received_point = {0};
    const point sent = {1, 2, 3};
    CHECK_OK(WEFT_CHAN_NEW(&points, 2));
    CHECK_OK(WEFT_CHAN_SEND(points, &sent));
    CHECK_OK(WEFT_CHAN_TRY_SEND(points, &sent));
    weft_case cases[] = {WEFT_CASE_SEND(points, &sent), WEFT_CASE_RECV(points, &received_point)};
    CHECK_EQ(weft_select(cases, 2), 1);
    CHECK_EQ(received_point.z, 3);
    CHECK_OK(WEFT_CHAN_RECV(points, &received_point));
    CHECK_EQ(WEFT_CHAN_TRY_RECV(points, &received_point), -EAGAIN);
    weft_chan_free(points.chan);
}

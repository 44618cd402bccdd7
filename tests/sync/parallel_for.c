/* weft_parallel_for. */
#include "harness.h"

enum { RANGE_SIZE = 1000 };
static unsigned char visit_counts[RANGE_SIZE];

static void visit_range(size_t from, size_t to, void *first)
{
    CHECK(from < to);
    for (size_t i = from; i < to; i++)
        visit_counts[i - (size_t)first]++;
}

static void check_coverage(void)
{
    const size_t grains[] = {0, 1, 7, RANGE_SIZE, SIZE_MAX};
    for (size_t i = 0; i < 10; i++) {
        size_t first = i % 2 ? SIZE_MAX - RANGE_SIZE : 5;
        memset(visit_counts, 0, RANGE_SIZE);
        CHECK_OK(weft_parallel_for(first, first + RANGE_SIZE, grains[i / 2], visit_range,
                                   (void *)first));
        for (size_t index = 0; index < RANGE_SIZE; index++)
            CHECK_EQ(visit_counts[index], 1);
    }
    CHECK_OK(weft_parallel_for(3, 3, 0, visit_range, nullptr));
    CHECK_EQ(weft_parallel_for(4, 3, 0, visit_range, nullptr), -EINVAL);
    CHECK_EQ(weft_parallel_for(0, 3, 0, nullptr, nullptr), -EINVAL);
}

TEST(visits_each_index_once)
{
    run_body_in_all_modes(check_coverage);
    check_coverage();
}

static void throw_at_index(size_t from, size_t to, void *index)
{
    if (from <= (size_t)index && (size_t)index < to)
        weft_throw(-EDOM);
}

PARALLEL_TEST(stops_on_throw_or_deadline)
{
    CHECK_EQ(weft_parallel_for(0, SIZE_MAX, 1, throw_at_index, as_pointer(500)), -EDOM);
    WEFT_WITH_TIMEOUT (2 * WEFT_MS, nullptr)
        CHECK_EQ(weft_parallel_for(1, SIZE_MAX, 1, throw_at_index, nullptr), -ETIMEDOUT);
}

static long running_count, finished_count;

static void sleep_in_chunk(size_t, size_t, void *)
{
    CHECK(ADD(running_count, 1) <= weft_sched_workers(weft_sched_self()));
    CHECK_OK(weft_sleep(10 * WEFT_US));
    ADD(running_count, -1);
    ADD(finished_count, 1);
}

PARALLEL_TEST(blocking_chunks_do_not_all_run_at_once)
{
    finished_count = 0;
    CHECK_OK(weft_parallel_for(0, RANGE_SIZE, 1, sleep_in_chunk, nullptr));
    CHECK_EQ(finished_count, RANGE_SIZE);
}

static void pass_item_to_first_chunk(size_t from, size_t, void *chan)
{
    for (int i = 0; i < (from ? 1 : 15); i++)
        CHECK_OK(from ? weft_chan_send(chan, &from) : weft_chan_recv(chan, nullptr));
}

static void run_chunks_beside_blocked_one(void)
{
    weft_chan *chan;
    CHECK_OK(weft_chan_new(&chan, sizeof(size_t), 0));
    CHECK_OK(weft_parallel_for(0, 16, 1, pass_item_to_first_chunk, chan));
    weft_chan_free(chan);
}

TEST(blocked_chunk_delays_no_other)
{
    run_body(2, false, run_chunks_beside_blocked_one);
}

/* Each chunk waits, without calling weft, until the other has started. */
static void meet_other_chunk(size_t, size_t, void *started_count)
{
    ADD(*(long *)started_count, 1);
    stall_until_count(started_count, 2);
}

static void run_two_chunks_at_once(void)
{
    CHECK_OK(weft_parallel_for(0, 2, 0, meet_other_chunk, &(long){}));
}

TEST(chunks_run_on_several_workers)
{
    run_body(2, false, run_two_chunks_at_once);
}

/* Select's protocol for event sources, against a mock source. */
#include "harness.h"
#include "sync/source.h"

static struct {
    weft_source source;
    weft_chan *chan; /* another case of the same select */
    unsigned event_count, prepare_count;
    bool is_ready;
    bool becomes_ready_after_prepare;
    bool expects_wait;
} mock;

static int prepare_mock(weft_source *source, bool will_wait, unsigned *event_count)
{
    CHECK_EQ(will_wait, mock.expects_wait);
    CHECK_EQ(source->lock.owner, 0);
    CHECK_EQ(weft_chan_try_recv(mock.chan, nullptr), -EAGAIN); /* takes the channel's lock */
    mock.prepare_count++;
    *event_count = mock.event_count;
    if (mock.is_ready)
        return -EBADF;
    if (mock.becomes_ready_after_prepare) {
        mock.is_ready = true;
        mock.event_count++;
    }
    return -EAGAIN;
}

static bool is_mock_armed(weft_source *source, unsigned event_count)
{
    CHECK(source->lock.owner);
    return event_count == mock.event_count;
}

static void reject_wait(weft_source *)
{
    CHECK(!"the select must not enqueue itself");
}

static void init_mock(weft_case cases[2])
{
    static const weft_source_ops ops = {prepare_mock, is_mock_armed, reject_wait, reject_wait};
    mock.source.ops = &ops;
    CHECK_OK(weft_chan_new(&mock.chan, 0, 0));
    cases[0] = weft_case_recv(mock.chan, nullptr);
    cases[1] = weft_case_source(&mock.source);
}

FIBER_TEST(select_detects_event_between_prepare_and_lock)
{
    weft_case cases[2];
    init_mock(cases);
    mock.expects_wait = mock.becomes_ready_after_prepare = true;
    CHECK_EQ(weft_select(cases, 2), 1);
    CHECK_EQ(cases[1].status, -EBADF);
    CHECK_EQ(mock.prepare_count, 2);
    weft_chan_free(mock.chan);
}

TEST(try_select_prepares_source_once_without_locks)
{
    weft_case cases[2];
    init_mock(cases);
    CHECK_EQ(weft_try_select(cases, 2), -EAGAIN);
    CHECK_EQ(mock.prepare_count, 1);
    mock.is_ready = true;
    CHECK_EQ(weft_try_select(cases, 2), 1);
    CHECK_EQ(cases[1].status, -EBADF);
    weft_chan_free(mock.chan);
}

/* Many fibers that wait for one handle, of which an event wakes only some. */
#include "sockets.h"

#include <weft/detail/hooks.h>

enum { WAITER_COUNT = 500 };

static int pipe_fds[2];
static weft_io *input;
static weft_fiber *waiters[WAITER_COUNT];

static void open_input(void)
{
    CHECK_OK(pipe(pipe_fds));
    input = adopt_descriptor(pipe_fds[0]);
}

static void spawn_waiters(weft_fn fn)
{
    for (size_t i = 0; i < WAITER_COUNT; i++)
        waiters[i] = spawn_parked(fn, input);
}

static void join_waiters(long expected_result)
{
    for (size_t i = 0; i < WAITER_COUNT; i++)
        CHECK_EQ(join(waiters[i]), expected_result);
    CHECK(weft_close(input) == 0 && close(pipe_fds[1]) == 0);
}

static void write_bytes(size_t size)
{
    static const char bytes[WAITER_COUNT];
    CHECK_EQ(write(pipe_fds[1], bytes, size), size);
}

static weft_sem completed_reads;

static void *read_and_post(void *io)
{
    void *result = read_one_byte(io);
    CHECK_OK(weft_sem_post(&completed_reads));
    return result;
}

FIBER_TEST(event_wakes_bounded_number_of_readers)
{
    open_input();
    spawn_waiters(read_and_post);
    uint64_t initial_park_count = count_parks();
    for (size_t i = 0; i < WAITER_COUNT; i++) {
        write_bytes(1);
        CHECK_OK(weft_sem_wait(&completed_reads));
    }
    CHECK(count_parks() - initial_park_count < (uint64_t)WAITER_COUNT * 6);
    join_waiters(1);
}

PARALLEL_TEST(one_write_reaches_every_reader)
{
    open_input();
    spawn_waiters(read_one_byte);
    write_bytes(WAITER_COUNT);
    join_waiters(1);
}

PARALLEL_TEST(one_byte_ends_every_select)
{
    open_input();
    spawn_waiters(select_readable);
    write_bytes(1);
    join_waiters(0);
}

static size_t notified_count;

/* As a call does that fails with EAGAIN although its descriptor is ready. */
static void *ignore_events(void *io)
{
    unsigned event_count = 0;
    CHECK_OK(weft_detail_wait_until_ready(io, false, &event_count));
    notified_count++;
    int error;
    while (!(error = weft_detail_wait_until_ready(io, false, &event_count)))
        continue;
    return as_pointer(error);
}

FIBER_TEST(waiters_that_consume_nothing_all_wake_and_cause_no_spin)
{
    CHECK_OK(pipe(pipe_fds));
    CHECK_OK(weft_detail_acquire_handle(&input, pipe_fds[0], false));
    spawn_waiters(ignore_events);
    write_bytes(1);
    while (notified_count < WAITER_COUNT)
        CHECK_OK(weft_sleep(WEFT_MS));
    check_stays_idle();
    weft_io_abort(input);
    join_waiters(-ESHUTDOWN);
    CHECK_OK(close(pipe_fds[0]));
}

static void *poll_three_entries(void *fds)
{
    return as_pointer(weft_poll(fds, 3));
}

FIBER_TEST(poll_of_repeated_descriptor_ignores_events_of_other_entries)
{
    int sockets[2];
    CHECK(pipe(pipe_fds) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    struct pollfd fds[] = {
        {pipe_fds[0], POLLOUT, 0}, {sockets[0], POLLIN, 0}, {sockets[0], POLLPRI, 0}};
    weft_fiber *poller = spawn_parked(poll_three_entries, fds);
    check_stays_idle();
    CHECK(!weft_done(poller) && write(sockets[1], "x", 1) == 1);
    CHECK_EQ(join(poller), 1);
    CHECK(!fds[0].revents && fds[1].revents == POLLIN && !fds[2].revents);
    for (size_t i = 0; i < 2; i++)
        CHECK(close(pipe_fds[i]) == 0 && close(sockets[i]) == 0);
}

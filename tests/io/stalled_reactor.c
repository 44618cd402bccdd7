/* I/O that continues while the worker that owns its reactor is stalled. A test that fails never
 * ends. */
#include "sockets.h"

#include <glob.h>

enum { PAIR_COUNT = 8 };

static long done_count;
static weft_io *listener;

static void *accept_and_count(void *unused)
{
    if (!accept_and_discard(listener))
        ADD(done_count, 1);
    return unused;
}

static void *dial_twice(void *unused)
{
    for (int i = 0; i < 2; i++)
        CHECK_OK(weft_close(dial_listener(listener, "tcp")));
    return unused;
}

static weft_fiber *park_first_acceptor(void)
{
    listener = open_listener("tcp", "127.0.0.1:0");
    weft_fiber *acceptor = spawn_on(0, accept_and_count, nullptr);
    wait_until_parked(weft_sched_self(), acceptor);
    return acceptor;
}

static void accept_on_second_worker(void)
{
    weft_fiber *first = park_first_acceptor();
    weft_fiber *second = spawn_on(1, accept_and_count, nullptr);
    wait_until_parked(weft_sched_self(), second);
    weft_fiber *client = spawn_on(1, dial_twice, nullptr);
    stall_until_count(&done_count, 1);
    CHECK_EQ(join(first) + join(second) + join(client), 0);
    CHECK_OK(weft_close(listener));
}

TEST(acceptor_on_another_worker_is_woken)
{
    run_body(2, false, accept_on_second_worker);
}

/* One event wakes only the first of them. */
static void accept_behind_stalled_acceptors(void)
{
    weft_fiber *acceptors[100] = {park_first_acceptor()};
    for (size_t i = 1; i < 100; i++) {
        acceptors[i] = spawn_on(i == 99, accept_and_count, nullptr);
        wait_until_parked(weft_sched_self(), acceptors[i]);
    }
    weft_fiber *client = spawn_on(1, dial_twice, nullptr);
    stall_until_count(&done_count, 1);
    CHECK_EQ(join(client), 0);
    weft_io_abort(listener);
    for (size_t i = 0; i < 100; i++)
        CHECK_EQ(join(acceptors[i]), 0);
    CHECK_OK(weft_close(listener));
}

TEST(acceptor_behind_many_stalled_ones_is_woken)
{
    run_body(2, false, accept_behind_stalled_acceptors);
}

static void *dial_later(void *unused)
{
    CHECK_OK(weft_sleep(50 * WEFT_MS));
    return dial_twice(unused);
}

FIBER_TEST(acceptor_on_non_worker_thread_is_woken)
{
    weft_fiber *first = park_first_acceptor();
    uintptr_t threads[] = {start_thread(accept_and_count, nullptr),
                           start_thread(dial_later, nullptr)};
    stall_until_count(&done_count, 1);
    CHECK_EQ(join(first) + join_thread(threads[0]) + join_thread(threads[1]), 0);
    CHECK_OK(weft_close(listener));
}

static void run_with_spare_worker(void (*body)(void))
{
    if (is_under_tsan())
        skip("TSan's interceptors leave thread-local addresses on the stack, which bind a fiber");
    run_body_with((weft_config){.workers = 1, .max_workers = 2, .migrate = true}, body);
}

static void *read_and_count(void *io)
{
    CHECK_EQ(read_one_byte(io), 1);
    ADD(done_count, 1);
    return nullptr;
}

static void stall_beside_readers(void)
{
    connection pairs[PAIR_COUNT];
    weft_fiber *readers[PAIR_COUNT];
    for (int i = 0; i < PAIR_COUNT; i++) {
        pairs[i] = connect_tcp();
        readers[i] = spawn_parked(read_and_count, pairs[i].local);
    }
    for (int i = 0; i < PAIR_COUNT; i++)
        CHECK_EQ(write(weft_fd(pairs[i].remote), "x", 1), 1);
    stall_until_count(&done_count, PAIR_COUNT);
    for (int i = 0; i < PAIR_COUNT; i++) {
        join(readers[i]);
        disconnect(pairs[i]);
    }
}

TEST(migratable_readers_continue_on_another_worker)
{
    run_with_spare_worker(stall_beside_readers);
}

static weft_event may_write;

static void *write_and_count(void *io)
{
    CHECK_OK(weft_event_wait(&may_write));
    CHECK_EQ(weft_write(io, "x", 1), 1);
    ADD(done_count, 1);
    return nullptr;
}

/* The yield ends once the writers have joined a batch, which the worker has yet to submit. */
static void stall_beside_batch(void)
{
    if (!has_ring())
        skip("only a ring has batches");
    connection pairs[PAIR_COUNT];
    weft_fiber *writers[PAIR_COUNT];
    for (int i = 0; i < PAIR_COUNT; i++) {
        pairs[i] = connect_tcp();
        writers[i] = spawn_parked(write_and_count, pairs[i].local);
    }
    start_batching();
    weft_event_set(&may_write);
    weft_yield();
    stall_until_count(&done_count, PAIR_COUNT);
    stop_batching();
    for (int i = 0; i < PAIR_COUNT; i++) {
        join(writers[i]);
        CHECK_OK(weft_close_write(pairs[i].local));
        CHECK_EQ(read_one_byte(pairs[i].remote), 1);
        CHECK_EQ(read_one_byte(pairs[i].remote), 0);
        disconnect(pairs[i]);
    }
}

TEST(batched_writes_of_migratable_fibers_happen_once_on_another_worker)
{
    run_with_spare_worker(stall_beside_batch);
}

static void *stall_and_wait_for_input(void *)
{
    int fds[2];
    CHECK_OK(pipe(fds));
    weft_io *input = adopt_descriptor(fds[0]);
    ADD(done_count, 1);
    stall_until_count(&done_count, PAIR_COUNT);
    WEFT_WITH_TIMEOUT (10 * WEFT_MS, nullptr)
        CHECK_EQ(read_one_byte(input), -ETIMEDOUT);
    CHECK(weft_close(input) == 0 && close(fds[1]) == 0);
    return nullptr;
}

/* Unlike count_descriptors, this includes weft's own. */
static size_t count_all_descriptors(void)
{
    glob_t paths;
    CHECK_OK(glob("/proc/self/fd/*", 0, nullptr, &paths));
    size_t count = paths.gl_pathc;
    globfree(&paths);
    return count;
}

/* The regular worker may open three, and the shared reactor two. */
static void wait_on_each_spare_worker(void)
{
    size_t descriptor_count = count_all_descriptors();
    spawn_and_sum(PAIR_COUNT, stall_and_wait_for_input);
    CHECK(count_all_descriptors() <= descriptor_count + 5);
}

TEST(spare_workers_keep_no_descriptors)
{
    run_body_with((weft_config){.workers = 1, .max_workers = PAIR_COUNT},
                  wait_on_each_spare_worker);
}

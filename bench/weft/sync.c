/* Channels, select, locks, timers and scopes. */
#include "bench.h"

#include <time.h>

static weft_chan *request_chan, *response_chan;

static void *increment_and_reply(void *unused)
{
    for (long value; weft_chan_recv(request_chan, &value) == 0;) {
        value++;
        REQUIRE(weft_chan_send(response_chan, &value) == 0);
    }
    return unused;
}

static double ns_per_round_trip;

static void *run_round_trips(void *count)
{
    long value = 0;
    int64_t start = weft_now();
    for (long i = 0; i < (long)count; i++)
        REQUIRE(weft_chan_send(request_chan, &value) == 0 &&
                weft_chan_recv(response_chan, &value) == 0);
    ns_per_round_trip = get_ns_per_op(start, (long)count);
    REQUIRE(value == (long)count);
    weft_chan_close(request_chan);
    return nullptr;
}

static weft_fiber **start_partner(void)
{
    request_chan = new_chan(0);
    response_chan = new_chan(0);
    return spawn_many(1, increment_and_reply);
}

static double bench_round_trip(long count)
{
    weft_fiber **partner = start_partner();
    weft_fiber *client; /* the main fiber is pinned, so it could not migrate */
    REQUIRE(weft_spawn(&client, run_round_trips, to_pointer(count)) == 0);
    REQUIRE(weft_join(client, nullptr) == 0);
    join_many(partner, 1);
    return ns_per_round_trip;
}

static double bench_round_trip_from_thread(long count)
{
    weft_fiber **partner = start_partner();
    run_on_thread(run_round_trips, to_pointer(count));
    join_many(partner, 1);
    return ns_per_round_trip;
}

static weft_chan *items;
static long ops_per_fiber;

static void *produce_or_consume(void *index)
{
    long sum = 0;
    for (long i = 0, item; i < ops_per_fiber; i++) {
        if ((long)index < 4) {
            item = i;
            REQUIRE(weft_chan_send(items, &item) == 0);
        } else {
            REQUIRE(weft_chan_recv(items, &item) == 0);
            sum += item;
        }
    }
    return to_pointer(sum);
}

static double bench_many_to_many(long count)
{
    items = new_chan(128);
    ops_per_fiber = count / 4;
    int64_t start = weft_now();
    REQUIRE(join_many(spawn_many(8, produce_or_consume), 8) ==
            4 * (ops_per_fiber * (ops_per_fiber - 1) / 2));
    return get_ns_per_op(start, count);
}

static struct {
    weft_mutex mutex;
    long counter;
} shared;

static void *increment_under_mutex(void *)
{
    for (long i = 0; i < ops_per_fiber; i++) {
        weft_mutex_lock(&shared.mutex);
        shared.counter++;
        weft_mutex_unlock(&shared.mutex);
    }
    return nullptr;
}

static double bench_mutex(long count)
{
    ops_per_fiber = count / 100;
    int64_t start = weft_now();
    join_many(spawn_many(100, increment_under_mutex), 100);
    REQUIRE(shared.counter == count);
    return get_ns_per_op(start, count);
}

static void *sleep_repeatedly(void *)
{
    long sleep_count = 0;
    while (sleep_count < 10)
        sleep_count += weft_sleep(10 * WEFT_MS) == 0;
    return to_pointer(sleep_count);
}

static double bench_sleep(long fiber_count)
{
    REQUIRE(join_many(spawn_many(fiber_count, sleep_repeatedly), fiber_count) == 10 * fiber_count);
    return (double)clock() * 1000 / CLOCKS_PER_SEC;
}

static weft_chan *sources[4];

static void *send_to_source(void *index)
{
    for (long i = 0; i < ops_per_fiber; i++)
        REQUIRE(weft_chan_send(sources[(long)index], &(long){i}) == 0);
    return nullptr;
}

static double bench_select(long count)
{
    long value;
    weft_case cases[4];
    for (int i = 0; i < 4; i++)
        cases[i] = weft_case_recv(sources[i] = new_chan(0), &value);
    ops_per_fiber = count / 4;
    weft_fiber **senders = spawn_many(4, send_to_source);
    long sum = 0;
    int64_t start = weft_now();
    for (long i = 0; i < count; i++) {
        REQUIRE(weft_select(cases, 4) >= 0);
        sum += value;
    }
    double ns_per_op = get_ns_per_op(start, count);
    REQUIRE(join_many(senders, 4) == 0 && sum == 4 * (ops_per_fiber * (ops_per_fiber - 1) / 2));
    return ns_per_op;
}

static double bench_deadline(long count)
{
    int64_t start = weft_now();
    for (long i = 0; i < count; i++) {
        weft_scope scope;
        weft_scope_open_for(&scope, 60 * WEFT_SEC);
        REQUIRE(weft_cancelled() == 0 && weft_scope_close(&scope) == 0);
    }
    return get_ns_per_op(start, count);
}

static weft_waitgroup children_started;
static long cancelled_count;

static void *await_cancellation(void *unused)
{
    weft_waitgroup_done(&children_started);
    REQUIRE(weft_sleep(WEFT_NEVER) == -ECANCELED);
    __atomic_add_fetch(&cancelled_count, 1, __ATOMIC_RELAXED);
    return unused;
}

static double bench_cancel_children(long count)
{
    weft_scope scope;
    weft_scope_open(&scope, WEFT_NEVER);
    weft_waitgroup_add(&children_started, (int)count);
    for (long i = 0; i < count; i++)
        REQUIRE(weft_scope_spawn(&scope, await_cancellation, nullptr) == 0);
    REQUIRE(weft_waitgroup_wait(&children_started) == 0);
    int64_t start = weft_now();
    weft_scope_cancel(&scope);
    REQUIRE(weft_scope_close(&scope) == -ECANCELED && cancelled_count == count);
    return get_elapsed_ms(start);
}

const workload sync_workloads[] = {
    {"round_trip", bench_round_trip},
    {"round_trip_from_thread", bench_round_trip_from_thread},
    {"many_to_many", bench_many_to_many},
    {"mutex", bench_mutex},
    {"sleep", bench_sleep},
    {"select", bench_select},
    {"deadline", bench_deadline},
    {"cancel_children", bench_cancel_children},
    {nullptr, nullptr},
};

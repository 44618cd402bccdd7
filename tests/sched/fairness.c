/* The bound of run_queue.h, as a property of seeded random programs. Background fibers keep every
 * worker busy and count their turns, while a probe measures how many pass before a fiber runs. No
 * worker may get far ahead of another, so the count does not depend on the system's scheduler.
 * That leaves out the monitor, which could be descheduled while it wakes a fiber. */
#include "harness.h"
#include "sched/multi_thread/monitor.h"

#include <sched.h>

enum {
    MAX_TESTED_WORKERS = 8,
    MAX_LEAD = 256,
    BACKGROUND_COUNT = 12,
    PROBE_COUNT = 24,
    BUDGET = 64,
    MAX_NEW_FIBER_COUNT = 2 * BACKGROUND_COUNT, /* that become runnable as a probe begins */
};

static uint32_t seed;
static unsigned worker_count, probe_kind;
static long turn_counts[MAX_TESTED_WORKERS];
static long turn_limit; /* 0 between probes */
static bool should_stop;

static long get_slowest_turn_count(void)
{
    long count = LOAD(turn_counts[0]);
    for (unsigned i = 1; i < worker_count; i++) {
        long other_count = LOAD(turn_counts[i]);
        count = other_count < count ? other_count : count;
    }
    return count;
}

/* False once the background fibers must exit. */
static bool count_turn(void)
{
    long count = ADD(turn_counts[weft_worker_id()], 1);
    long limit = LOAD(turn_limit);
    if (limit && count > limit)
        fail(__FILE__, __LINE__, "seed %u: a probe of kind %u has waited past the bound", seed,
             LOAD(probe_kind));
    while (count > get_slowest_turn_count() + MAX_LEAD && !LOAD(should_stop))
        sched_yield();
    return !LOAD(should_stop);
}

static void *yield_repeatedly(void *unused)
{
    while (count_turn())
        weft_yield();
    return unused;
}

static void *spawn_successor(void *unused)
{
    if (count_turn())
        CHECK_OK(weft_spawn(nullptr, spawn_successor, unused));
    return unused;
}

static void *join_repeatedly(void *unused)
{
    while (count_turn())
        join(spawn(return_argument, nullptr));
    return unused;
}

static void *receive_until_closed(void *chan)
{
    while (weft_chan_recv(chan, nullptr) == 0)
        count_turn();
    weft_chan_free(chan);
    return nullptr;
}

static void *send_repeatedly(void *unused)
{
    weft_chan *chan;
    CHECK_OK(weft_chan_new(&chan, 0, 0));
    weft_fiber *receiver = spawn(receive_until_closed, chan);
    while (count_turn())
        CHECK_OK(weft_chan_send(chan, nullptr));
    weft_chan_close(chan);
    join(receiver);
    return unused;
}

static void *call_without_blocking(void *unused)
{
    weft_event event = {};
    weft_event_set(&event);
    while (count_turn())
        CHECK_OK(weft_event_wait(&event));
    return unused;
}

/* These two trees are too large to finish. */

static void *run_joined_tree(void *depth)
{
    if (!count_turn() || (long)depth == 30)
        return nullptr;
    weft_fiber *children[] = {spawn(run_joined_tree, as_pointer((long)depth + 1)),
                              spawn(run_joined_tree, as_pointer((long)depth + 1))};
    return as_pointer(join(children[0]) + join(children[1]));
}

static void *run_scoped_tree(void *depth)
{
    if (!count_turn() || (long)depth == 12)
        return nullptr;
    weft_scope scope;
    weft_scope_open(&scope, WEFT_NEVER);
    for (int i = 0; i < 6; i++)
        CHECK_OK(weft_scope_spawn(&scope, run_scoped_tree, as_pointer((long)depth + 1)));
    return as_pointer(weft_scope_close(&scope));
}

static void begin_probe(long budgets_per_fiber)
{
    STORE(turn_limit, 0);
    long ahead_count = MAX_NEW_FIBER_COUNT;
    for (unsigned i = 0; i < worker_count; i++) {
        weft_worker_metrics metrics;
        CHECK_OK(weft_sched_get_worker_metrics(weft_sched_self(), i, &metrics));
        ahead_count += (long)metrics.run_queue_length;
    }
    STORE(turn_limit, get_slowest_turn_count() + budgets_per_fiber * (ahead_count + 1) * BUDGET +
                          2L * MAX_LEAD);
}

static weft_waitgroup started;

static void *signal_start(void *unused)
{
    weft_waitgroup_done(&started);
    return unused;
}

/* The probes are nested, and a newer fiber keeps getting ahead of them. */
static void *spawn_nested_probe(void *unused)
{
    CHECK_OK(weft_spawn(nullptr, return_argument, nullptr));
    CHECK_OK(weft_spawn(nullptr, signal_start, nullptr));
    return unused;
}

static void run_probe(unsigned kind)
{
    STORE(probe_kind, kind);
    begin_probe(kind == 0 ? 64 : 8);
    if (kind == 0) {
        weft_yield();
    } else if (kind == 1) {
        CHECK_OK(weft_sleep(WEFT_US));
    } else {
        weft_waitgroup_add(&started, kind == 2 ? 3 : 1);
        for (int i = 0; i < (kind == 2 ? 3 : 1); i++)
            CHECK_OK(weft_spawn(nullptr, kind == 2 ? signal_start : spawn_nested_probe, nullptr));
        CHECK_OK(weft_waitgroup_wait(&started));
    }
}

/* A nested fiber has the small bound only where no tree makes the queue longer. */
static void run_random_program(void)
{
    static const weft_fn tasks[] = {yield_repeatedly, spawn_successor,       join_repeatedly,
                                    send_repeatedly,  call_without_blocking, run_joined_tree,
                                    run_scoped_tree};
    uint32_t state = seed * 2654435761U | 1;
    bool has_trees = seed % 2;
    worker_count = weft_sched_workers(weft_sched_self());
    weft_join_monitor(weft_sched_self());
    weft_yield();
    for (unsigned i = 0; worker_count > 1 && i < worker_count; i++)
        weft_detach(spawn_on(i, yield_repeatedly, nullptr));
    unsigned task_mask = next_random(&state) >> 8 | (has_trees ? 1U << (5 + seed / 2 % 2) : 2);
    for (int count = 0; count < BACKGROUND_COUNT;) {
        unsigned index = (next_random(&state) >> 8) % (has_trees ? 7 : 5);
        if (task_mask >> index & 1) {
            CHECK_OK(weft_spawn(nullptr, tasks[index], nullptr));
            count++;
        }
    }
    for (int i = 0; i < PROBE_COUNT; i++)
        run_probe((next_random(&state) >> 8) % (has_trees ? 3 : 4));
    STORE(turn_limit, 0);
    STORE(should_stop, true);
}

static void check_bound(unsigned workers)
{
    uint32_t seed_count = is_instrumented() ? 2 : 64 / workers;
    for (seed = 1; seed <= seed_count; seed++) {
        for (int migrate = 0; migrate <= (workers > 1); migrate++) {
            memset(turn_counts, 0, sizeof turn_counts);
            should_stop = false;
            run_body(workers, migrate, run_random_program);
        }
    }
}

TEST(bound_holds_on_one_worker)
{
    check_bound(1);
}

TEST(bound_holds_on_two_workers)
{
    check_bound(2);
}

TEST(bound_holds_on_eight_workers)
{
    check_bound(MAX_TESTED_WORKERS);
}

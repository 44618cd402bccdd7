/* bench-calls CALLER FIBERS DIRECTORY [PROBE] prints each probe's name, calls and ns per round.
 *
 * FIBERS background fibers sleep meanwhile, as children of one scope. CALLER is "fiber" or "thread"
 * (a non-worker thread), each with one worker, or "workers": two concurrent fibers on two workers.
 * Those two share no data of their own, so any slowdown is contention inside weft. */
#include "calls.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

static constexpr int64_t MIN_SAMPLE_TIME = 4 * WEFT_MS;
static constexpr int64_t MAX_PROBE_TIME = 500 * WEFT_MS;
enum { SAMPLE_COUNT = 5, SAMPLE_TO_SETUP_RATIO = 20 };

weft_sched *scheduler;
const char *data_directory;

static probe *probes, **insertion_link = &probes; /* before the probes that run last */
static const char *selected_name;
static long background_fiber_count;
static unsigned caller_count;

void add_probe(probe *new_probe)
{
    new_probe->next = *insertion_link;
    *insertion_link = new_probe;
    if (!(new_probe->flags & RUNS_LAST))
        insertion_link = &new_probe->next;
}

void *return_argument(void *value)
{
    return value;
}

static weft_fiber *spawn_on_worker(unsigned worker, weft_fn fn, void *arg)
{
    weft_fiber *fiber;
    weft_attr attr = {.sched = scheduler, .pinned = true, .worker = worker};
    REQUIRE(weft_spawn_with(&fiber, &attr, fn, arg) == 0);
    return fiber;
}

weft_fiber *spawn_partner(weft_fn fn, void *arg)
{
    return spawn_on_worker(weft_self() ? (unsigned)weft_worker_id() : 0, fn, arg);
}

void join_partner(weft_fiber *partner)
{
    REQUIRE(weft_join(partner, nullptr) == 0);
}

typedef struct {
    const probe *current_probe;
    long round_count;
    unsigned ready_count; /* atomic */
} sample;

/* Waking a worker has latency, so the callers wait for each other before they start. */
static void *time_rounds(void *arg)
{
    sample *state = arg;
    __atomic_add_fetch(&state->ready_count, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(&state->ready_count, __ATOMIC_RELAXED) < caller_count)
        weft_yield();
    int64_t start_time = weft_now();
    state->current_probe->run(state->round_count);
    return (void *)(intptr_t)(weft_now() - start_time);
}

static int64_t take_sample(const probe *current_probe, long round_count)
{
    sample state = {current_probe, round_count, 0};
    weft_fiber *second_caller =
        caller_count > 1 ? spawn_on_worker(1, time_rounds, &state) : nullptr;
    int64_t elapsed = (intptr_t)time_rounds(&state);
    void *second_elapsed = nullptr;
    REQUIRE(!second_caller || weft_join(second_caller, &second_elapsed) == 0);
    return elapsed > (intptr_t)second_elapsed ? elapsed : (intptr_t)second_elapsed;
}

static double measure_probe(const probe *current_probe)
{
    int64_t deadline = weft_after(MAX_PROBE_TIME);
    long round_count = 1;
    take_sample(current_probe, round_count);
    int64_t best_time = take_sample(current_probe, round_count);
    int64_t min_time = MIN_SAMPLE_TIME + SAMPLE_TO_SETUP_RATIO * best_time;
    for (unsigned sample_index = 0; sample_index < SAMPLE_COUNT && weft_now() < deadline;
         sample_index++) {
        if (best_time < min_time) {
            round_count *= 2;
            best_time = INT64_MAX;
            sample_index = 0;
        }
        int64_t elapsed = take_sample(current_probe, round_count);
        best_time = elapsed < best_time ? elapsed : best_time;
    }
    return (double)best_time / (double)round_count /
           (current_probe->flags & PER_FIBER ? (double)background_fiber_count : 1);
}

/* Exits the process, since the background fibers never finish. */
static void *run_probes(void *)
{
    unsigned excluded_flags =
        (weft_self() ? 0 : FIBER_CALLER_ONLY) | (caller_count > 1 ? SINGLE_CALLER_ONLY : 0);
    for (const probe *current_probe = probes; current_probe; current_probe = current_probe->next) {
        if (!(current_probe->flags & excluded_flags) &&
            (!selected_name || strcmp(selected_name, current_probe->name) == 0))
            printf("%s\t%s\t%f\n", current_probe->name, current_probe->calls,
                   measure_probe(current_probe));
    }
    _exit(fflush(stdout));
}

static weft_waitgroup background_started;

static void *sleep_in_background(void *index)
{
    weft_waitgroup_done(&background_started);
    weft_sleep(3600 * WEFT_SEC + (long)index * WEFT_US);
    return nullptr;
}

static void *run_main_fiber(void *use_thread)
{
    scheduler = weft_sched_self();
    weft_scope scope;
    weft_scope_open(&scope, WEFT_NEVER);
    weft_waitgroup_add(&background_started, (int)background_fiber_count);
    for (long i = 0; i < background_fiber_count; i++)
        REQUIRE(weft_scope_spawn(&scope, sleep_in_background, (void *)i) == 0);
    REQUIRE(weft_waitgroup_wait(&background_started) == 0);
    if (!use_thread)
        run_probes(nullptr);
    REQUIRE(pthread_create(&(pthread_t){0}, nullptr, run_probes, nullptr) == 0);
    weft_scope_close(&scope);
    return nullptr;
}

int main(int argc, char **argv)
{
    if (argc < 4 || (background_fiber_count = strtol(argv[2], nullptr, 10)) < 1) {
        fprintf(stderr, "usage: %s fiber|thread|workers FIBERS DIRECTORY [PROBE]\n", argv[0]);
        return 2;
    }
    data_directory = argv[3];
    selected_name = argv[4];
    caller_count = strcmp(argv[1], "workers") == 0 ? 2 : 1;
    void *use_thread = strcmp(argv[1], "thread") == 0 ? argv[1] : nullptr;
    weft_config config = {.workers = caller_count};
    return weft_run(&config, run_main_fiber, use_thread, nullptr) != 0;
}

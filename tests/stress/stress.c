/* A seeded stress test that combines all of the features. Usage: stress SECONDS [FIRST_SEED]
 *
 * Each seed picks the worker counts, the scheduling mode, how the round ends, and each task's
 * steps. Items and bytes must be conserved, the mutex must be exclusive, each weft_task must run
 * once, and no round may hang or leak. */
#include "sockets.h"

#include <pthread.h>

enum {
    FIBER_COUNT = 40,
    THREAD_COUNT = 2,
    STEP_COUNT = 120,
    CHANNEL_COUNT = 3,
    HANG_TIMEOUT_SECONDS = 60
};

static struct {
    weft_chan *chans[CHANNEL_COUNT];
    weft_mutex mutex;
    weft_sem permits;
    long mutex_holder_count, sent_sum, received_sum, spawn_count, exit_count;
    weft_sched *sched;
    bool stops_early; /* fibers are then abandoned at any point, so must own nothing */
    bool has_stalls, uses_priorities;
    weft_io *listener;
} shared;

static long completed_steps;
static uint32_t seed;

static uint32_t get_random_below(uint32_t *state, uint32_t limit)
{
    return (next_random(state) >> 8) % limit;
}

static weft_priority get_random_priority(uint32_t *state)
{
    return shared.uses_priorities ? (weft_priority)get_random_below(state, 4)
                                  : WEFT_PRIORITY_INHERIT;
}

static void run_channel_operation(uint32_t *state)
{
    long sent_item = 1 + get_random_below(state, 1000);
    long received_item = 0;
    weft_chan *chan = shared.chans[get_random_below(state, CHANNEL_COUNT)];
    weft_case cases[] = {
        weft_case_send(chan, &sent_item),
        weft_case_recv(shared.chans[get_random_below(state, CHANNEL_COUNT)], &received_item)};
    int operation = (int)get_random_below(state, 3);
    int result = operation == 0   ? weft_chan_send(chan, &sent_item)
                 : operation == 1 ? weft_chan_recv(chan, &received_item)
                                  : weft_select(cases, 2);
    bool was_send = operation == 0 || (operation == 2 && result == 0);
    if (result >= 0)
        ADD(*(was_send ? &shared.sent_sum : &shared.received_sum),
            received_item ? received_item : sent_item);
}

static void contend_for_locks(void)
{
    weft_mutex_lock(&shared.mutex);
    CHECK_EQ(++shared.mutex_holder_count, 1);
    weft_yield();
    shared.mutex_holder_count--;
    weft_mutex_unlock(&shared.mutex);
    if (weft_sem_wait(&shared.permits) == 0) {
        weft_yield();
        CHECK_OK(weft_sem_post(&shared.permits));
    }
}

static void *run_child_fiber(void *state)
{
    uint32_t random_state = (uint32_t)(uintptr_t)state;
    WEFT_WITH_TIMEOUT (300 * WEFT_US, nullptr) {
        if (get_random_below(&random_state, 2))
            run_channel_operation(&random_state);
        else
            weft_sleep(get_random_below(&random_state, 200) * WEFT_US);
    }
    ADD(shared.exit_count, 1);
    return nullptr;
}

static void spawn_children(uint32_t *state)
{
    weft_scope scope;
    weft_scope_open(&scope, WEFT_NEVER);
    weft_attr attr = {.sched = shared.sched,
                      .scope = weft_self() && get_random_below(state, 2) ? &scope : nullptr,
                      .priority = get_random_priority(state)};
    weft_fiber *children[4];
    int count = 0;
    while (count < 4 && weft_spawn_with(&children[count], &attr, run_child_fiber,
                                        as_pointer(next_random(state))) == 0)
        count++;
    ADD(shared.spawn_count, count);
    if (get_random_below(state, 3) == 0)
        weft_scope_cancel(&scope);
    while (count--) {
        if (shared.uses_priorities)
            CHECK_OK(weft_fiber_set_priority(children[count], get_random_priority(state)));
        if (get_random_below(state, 3) == 0)
            weft_cancel(children[count]);
        if (get_random_below(state, 3))
            weft_join(children[count], nullptr);
        else
            weft_detach(children[count]);
    }
    weft_scope_close(&scope);
}

typedef struct {
    bool can_throw;
    long started_count, finished_count, throw_count; /* of its leaves */
} task_tree;

typedef struct {
    task_tree *tree;
    uint32_t random_state;
    long leaf_count;
} task_subtree;

static void run_leaf(task_tree *tree, uint32_t *state)
{
    ADD(tree->started_count, 1);
    uint32_t action = get_random_below(state, 16);
    if (action == 0) {
        run_channel_operation(state);
    } else if (action == 1) {
        weft_yield();
    } else if (action < 6) { /* long enough for a theft */
        for (int64_t end_time = weft_after(5 * WEFT_US); weft_now() < end_time;)
            continue;
    }
    ADD(tree->finished_count, 1);
    if (action == 6 && tree->can_throw) {
        ADD(tree->throw_count, 1);
        weft_throw(-EDOM);
    }
}

/* Returns the number of leaves that ran. */
static void *run_subtree(void *arg)
{
    task_subtree *self = arg;
    if (self->leaf_count == 1) {
        run_leaf(self->tree, &self->random_state);
        return as_pointer(1);
    }
    task_subtree halves[2];
    weft_task tasks[2];
    for (int i = 0; i < 2; i++) {
        uint32_t random_state = next_random(&self->random_state) * 2654435761U | 1;
        halves[i] = (task_subtree){self->tree, random_state, (self->leaf_count + i) / 2};
        weft_task_spawn(&tasks[i], run_subtree, &halves[i]);
    }
    uint32_t first_index = get_random_below(&self->random_state, 2);
    long first_count = (long)weft_task_join(&tasks[first_index]);
    return as_pointer(first_count + (long)weft_task_join(&tasks[1 - first_index]));
}

static void run_task_tree(uint32_t *state)
{
    task_tree tree = {.can_throw = get_random_below(state, 4) == 0};
    long leaf_count = 2 + get_random_below(state, 15);
    void *result = nullptr;
    int error =
        weft_try(run_subtree, &(task_subtree){&tree, next_random(state), leaf_count}, &result);
    CHECK_EQ(LOAD(tree.finished_count), LOAD(tree.started_count));
    CHECK_EQ(error, LOAD(tree.throw_count) ? -EDOM : 0);
    if (!error) {
        CHECK_EQ(result, leaf_count);
        CHECK_EQ(LOAD(tree.started_count), leaf_count);
    }
}

/* Even if a call times out, every byte that is echoed must match the pattern. */
static void run_echo_client(uint32_t *state)
{
    char address[WEFT_ADDRESS_MAX];
    weft_address local;
    CHECK_OK(weft_local_address(shared.listener, &local));
    CHECK(weft_address_format(&local, address, sizeof address) > 0);
    weft_io *io;
    if (weft_dial(&io, local.storage.family == AF_UNIX ? "unix" : "tcp", address) != 0)
        return;
    char buffer[3000];
    for (size_t offset = 0, size; offset < 6000; offset += size) {
        size = 1 + get_random_below(state, get_random_below(state, 2) ? 60 : sizeof buffer);
        fill_pattern(buffer, size, offset);
        ssize_t result = weft_write(io, buffer, size) == (ssize_t)size;
        for (size_t echoed = 0; result > 0 && echoed < size; echoed += (size_t)result) {
            if ((result = weft_read(io, buffer, size - echoed)) > 0)
                check_pattern(buffer, (size_t)result, offset + echoed);
        }
        if (result <= 0)
            break;
    }
    close_with_reset(io); /* avoids TIME_WAIT */
}

static void *echo_bytes(void *io)
{
    char buffer[1000];
    for (ssize_t size; (size = weft_read(io, buffer, sizeof buffer)) > 0 &&
                       weft_write(io, buffer, (size_t)size) == size;)
        continue;
    weft_close(io);
    return nullptr;
}

static void *run_echo_server(void *unused)
{
    for (weft_io *io; !weft_cancelled();) {
        if (weft_accept(shared.listener, &io) == 0)
            CHECK_OK(weft_spawn(nullptr, echo_bytes, io));
    }
    return unused;
}

/* Long enough for the monitor to notice, and sometimes with the mutex just unlocked. */
static void stall_worker(uint32_t *state)
{
    int64_t duration = (1 + get_random_below(state, 8)) * WEFT_MS;
    if (!shared.stops_early && get_random_below(state, 2))
        contend_for_locks();
    if (get_random_below(state, 4)) {
        usleep((useconds_t)(duration / WEFT_US));
    } else {
        for (int64_t end_time = weft_after(duration); weft_now() < end_time;)
            continue;
    }
}

static void run_step(uint32_t *state)
{
    switch (get_random_below(state, 13)) {
    case 0:
        weft_sleep(get_random_below(state, 300) * WEFT_US);
        break;
    case 1:
        spawn_children(state);
        break;
    case 2:
        if (!shared.stops_early)
            contend_for_locks();
        break;
    case 3:
        if (!shared.stops_early)
            run_echo_client(state);
        break;
    case 4:
        weft_blocking(return_argument, nullptr, nullptr);
        break;
    case 5:
        kill(getpid(), SIGUSR1);
        break;
    case 6:
        if (shared.has_stalls && get_random_below(state, 20) == 0)
            stall_worker(state);
        weft_yield();
        break;
    case 7:
        run_task_tree(state);
        break;
    default:
        run_channel_operation(state);
    }
}

static void *run_task(void *state)
{
    uint32_t random_state = (uint32_t)(uintptr_t)state;
    for (int step = 0; step < STEP_COUNT; step++) {
        uint32_t max_timeout_us = get_random_below(&random_state, 8) ? 500 : 5000;
        WEFT_WITH_TIMEOUT (get_random_below(&random_state, max_timeout_us) * WEFT_US, nullptr)
            run_step(&random_state);
        ADD(completed_steps, 1);
    }
    return nullptr;
}

static void *receive_signals(void *signals)
{
    while (weft_signal_wait(signals) == SIGUSR1)
        continue;
    return nullptr;
}

static void check_conservation(void)
{
    for (int i = 0; i < CHANNEL_COUNT; i++) {
        for (long item; weft_chan_try_recv(shared.chans[i], &item) == 0;)
            shared.received_sum += item;
    }
    CHECK_EQ(shared.received_sum, shared.sent_sum);
    CHECK_EQ(shared.exit_count, shared.spawn_count);
}

static void run_round(weft_io *signals)
{
    static const unsigned workers[] = {1, 2, 2, 3, 4, 8, 16, 64};
    uint32_t state = seed * 2654435761U | 1;
    memset(&shared, 0, sizeof shared);
    weft_config config = {.workers = workers[get_random_below(&state, 8)],
                          .migrate = get_random_below(&state, 2)};
    config.max_workers = config.workers + get_random_below(&state, 2) * 4;
    shared.has_stalls = get_random_below(&state, 2);
    shared.uses_priorities = get_random_below(&state, 3) == 0;
    shared.stops_early = get_random_below(&state, 5) == 0;
    weft_sem_init(&shared.permits, 3);
    for (size_t i = 0; i < CHANNEL_COUNT; i++)
        CHECK_OK(weft_chan_new(&shared.chans[i], sizeof(long), i * i));
    shared.listener = get_random_below(&state, 2)
                          ? open_listener("tcp", "127.0.0.1:0")
                          : open_listener("unix", get_temporary_path("socket"));
    CHECK_OK(weft_sched_new(&shared.sched, &config));
    CHECK_OK(weft_sched_start(shared.sched));
    if (get_random_below(&state, 2)) /* starts the sampling of delays */
        CHECK_OK(weft_sched_get_worker_metrics(shared.sched, 0, &(weft_worker_metrics){}));

    weft_fiber *services[] = {spawn_in(shared.sched, run_echo_server, nullptr),
                              spawn_in(shared.sched, receive_signals, signals)};
    weft_fiber *fibers[FIBER_COUNT];
    for (int i = 0; i < FIBER_COUNT; i++)
        fibers[i] = spawn_in(shared.sched, run_task, as_pointer(next_random(&state)));
    if (shared.stops_early) {
        weft_sleep(get_random_below(&state, 20000) * WEFT_US);
    } else {
        uintptr_t threads[THREAD_COUNT];
        for (int i = 0; i < THREAD_COUNT; i++)
            threads[i] = start_thread(run_task, as_pointer(next_random(&state)));
        for (int i = 0; i < FIBER_COUNT; i++) {
            if (get_random_below(&state, 10) == 0)
                weft_cancel(fibers[i]);
            join(fibers[i]);
        }
        for (int i = 0; i < THREAD_COUNT; i++)
            join_thread(threads[i]);
        for (int i = 0; i < 2; i++) {
            weft_cancel(services[i]);
            join(services[i]);
        }
        for (weft_counters counters = {.live_fibers = 1}; counters.live_fibers;
             weft_sleep(100 * WEFT_US)) {
            weft_sched_cancel(shared.sched);
            weft_stats(shared.sched, &counters);
        }
        check_conservation();
    }
    weft_sched_free(shared.sched);
    weft_close(shared.listener);
    for (int i = 0; i < CHANNEL_COUNT; i++)
        weft_chan_free(shared.chans[i]);
}

static void *detect_hang(void *unused)
{
    for (long last_progress = -1, idle_seconds = 0; idle_seconds < HANG_TIMEOUT_SECONDS;
         weft_sleep(WEFT_SEC)) {
        idle_seconds = LOAD(completed_steps) == last_progress ? idle_seconds + 1 : 0;
        last_progress = LOAD(completed_steps);
    }
    weft_dump(STDOUT_FILENO);
    fail(__FILE__, __LINE__, "seed %u has made no progress for %d s", LOAD(seed),
         HANG_TIMEOUT_SECONDS);
    return unused;
}

static void print_seed(int signal_number)
{
    dprintf(STDERR_FILENO, "seed %u aborted\n", seed); /* NOLINT(bugprone-signal-handler) */
    signal(signal_number, SIG_DFL);
}

int main(int argc, char **argv)
{
    int64_t seconds = argc > 1 ? strtol(argv[1], nullptr, 10) : 10;
    uint32_t first_seed = argc > 2 ? (uint32_t)strtoul(argv[2], nullptr, 10) : 1;
    signal(SIGABRT, print_seed);
    weft_io *signals;
    CHECK_OK(weft_signals_open(&signals, (int[]){SIGUSR1}, 1));
    pthread_detach((pthread_t)start_thread(detect_hang, nullptr));

    /* Helper threads and malloc's arenas are created early in the run, so the baselines are taken
     * after three tenths of it. */
    int64_t start = weft_now();
    long baseline_resident = 0;
    int baseline_descriptors = 0;
    STORE(seed, first_seed);
    for (int tenth = 1; tenth <= 10; tenth++) {
        do {
            run_round(signals);
            ADD(seed, 1);
        } while (weft_now() - start < seconds * tenth * WEFT_SEC / 10);
        long resident = read_status_field("RssAnon:");
        printf("to seed %u: %ld steps, %ld KiB, %d descriptors\n", seed - 1, LOAD(completed_steps),
               resident >> 10, count_descriptors());
        fflush(stdout);
        if (tenth <= 3)
            baseline_resident = resident, baseline_descriptors = count_descriptors();
        CHECK_EQ(count_descriptors(), baseline_descriptors);
        CHECK(is_instrumented() || resident < baseline_resident + (16 << 20));
    }
    return weft_close(signals) != 0;
}

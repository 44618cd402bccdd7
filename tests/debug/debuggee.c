/* The program that the scripts in this directory inspect. Usage: debuggee SCENARIO [COUNT] */
#include "harness.h"

#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static weft_chan *chan;
static long repeat_count;

NOINLINE static long receive_item(long level)
{
    volatile long local_value = 1000 + level;
    long item;
    weft_chan_recv(chan, &item);
    return local_value;
}

/* Under weft-cc the padding spreads these frames over several segments. */
NOINLINE static long recurse(long level)
{
    volatile char padding[700];
    __asm__ volatile("" : : "r"(padding));
    padding[0] = 0;
    return (level ? recurse(level - 1) : receive_item(42)) + padding[0];
}

static void *receive_nested(void *unused)
{
    (void)unused;
    return as_pointer(recurse(3) + 1);
}

static void *resume_coroutine(void *unused)
{
    weft_coro *coro;
    CHECK_OK(weft_coro_new(&coro, 0, receive_nested, nullptr));
    weft_coro_resume(coro, nullptr);
    weft_coro_free(coro);
    return unused;
}

static void *read_pipe(void *io)
{
    return as_pointer(weft_read(io, &(char){0}, 1) + 1);
}

static void spawn_named(const char *name, weft_fn fn, void *arg)
{
    CHECK_OK(weft_spawn_with(nullptr, &(weft_attr){.name = name}, fn, arg)); /* the spawn site */
}

/* The third name needs escaping, and is not valid UTF-8. */
static void park_fibers(void)
{
    weft_io *read_end, *write_end;
    CHECK_OK(weft_chan_new(&chan, sizeof(long), 0));
    CHECK_OK(weft_pipe(&read_end, &write_end));
    spawn_named("receiver", receive_nested, nullptr);
    spawn_named("in_coroutine", resume_coroutine, nullptr);
    spawn_named("two\nlines \"\xff\\ \xc3\xa9", read_pipe, read_end);
    weft_yield();
}

NOINLINE static void raise_sigtrap(void)
{
    raise(SIGTRAP);
    __asm__ volatile("");
}

static void *run_older_task(void *)
{
    return as_pointer(1);
}

static void *run_newest_task(void *)
{
    return as_pointer(2);
}

/* Leaves one task that has become a fiber, and five that are pending. */
static void spawn_tasks(void)
{
    static weft_task promoted, older[4], newest;
    weft_task_spawn(&promoted, sleep_forever, nullptr);
    weft_yield();
    for (int i = 0; i < 4; i++)
        weft_task_spawn(&older[i], run_older_task, nullptr);
    weft_task_spawn(&newest, run_newest_task, nullptr);
}

static void dump_pending_tasks(void)
{
    spawn_tasks();
    CHECK_OK(weft_dump(STDOUT_FILENO));
    exit(0);
}

static void trap_with_parked_fibers(void)
{
    park_fibers();
    spawn_tasks();
    spawn_named("unstarted", return_argument, nullptr);
    raise_sigtrap();
    puts("resumed");
    exit(0);
}

static weft_mutex mutex;

static void *lock_mutex(void *)
{
    weft_mutex_lock(&mutex);
    return nullptr;
}

static void *hold_mutex(void *locked_event)
{
    weft_mutex_lock(&mutex);
    weft_event_set(locked_event);
    for (;;)
        pause();
    return nullptr;
}

static void *join_sleeper(void *)
{
    weft_fiber *sleeper;
    CHECK_OK(weft_spawn_with(&sleeper, &(weft_attr){.name = "sleeper"}, sleep_forever, nullptr));
    return as_pointer(weft_join(sleeper, nullptr));
}

/* Covers the kinds of wait subject, and of stack, that park_fibers does not. */
static void dump_wait_subjects(void)
{
    static weft_event locked_event;
    static char user_stack[64 << 10];
    start_thread(hold_mutex, &locked_event);
    CHECK_OK(weft_event_wait(&locked_event));
    weft_attr attr = {.name = "locker", .stack = {user_stack, sizeof user_stack}};
    CHECK_OK(weft_spawn_with(nullptr, &attr, lock_mutex, nullptr)); /* on a user stack */
    spawn_named("joiner", join_sleeper, nullptr);
    weft_yield();
    CHECK_OK(weft_dump(STDOUT_FILENO));
    raise_sigtrap();
    exit(0);
}

static void wait_for_signal(void)
{
    park_fibers();
    puts("parked");
    fflush(stdout);
    weft_sleep(WEFT_NEVER);
}

static void *receive_directly(void *unused)
{
    (void)unused;
    return as_pointer(receive_item(1) + 1);
}

static void dump_many_fibers(void)
{
    park_fibers();
    for (long i = 0; i < repeat_count; i++)
        CHECK_OK(weft_spawn(nullptr, i % 100 ? receive_directly : receive_nested, nullptr));
    weft_yield();
    int64_t start = weft_now();
    CHECK_OK(weft_dump(STDOUT_FILENO));
    fprintf(stderr, "the dump took %d ms\n", (int)((weft_now() - start) / WEFT_MS));
    CHECK_EQ(weft_dump(-1), -EBADF);
    exit(0);
}

static void *switch_until_cancelled(void *index)
{
    while (!weft_cancelled()) {
        weft_yield();
        if ((long)index % 4 == 0)
            weft_join(spawn(return_argument, nullptr), nullptr);
        else if ((long)index % 4 == 1)
            weft_sleep(WEFT_US);
    }
    return nullptr;
}

static void dump_running_fibers(void)
{
    weft_scope scope;
    weft_scope_open(&scope, WEFT_NEVER);
    for (long i = 0; i < 200; i++)
        CHECK_OK(weft_scope_spawn(&scope, switch_until_cancelled, as_pointer(i)));
    for (int i = 0; i < 10; i++) {
        weft_sleep(WEFT_MS);
        CHECK_OK(weft_dump(STDOUT_FILENO));
    }
    weft_scope_cancel(&scope);
    weft_scope_close(&scope);
}

NOINLINE static void spin_on_cpu(void)
{
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 4;) {
        for (volatile long i = 0; i < 100000; i++)
            continue;
    }
}

NOINLINE static void block_thread(void)
{
    CHECK_OK(usleep(400000)); /* the watchdog must not interrupt it */
}

static void *run_cpu_bound(void *unused)
{
    spin_on_cpu();
    return unused;
}

static void *run_blocking_call(void *unused)
{
    block_thread();
    return unused;
}

static void stall_worker(void)
{
    spawn_named("cpu_bound", run_cpu_bound, nullptr);
    spawn_named("in_syscall", run_blocking_call, nullptr);
}

#define DEFINE_CPU_BOUND_FIBER(name)              \
    NOINLINE static void name##_work(void)        \
    {                                             \
        for (volatile long i = 0; i < 20000; i++) \
            continue;                             \
        name##_call_count++;                      \
        weft_now();                               \
    }                                             \
    static void *name##_fiber(void *unused)       \
    {                                             \
        for (int i = 0; i < 5000; i++) {          \
            name##_work();                        \
            weft_yield();                         \
        }                                         \
        return unused;                            \
    }

static volatile long left_call_count, right_call_count;
DEFINE_CPU_BOUND_FIBER(left)
DEFINE_CPU_BOUND_FIBER(right)

static void alternate_two_fibers(void)
{
    spawn_named("left", left_fiber, nullptr);
    spawn_named("right", right_fiber, nullptr);
}

static void *print_select_results(void *index)
{
    weft_case cases[] = {weft_case_send(chan, &index), weft_case_recv(chan, &(long){0})};
    for (int i = 0; i < 5; i++) {
        WEFT_WITH_TIMEOUT (WEFT_MS, nullptr)
            printf("%ld:%d@%lld ", (long)index, weft_select(cases, 2), (long long)weft_now());
    }
    return nullptr;
}

static void select_concurrently(void)
{
    CHECK_OK(weft_chan_new(&chan, sizeof(long), 0));
    join(spawn_on(1, return_argument, nullptr));
    spawn_and_sum(5, print_select_results);
}

static void sleep_one_hour(void)
{
    int64_t start = weft_now();
    for (int i = 0; i < 3600; i++)
        CHECK_OK(weft_sleep(WEFT_SEC));
    printf("%d\n", (int)((weft_now() - start) / WEFT_SEC));

    /* While a fiber waits for I/O, the virtual clock advances in real time. */
    weft_io *read_end, *write_end;
    CHECK_OK(weft_pipe(&read_end, &write_end));
    WEFT_WITH_TIMEOUT (5 * WEFT_MS, nullptr)
        CHECK_EQ(read_pipe(read_end), -ETIMEDOUT + 1);
    weft_close(read_end);
    weft_close(write_end);
}

static void exit_with_parked_fibers(void)
{
    park_fibers();
    CHECK_OK(weft_chan_send(chan, &(long){1}));
    weft_yield();
    exit(0);
}

static void *receive_all(void *unused)
{
    for (long i = 0; i < repeat_count; i++)
        CHECK_OK(weft_chan_recv(chan, &(long){0}));
    return unused;
}

/* Wakes one fiber `repeat_count` times by direct joins, and about as often through a channel. */
static void wake_repeatedly(void)
{
    for (long i = 0; i < repeat_count; i++)
        join(spawn(return_argument, nullptr));
    CHECK_OK(weft_chan_new(&chan, sizeof(long), 0));
    weft_fiber *receiver = spawn(receive_all, nullptr);
    for (long i = 0; i < repeat_count; i++)
        CHECK_OK(weft_chan_send(chan, &i));
    join(receiver);
    weft_chan_free(chan);
}

static const struct {
    const char *name;
    void (*body)(void);
    unsigned worker_count;
} scenarios[] = {
    {"trap", trap_with_parked_fibers, 1},
    {"wait_subjects", dump_wait_subjects, 1},
    {"wait_for_signal", wait_for_signal, 1},
    {"dump_many", dump_many_fibers, 1},
    {"dump_running", dump_running_fibers, 3},
    {"dump_tasks", dump_pending_tasks, 1},
    {"stall", stall_worker, 1},
    {"alternate", alternate_two_fibers, 1},
    {"select", select_concurrently, 2},
    {"sleep_one_hour", sleep_one_hour, 1},
    {"exit", exit_with_parked_fibers, 1},
    {"wake", wake_repeatedly, 1},
};

int main(int argc, char **argv)
{
    repeat_count = argc > 2 ? strtol(argv[2], nullptr, 10) : 0;
    for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof scenarios[0]; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            run_body(scenarios[i].worker_count, true, scenarios[i].body);
            if (scenarios[i].body == wake_repeatedly) /* a second scheduler reuses the fiber ids */
                run_body(1, false, wake_repeatedly);
            return 0;
        }
    }
    return 2;
}

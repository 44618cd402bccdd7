/* The parts of the harness that need a scheduler. */
#include "harness.h"

#include <pthread.h>
#include <unistd.h>

static void *call_body(void *body)
{
    (*(void (**)(void))body)();
    return nullptr;
}

void run_body_with(weft_config config, void (*body)(void))
{
    CHECK_OK(weft_run(&config, call_body, (void *)&body, nullptr));
}

void run_body(unsigned workers, bool migrate, void (*body)(void))
{
    run_body_with((weft_config){.workers = workers, .migrate = migrate}, body);
}

void run_body_in_all_modes(void (*body)(void))
{
    static const weft_config configs[] = {
        {.workers = 1},
        {.workers = 2},
        {.workers = 2, .migrate = true},
        {.workers = 8},
        {.workers = 8, .migrate = true},
    };
    for (size_t i = 0; i < sizeof configs / sizeof configs[0]; i++) {
        printf("%u workers, migrate %d\n", configs[i].workers, configs[i].migrate);
        fflush(stdout);
        run_body(configs[i].workers, configs[i].migrate, body);
    }
}

static void (*aborting_body)(void);

static void run_aborting_body(void)
{
    run_body(1, false, aborting_body);
}

const char *check_abort_in_fiber(void (*body)(void), const char *text)
{
    aborting_body = body;
    return check_death(run_aborting_body, SIGABRT, text);
}

weft_fiber *spawn_with_attr(weft_attr attr, weft_fn fn, void *arg)
{
    weft_fiber *fiber;
    CHECK_OK(weft_spawn_with(&fiber, &attr, fn, arg));
    return fiber;
}

weft_fiber *spawn(weft_fn fn, void *arg)
{
    weft_fiber *fiber;
    CHECK_OK(weft_spawn(&fiber, fn, arg));
    return fiber;
}

weft_fiber *spawn_on(unsigned worker, weft_fn fn, void *arg)
{
    return spawn_with_attr((weft_attr){.pinned = true, .worker = worker}, fn, arg);
}

weft_fiber *spawn_in(weft_sched *sched, weft_fn fn, void *arg)
{
    return spawn_with_attr((weft_attr){.sched = sched}, fn, arg);
}

long join(weft_fiber *fiber)
{
    void *result = nullptr;
    CHECK_OK(weft_join(fiber, &result));
    return (long)result;
}

weft_sched *create_scheduler(unsigned workers)
{
    weft_sched *sched;
    CHECK_OK(weft_sched_new(&sched, &(weft_config){.workers = workers}));
    return sched;
}

uintptr_t start_thread(weft_fn fn, void *arg)
{
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, nullptr, fn, arg));
    return (uintptr_t)thread;
}

long join_thread(uintptr_t thread)
{
    void *result;
    CHECK_OK(pthread_join((pthread_t)thread, &result));
    return (long)result;
}

long spawn_and_sum(long count, weft_fn fn)
{
    weft_fiber **fibers = calloc((size_t)count, sizeof(weft_fiber *));
    CHECK(fibers);
    for (long i = 0; i < count; i++)
        fibers[i] = spawn(fn, as_pointer(i));
    long sum = 0;
    for (long i = 0; i < count; i++)
        sum += join(fibers[i]);
    free(fibers);
    return sum;
}

/* Under the hooks, a sleep would park instead. */
void stall_until_count(const long *count, long expected)
{
    sigset_t no_signals;
    sigemptyset(&no_signals);
    while (LOAD(*count) < expected)
        sigtimedwait(&no_signals, nullptr, &(struct timespec){0, 500 * WEFT_US});
}

static void clear_if_parked(const weft_fiber_info *info, void *arg)
{
    weft_fiber **target = arg;
    if (info->fiber == *target && info->parked)
        *target = nullptr;
}

void wait_until_parked(weft_sched *sched, weft_fiber *fiber)
{
    while (fiber) {
        weft_yield();
        weft_sched_each_fiber(sched, clear_if_parked, (void *)&fiber);
    }
}

void *return_argument(void *value)
{
    return value;
}

void *record_event_fiber(void *event)
{
    record_event((char)(long)event);
    return event;
}

void *sleep_forever(void *unused)
{
    (void)unused;
    return as_pointer(weft_sleep(WEFT_NEVER));
}

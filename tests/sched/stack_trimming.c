/* The stack pages below a long-parked fiber are returned to the system, and no others. */
#include "harness.h"
#include "sched/multi_thread/migration.h"
#include "sched/scheduler.h"

#include <sys/mman.h>
#include <unistd.h>
#include <weft/debug.h>

constexpr size_t DIRTY_SIZE = 48 << 10;
constexpr size_t LARGE_STACK_SIZE = 256 << 10;

/* What one fiber reports about its stack. */
typedef struct {
    uintptr_t dirty_address; /* atomic; in a page that it has used, and no longer does */
    weft_fiber *fiber;
} stack_probe;

static weft_event finish_event;

static bool is_resident(const stack_probe *probe)
{
    unsigned char flags;
    uintptr_t page = LOAD(probe->dirty_address) & -(uintptr_t)getpagesize();
    CHECK_OK(mincore((void *)page, 1, &flags));
    return flags & 1;
}

static void wait_until_trimmed(const stack_probe *probe)
{
    for (int64_t deadline = weft_after(60 * WEFT_SEC);
         !LOAD(probe->dirty_address) || is_resident(probe);) {
        CHECK(weft_now() < deadline);
        CHECK_OK(weft_sleep(10 * WEFT_MS));
    }
}

static void require_observable_residency(void)
{
    if (is_emulated() || getpagesize() > 16 << 10)
        skip("it needs a native kernel with small pages");
    unsetenv("WEFT_TORTURE"); /* which would give each frame its own segment */
}

[[gnu::noinline, gnu::no_sanitize_address]] static void dirty_stack(stack_probe *probe)
{
    volatile char frame[DIRTY_SIZE];
    for (size_t i = 0; i < sizeof frame; i += 512)
        frame[i] = 1;
    STORE(probe->dirty_address, (uintptr_t)frame);
}

/* Calls `fn(arg)` below a frame that must be intact afterwards. On a growable stack, the alloca
 * moves that frame to a large segment. */
[[gnu::noinline]] static void call_below_checked_frame(weft_fn fn, void *arg)
{
    volatile size_t size = 10000;
    volatile char *frame = __builtin_alloca(size);
    for (size_t i = 0; i < size; i++)
        frame[i] = (char)(i | 1);
    fn(arg);
    for (size_t i = 0; i < size; i++)
        CHECK(frame[i] == (char)(i | 1));
}

static void *wait_for_finish(void *unused)
{
    CHECK_OK(weft_event_wait(&finish_event));
    return unused;
}

static void *dirty_and_wait(void *probe)
{
    dirty_stack(probe);
    return wait_for_finish(nullptr);
}

static void *park_on_own_stack(void *probe)
{
    call_below_checked_frame(dirty_and_wait, probe);
    return nullptr;
}

static void *dirty_and_join(void *probe)
{
    dirty_stack(probe);
    return as_pointer(join(spawn(wait_for_finish, nullptr)));
}

static void *park_in_direct_join(void *probe)
{
    call_below_checked_frame(dirty_and_join, probe);
    return nullptr;
}

/* `probes` are for the fiber's stack, and the coroutine's. */
static void *dirty_and_resume(void *probes)
{
    weft_coro *coro;
    CHECK_OK(weft_coro_new(&coro, 0, park_on_own_stack, (stack_probe *)probes + 1));
    dirty_stack(probes);
    CHECK(!weft_coro_resume(coro, nullptr));
    weft_coro_free(coro);
    return nullptr;
}

static void *park_in_coroutine(void *probes)
{
    call_below_checked_frame(dirty_and_resume, probes);
    return nullptr;
}

static void finish_fibers(stack_probe *probes, size_t count)
{
    weft_event_set(&finish_event);
    for (size_t i = 0; i < count; i++) {
        if (probes[i].fiber)
            join(probes[i].fiber);
    }
    finish_event = (weft_event){};
}

static void trim_each_kind_of_parked_fiber(void)
{
    enum { COUNT = 300 };
    static stack_probe probes[COUNT];
    memset(probes, 0, sizeof probes);
    probes[0].fiber = spawn(park_in_coroutine, &probes[0]);
    for (int i = 2; i < COUNT; i++)
        probes[i].fiber = spawn(i % 2 ? park_on_own_stack : park_in_direct_join, &probes[i]);
    for (int i = 0; i < COUNT; i++)
        wait_until_trimmed(&probes[i]);
    finish_fibers(probes, COUNT);
}

TEST(parked_fibers_are_trimmed_and_keep_their_frames)
{
    require_observable_residency();
    run_body(2, true, trim_each_kind_of_parked_fiber);
}

TEST(parked_fibers_are_trimmed_without_batched_advice)
{
    require_observable_residency();
    setenv("WEFT_GUARD", "mprotect", 1);
    run_body(1, false, trim_each_kind_of_parked_fiber);
}

static weft_context fiber_context, bare_context;

static void run_bare_context(void *probe)
{
    park_on_own_stack(probe);
    weft_context_exit(&fiber_context);
}

static void *switch_to_bare_context(void *)
{
    weft_context_switch(&fiber_context, &bare_context);
    return nullptr;
}

/* The stack pointer is then inside the fiber's stack, but above some of its live frames. */
[[gnu::no_sanitize_address]] static void *park_in_nested_context(void *probe)
{
    alignas(16) char memory[96 << 10];
    weft_context_make(&bare_context, (weft_stack){memory, sizeof memory}, run_bare_context, probe);
    call_below_checked_frame(switch_to_bare_context, nullptr);
    return nullptr;
}

static void *dirty_and_sleep_periodically(void *probe)
{
    dirty_stack(probe);
    while (weft_sleep(WEFT_MS) == 0)
        CHECK(is_resident(probe));
    return nullptr;
}

static void spawn_probed(weft_attr attr, weft_fn fn, stack_probe *probe)
{
    CHECK_OK(weft_spawn_with(&probe->fiber, &attr, fn, probe));
}

FIBER_TEST(user_stacks_and_bare_contexts_are_not_trimmed)
{
    require_observable_residency();
    if (is_under_valgrind())
        skip("valgrind cannot follow a switch to a nested stack");
    static stack_probe probes[3];
    weft_stack stack;
    CHECK_OK(weft_stack_alloc(&stack, 0));
    spawn_probed((weft_attr){.stack = stack}, park_on_own_stack, &probes[0]);
    spawn_probed((weft_attr){.stack_size = LARGE_STACK_SIZE}, park_in_nested_context, &probes[1]);
    spawn_probed((weft_attr){}, park_on_own_stack, &probes[2]);
    wait_until_trimmed(&probes[2]);
    CHECK_OK(weft_sleep(100 * WEFT_MS));
    CHECK(is_resident(&probes[0]) && is_resident(&probes[1]));
    finish_fibers(probes, 3);
    weft_stack_free(stack);
}

static weft_sem round_semaphore;

static void *dirty_in_each_round(void *probe)
{
    do
        dirty_stack(probe);
    while (weft_sem_wait(&round_semaphore) == 0);
    return nullptr;
}

/* Returns once the scheduler needs no more polls. */
static void poll_until_idle(weft_sched *sched)
{
    int64_t deadline = 0;
    for (int poll_count = 0; deadline != WEFT_NEVER; poll_count++) {
        CHECK(poll_count < 100);
        CHECK_OK(weft_sleep_until(deadline));
        CHECK_EQ(weft_sched_poll(sched), 1);
        deadline = weft_sched_next_deadline(sched);
    }
}

TEST(trimming_stops_when_done_and_restarts_after_fiber_runs)
{
    require_observable_residency();
    static stack_probe probe;
    weft_sched *sched = create_scheduler(1);
    spawn_probed((weft_attr){.sched = sched, .stack_size = LARGE_STACK_SIZE}, dirty_in_each_round,
                 &probe);
    for (int round = 0; round < 2; round++) {
        CHECK_EQ(weft_sched_poll(sched), 1);
        CHECK(is_resident(&probe));
        poll_until_idle(sched);
        CHECK(!is_resident(&probe));
        CHECK_OK(weft_sem_post(&round_semaphore));
    }
    weft_sched_free(sched);
}

TEST(measured_stacks_are_not_trimmed)
{
    static stack_probe probe;
    weft_sched *sched;
    CHECK_OK(weft_sched_new(&sched, &(weft_config){.workers = 1, .measure_stacks = true}));
    spawn_probed((weft_attr){.sched = sched, .stack_size = LARGE_STACK_SIZE}, dirty_and_wait,
                 &probe);
    poll_until_idle(sched);
    CHECK(weft_fiber_stack_used(probe.fiber) >= DIRTY_SIZE);
    weft_sched_free(sched);
}

TEST(fiber_that_keeps_running_is_not_trimmed)
{
    require_observable_residency();
    static stack_probe probe;
    weft_sched *sched = create_scheduler(1);
    spawn_probed((weft_attr){.sched = sched, .stack_size = LARGE_STACK_SIZE},
                 dirty_and_sleep_periodically, &probe);
    for (int64_t end_time = weft_after(2500 * WEFT_MS); weft_now() < end_time;) {
        CHECK_EQ(weft_sched_poll(sched), 1);
        CHECK_OK(weft_sleep_until(weft_sched_next_deadline(sched)));
    }
    weft_sched_free(sched);
}

/* The trimmer's lock is what keeps another worker from running the fiber during the system call. */
static void lock_parked_fiber_and_check_migration(void)
{
    weft_fiber *fiber = spawn(wait_for_finish, nullptr);
    wait_until_parked(weft_sched_self(), fiber);
    while (!weft_can_migrate_now(fiber))
        weft_yield();
    weft_spin_lock(&fiber->lock);
    CHECK(!weft_can_migrate_now(fiber));
    weft_spin_unlock(&fiber->lock);
    weft_event_set(&finish_event);
    join(fiber);
}

TEST(locked_fiber_cannot_migrate)
{
    skip_if_instrumented();
    run_body(2, true, lock_parked_fiber_and_check_migration);
}

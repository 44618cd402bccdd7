/* The arena, stack measurements, FP modes, and the calls that firmware does not support. */
#include "../scenarios/scenario.h"

enum { FIBER_STACK_SIZE = 3000, FIBER_COUNT = 5 };

static char arena[WEFT_ARENA_BASE +
                  FIBER_COUNT * (WEFT_ARENA_FIBER(FIBER_STACK_SIZE) + WEFT_ARENA_LOCALS) +
                  WEFT_ARENA_CORO(FIBER_STACK_SIZE) + WEFT_ARENA_CHAN(3, 7) + 1];
static weft_chan *chan;
static weft_key key;

static void *wait_on_chan(void *unused)
{
    REQUIRE(weft_local_set(key, &key) == 0);
    weft_chan_recv(chan, nullptr);
    return unused;
}

/* Stops the scheduler with its fibers parked, so that weft_sched_free must release them. */
static void *exhaust_arena(void *unused)
{
    weft_attr named_attr = {.name = "a name that is too long"};
    REQUIRE(weft_local_set(key, &key) == 0);
    for (int round = 0; round < 3; round++) {
        weft_fiber *fibers[FIBER_COUNT - 1];
        for (size_t i = 0; i < FIBER_COUNT - 1; i++)
            REQUIRE(weft_spawn_with(&fibers[i], &named_attr, wait_on_chan, nullptr) == 0);
        REQUIRE(weft_spawn(nullptr, wait_on_chan, nullptr) == -ENOMEM);
        weft_yield();
        REQUIRE(weft_fiber_name(fibers[0])[WEFT_NAME_MAX] == '\0');
        for (size_t i = 0; round < 2 && i < FIBER_COUNT - 1; i++) {
            weft_cancel(fibers[(i * 3) % 4]);
            REQUIRE(weft_join(fibers[(i * 3) % 4], nullptr) == 0);
        }
    }
    weft_sched *second_sched;
    REQUIRE(weft_sched_new(&second_sched, nullptr) == -EBUSY);
    weft_sched_stop(weft_sched_self());
    weft_yield();
    return unused;
}

static void test_arena_is_sized_by_macros_and_fully_freed(void)
{
    weft_coro *coro;
    weft_stack whole_arena;
    REQUIRE(weft_chan_new(&chan, 3, 7) == -ENOMEM && weft_arena_use(nullptr, 100) == -EINVAL);
    REQUIRE(weft_arena_use(arena + 1, sizeof arena - 1) == 0 && weft_key_new(&key, nullptr) == 0);
    REQUIRE(weft_chan_new(&chan, 3, 7) == 0 &&
            weft_coro_new(&coro, FIBER_STACK_SIZE, wait_on_chan, nullptr) == 0);
    REQUIRE(weft_arena_use(arena + 16, 100) == -EBUSY);
    for (int run_index = 0; run_index < 2; run_index++)
        REQUIRE(weft_run(&(weft_config){.stack_size = FIBER_STACK_SIZE}, exhaust_arena, nullptr,
                         nullptr) == -ECANCELED);
    weft_coro_free(coro);
    weft_chan_free(chan);
    REQUIRE(weft_chan_new(&chan, 1, PTRDIFF_MAX / 2) == -ENOMEM);
    REQUIRE(weft_stack_alloc(&whole_arena, sizeof arena - 32) == 0);
    weft_stack_free(whole_arena);
}

__attribute__((noinline)) static void *use_4_kib_of_stack(void *unused)
{
    volatile char frame[4096];
    frame[0] = 1;
    return frame[0] ? unused : nullptr;
}

static void *measure_own_stack(void *unused)
{
    size_t before = weft_fiber_stack_used(weft_self());
    use_4_kib_of_stack(nullptr);
    size_t after = weft_fiber_stack_used(weft_self());
    REQUIRE(before > 0 && before < 2048 && after > 4096 && after < 6000);
    return unused;
}

static void *use_stack_and_yield(void *unused)
{
    return weft_coro_yield(use_4_kib_of_stack(unused));
}

static void *test_stack_high_water_mark(void *unused)
{
    static char user_stack[8003];
    weft_fiber *fiber;
    weft_coro *coro;
    REQUIRE(weft_spawn_with(&fiber, &(weft_attr){.stack = {user_stack + 3, 8000}},
                            measure_own_stack, nullptr) == 0);
    REQUIRE(weft_join(fiber, nullptr) == 0 &&
            weft_join(spawn_fiber(measure_own_stack, nullptr), nullptr) == 0);
    REQUIRE(weft_coro_new(&coro, 8000, use_stack_and_yield, nullptr) == 0 &&
            weft_coro_stack_used(coro) < 100);
    REQUIRE(weft_coro_resume(coro, nullptr) && weft_coro_stack_used(coro) > 4096);
    REQUIRE(weft_coro_set_callbacks(coro, (weft_callbacks){0}) == -ENOTSUP);
    weft_coro_free(coro);
    return unused;
}

static void *sleep_and_receive(void *unused)
{
    weft_sleep(WEFT_MS);
    weft_chan_recv(chan, nullptr);
    return unused;
}

/* The most that a preemption by FreeRTOS saves on the running stack, in bytes. */
#if defined(__arm__) && defined(__ARM_FP)
enum { PREEMPTION_FRAME_SIZE = 216 };
#elif defined(__arm__)
enum { PREEMPTION_FRAME_SIZE = 72 };
#elif defined(__riscv_flen)
enum { PREEMPTION_FRAME_SIZE = 256 };
#elif defined(__riscv)
enum { PREEMPTION_FRAME_SIZE = 124 };
#else
enum { PREEMPTION_FRAME_SIZE = 192 };
#endif

/* No interrupt uses the fiber's stack here, so a real stack needs PREEMPTION_FRAME_SIZE more. */
static void *test_minimum_stack_usage(void *unused)
{
    chan = new_chan(0);
    weft_fiber *fiber = spawn_fiber(sleep_and_receive, nullptr);
    REQUIRE(weft_sleep(2 * WEFT_MS) == 0);
    board_printf(" %d", (int)weft_fiber_stack_used(fiber));
#ifdef __OPTIMIZE__
    REQUIRE(weft_fiber_stack_used(fiber) + PREEMPTION_FRAME_SIZE < WEFT_STACK_MIN);
#endif
    weft_chan_free(chan);
    REQUIRE(weft_join(fiber, nullptr) == 0);
    return unused;
}

#if WEFT_ARCH_FP_MODES
/* Sets the rounding mode to `mode`, and returns the previous one. */
static uint32_t exchange_rounding_mode(uint32_t mode)
{
    uint32_t old;
#ifdef __riscv
    __asm__ volatile("fsrm %0, %1" : "=r"(old) : "r"(mode));
    return old;
#else
    __asm__ volatile("vmrs %0, fpscr" : "=r"(old));
    __asm__ volatile("vmsr fpscr, %0" : : "r"((old & ~(3U << 22)) | mode << 22));
    return old >> 22 & 3;
#endif
}

static void *test_rounding_mode_is_per_fiber(void *mode)
{
    REQUIRE(exchange_rounding_mode((uintptr_t)mode) == 0);
    if ((uintptr_t)mode < 3)
        weft_detach(spawn_fiber(test_rounding_mode_is_per_fiber, (char *)mode + 1));
    weft_yield();
    REQUIRE(weft_sleep(WEFT_US) == 0 && exchange_rounding_mode((uintptr_t)mode) == (uintptr_t)mode);
    return nullptr;
}
#endif

#ifdef BOARD_MPS3
/* The loop instruction faults unless FPSCR.LTPSIZE is 4. */
static void *test_counted_loop(void *unused)
{
    unsigned count = 0;
    __asm__ volatile("dls lr, %1\n1:\tadds %0, #1\n\tle lr, 1b"
                     : "+r"(count)
                     : "r"(5)
                     : "lr", "cc");
    REQUIRE(count == 5);
    return unused;
}
#endif

static int wake_count;

static void count_wake(void *)
{
    wake_count++;
}

static void *acquire_permit(void *permit)
{
    return (void *)weft_sem_wait(permit);
}

static void test_poll_from_main_loop(void)
{
    weft_sched *sched;
    weft_fiber *fiber;
    weft_sem permit = {0};
    REQUIRE(weft_sched_new(&sched, &(weft_config){.workers = 2}) == -EINVAL);
    REQUIRE(weft_sched_new(&sched, &(weft_config){.on_wake = count_wake}) == 0);
    REQUIRE(weft_sched_start(sched) == -ENOTSUP);
    weft_attr attr = {.sched = sched, .callbacks.enter = count_wake};
    REQUIRE(weft_spawn_with(&fiber, &attr, acquire_permit, &permit) == -ENOTSUP);
    REQUIRE(weft_spawn_with(&fiber, &(weft_attr){.sched = sched}, acquire_permit, &permit) == 0);
    REQUIRE(weft_sched_poll(sched) == 1 && weft_sched_next_deadline(sched) == WEFT_NEVER);
    wake_count = 0;
    REQUIRE(weft_sem_post(&permit) == 0 && wake_count == 1 && weft_sched_poll(sched) == 0);
    REQUIRE(weft_join(fiber, nullptr) == 0);
    weft_sched_free(sched);
}

int main(void)
{
    test_arena_is_sized_by_macros_and_fully_freed();
    run_scenario("high-water mark", test_stack_high_water_mark);
    run_scenario("minimum stack", test_minimum_stack_usage);
#if WEFT_ARCH_FP_MODES
    run_scenario("rounding", test_rounding_mode_is_per_fiber);
#endif
#ifdef BOARD_MPS3
    run_scenario("counted loop", test_counted_loop);
#endif
    test_poll_from_main_loop();
    return 0;
}

/* Interrupts at every instruction of a switch, a wake-up and the entry to idle. */
#include "../scenarios/scenario.h"

/* The fibers' progress per interrupt depends on the compiler and the CPU, so the interrupts
 * continue until both minimums are met. */
enum { MIN_INTERRUPTS = 70000, MAX_INTERRUPTS = 4 * MIN_INTERRUPTS, MIN_ROUNDS = 51 };

static weft_chan *items;
static weft_sem permits;
static volatile weft_waker waker;
static volatile unsigned interrupt_count, send_count, post_count, wake_count;
static volatile unsigned fibers_with_min_rounds;
static volatile bool is_finished;
static uint32_t expected_handler_checksum;

static void do_nothing(void) {}

/* The intervals vary, so that the interrupts drift across the fibers' code. */
static int64_t on_storm_interrupt(void)
{
    static uint32_t random = 1;
    REQUIRE(checksum_deep_frames(interrupt_count % 16 ? 0 : 9, 1, do_nothing) ==
                expected_handler_checksum ||
            interrupt_count % 16);
    int item = (int)send_count;
    if (interrupt_count % 8 == 1)
        send_count += weft_chan_try_send(items, &item) == 0;
    if (interrupt_count % 8 == 3)
        post_count += weft_sem_post(&permits) == 0;
    if (interrupt_count % 8 == 5)
        wake_count += weft_wake((weft_waker){waker.fiber, waker.ticket});
    interrupt_count++;
    if (interrupt_count < (fibers_with_min_rounds < 2 ? MAX_INTERRUPTS : MIN_INTERRUPTS))
        return (random = random * 1664525 + 1013904223) >> 21;
    is_finished = true;
    weft_chan_close(items);
    return WEFT_NEVER;
}

static void *recurse_and_throw(void *depth)
{
    volatile intptr_t remaining_depth = (intptr_t)depth;
    if (remaining_depth < 0)
        return nullptr;
    if (remaining_depth == 0)
        weft_throw(-EIO);
    weft_yield();
    return (char *)recurse_and_throw((void *)(remaining_depth - 1)) + remaining_depth;
}

static void *yield_until_finished(void *unused)
{
    while (!is_finished)
        weft_coro_yield(unused);
    return nullptr;
}

static weft_waitgroup checksums_ready;

/* The first round is before any interrupt, and gives the expected checksums. */
static void *switch_and_check(void *seed)
{
    weft_coro *coro;
    REQUIRE(weft_coro_new(&coro, STACK_SIZE, yield_until_finished, nullptr) == 0);
    uint32_t expected_frame_checksum = checksum_deep_frames(40, (uintptr_t)seed, weft_yield);
    uint32_t expected_register_checksum = checksum_registers_across_yield((uintptr_t)seed);
    weft_waitgroup_done(&checksums_ready);
    unsigned round_count = 0;
    for (; !is_finished; round_count++) {
        fibers_with_min_rounds += round_count == MIN_ROUNDS;
        REQUIRE(checksum_deep_frames(40, (uintptr_t)seed, weft_yield) == expected_frame_checksum);
        REQUIRE(checksum_registers_across_yield((uintptr_t)seed) == expected_register_checksum);
        REQUIRE(weft_try(recurse_and_throw, (void *)10, nullptr) == -EIO);
        for (int i = 0; i < 20; i++) {
            weft_coro_resume(coro, nullptr);
            weft_yield();
        }
    }
    weft_coro_free(coro);
    return (void *)round_count;
}

/* Timeouts race with the handler's sends. */
static void *receive_items(void *)
{
    int count = 0;
    for (int status = 0, item; status != -EPIPE;) {
        WEFT_WITH_TIMEOUT ((count & 31) * WEFT_US + WEFT_MS * (status == -ETIMEDOUT), nullptr)
            status = weft_chan_recv(items, &item);
        REQUIRE(status != 0 || item == count++);
    }
    return (void *)count;
}

static void *acquire_permits(void *)
{
    unsigned count = 0;
    while (weft_sem_wait(&permits) == 0)
        count++;
    while (weft_sem_try_wait(&permits))
        count++;
    return (void *)count;
}

static bool publish_waker(weft_waker new_waker, void *)
{
    uintptr_t saved_mask = weft_board_mask();
    waker = new_waker;
    weft_board_unmask(saved_mask);
    return true;
}

static void *suspend_repeatedly(void *unused)
{
    unsigned count = 0;
    while (weft_suspend(publish_waker, unused) == 0)
        count++;
    return (void *)count;
}

static unsigned join_fiber(weft_fiber *fiber)
{
    void *result;
    REQUIRE(weft_join(fiber, &result) == 0);
    return (uintptr_t)result;
}

static void *test_interrupt_storm(void *unused)
{
    items = new_chan(2);
    expected_handler_checksum = checksum_deep_frames(9, 1, do_nothing);
    weft_waitgroup_add(&checksums_ready, 2);
    weft_fiber *fibers[] = {
        spawn_fiber(switch_and_check, (void *)1), spawn_fiber(switch_and_check, (void *)2),
        spawn_fiber(receive_items, nullptr), spawn_fiber(acquire_permits, nullptr),
        spawn_fiber(suspend_repeatedly, nullptr)};
    REQUIRE(weft_waitgroup_wait(&checksums_ready) == 0);
    board_start_timer(0, on_storm_interrupt);
    REQUIRE(join_fiber(fibers[0]) >= MIN_ROUNDS && join_fiber(fibers[1]) >= MIN_ROUNDS);
    weft_cancel(fibers[3]);
    weft_cancel(fibers[4]);
    REQUIRE(join_fiber(fibers[2]) == send_count && join_fiber(fibers[3]) == post_count &&
            join_fiber(fibers[4]) == wake_count);
    board_printf(" %d sent, %d posted, %d woken", (int)send_count, (int)post_count,
                 (int)wake_count);
    REQUIRE(send_count > 1000 && post_count > 1000 && wake_count > 1000);
    weft_chan_free(items);
    return unused;
}

static int64_t post_once(void)
{
    weft_sem_post(&permits);
    return WEFT_NEVER;
}

/* A wake-up lost on the entry to idle would be delayed until the board's next alarm, 100 ms later.
 */
static void *test_interrupt_at_idle_entry(void *unused)
{
    for (int64_t delay = 0; delay < 6000; delay += 20) {
        for (unsigned offset = 0; offset < 30; offset++) {
            int64_t start = weft_now();
            board_start_timer(delay, post_once);
            for (volatile unsigned i = 0; i < offset; i++)
                continue;
            REQUIRE(weft_sem_wait(&permits) == 0 && weft_now() - start < WEFT_MS);
        }
    }
    return unused;
}

static weft_sched *sched;

static int64_t cancel_then_stop(void)
{
    static int call_count;
    (call_count ? weft_sched_stop : weft_sched_cancel)(sched);
    return call_count++ ? WEFT_NEVER : WEFT_MS;
}

static void *test_interrupt_cancels_and_stops_scheduler(void *unused)
{
    sched = weft_sched_self();
    board_start_timer(WEFT_MS, cancel_then_stop);
    REQUIRE(weft_sleep(WEFT_NEVER) == -ECANCELED);
    while (sched)
        weft_yield();
    return unused;
}

int main(void)
{
    run_scenario("interrupt storm", test_interrupt_storm);
    run_scenario("interrupt at idle entry", test_interrupt_at_idle_entry);
    REQUIRE(weft_run(prepare_config(), test_interrupt_cancels_and_stops_scheduler, nullptr,
                     nullptr) == -ECANCELED);
    return 0;
}

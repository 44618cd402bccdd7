/* Tests the ESP-IDF component against the mock. Times are QEMU's instruction counts. */
#include "mock.h"

#include "../scenarios/scenario.h"

#include <weft/idf.h>

static weft_sem permits;
static char static_memory[8192];

static void run_in_component(weft_fn fn)
{
    REQUIRE(weft_idf_run(nullptr, fn, nullptr, nullptr) == 0);
}

static void *return_argument(void *value)
{
    return value;
}

static void *try_nested_run(void *value)
{
    REQUIRE(weft_idf_run(nullptr, return_argument, nullptr, nullptr) == -EBUSY);
    new_chan(4); /* left in the arena, which must not stop the next run */
    return value;
}

static void test_results_and_errors(void)
{
    mock.is_out_of_memory = true;
    REQUIRE(weft_idf_run(nullptr, return_argument, nullptr, nullptr) == -ENOMEM);
    mock.is_out_of_memory = false;

    void *result = nullptr;
    REQUIRE(weft_idf_run(nullptr, try_nested_run, &result, &result) == 0 && result == &result);
    REQUIRE(weft_idf_run(&(weft_config){.arena_size = 20000}, try_nested_run, nullptr, nullptr) ==
            0);
    REQUIRE(weft_idf_run(&(weft_config){.arena_size = 1 << 20}, return_argument, nullptr,
                         nullptr) == -ENOMEM);
    REQUIRE(weft_idf_run(&(weft_config){.arena = static_memory}, return_argument, nullptr,
                         nullptr) == -EINVAL);
}

static void test_run_frees_task_stack(void)
{
    for (int index = 0; index < 4; index++) {
        mock.is_dual_core = index < 2;
        run_in_component(return_argument);
        REQUIRE(mock.allocated_bytes == 0);
    }
}

static int64_t post_from_interrupt(void)
{
    mock.is_in_interrupt = true;
    weft_sem_post(&permits);
    mock.is_in_interrupt = false;
    return WEFT_NEVER;
}

static void *test_interrupt_wakes_task(void *unused)
{
    for (int64_t delay = 0; delay < 8000; delay += 10) {
        int64_t start = weft_now();
        board_start_timer(delay, post_from_interrupt);
        REQUIRE(weft_sem_wait(&permits) == 0 && weft_now() - start < WEFT_MS);
    }
    return unused;
}

static void *test_sleep_is_not_rounded_to_ticks(void *unused)
{
    for (int64_t duration = 500 * WEFT_US; duration < 25 * WEFT_MS; duration *= 2) {
        int64_t deadline = weft_now() + duration;
        REQUIRE(weft_sleep(duration) == 0);
        REQUIRE((uint64_t)(weft_now() - deadline) < 400 * WEFT_US);
    }
    return unused;
}

enum { BUSY_MILLISECONDS = 3000 };

static void *compute_and_yield(void *unused)
{
    for (int index = 0; index < BUSY_MILLISECONDS; index++) {
        mock_consume_time(WEFT_MS);
        weft_yield();
    }
    return unused;
}

static void *receive_until_closed(void *chan)
{
    while (weft_chan_recv(chan, nullptr) == 0)
        mock_consume_time(WEFT_MS);
    return nullptr;
}

static void *test_busy_fibers_let_idle_task_run(void *unused)
{
    compute_and_yield(nullptr);

    weft_fiber *fiber = spawn_fiber(compute_and_yield, nullptr);
    compute_and_yield(nullptr);
    REQUIRE(weft_join(fiber, nullptr) == 0);

    weft_chan *chan = new_chan(0);
    fiber = spawn_fiber(receive_until_closed, chan);
    for (int index = 0; index < BUSY_MILLISECONDS; index++)
        REQUIRE(weft_chan_send(chan, &index) == 0);
    weft_chan_close(chan);
    REQUIRE(weft_join(fiber, nullptr) == 0);
    REQUIRE(mock.delay_count <= 4 * BUSY_MILLISECONDS / 500);
    return unused;
}

static void *test_sleeping_fiber_is_not_delayed(void *unused)
{
    REQUIRE(weft_sleep(WEFT_MS) == 0);
    mock.delay_count = 0;
    for (int index = 0; index < 200; index++) {
        mock_consume_time(10 * WEFT_MS);
        REQUIRE(weft_sleep(WEFT_MS) == 0);
    }
    REQUIRE(mock.delay_count == 0);
    return unused;
}

static void require_prefix(const char *text, const char *prefix)
{
    for (size_t index = 0; prefix[index]; index++) {
        if (text[index] != prefix[index])
            fail_test(text, __LINE__);
    }
}

static void throw_on_stack_panic(const char *text)
{
    require_prefix(text, "weft: weft_context_make: stack is outside");
    weft_throw(-EIO);
}

static void fail_on_entry(void *)
{
    fail_test("the context is never entered", __LINE__);
}

static void *make_context_on_static_memory(void *unused)
{
    weft_context context;
    weft_context_make(&context, (weft_stack){static_memory, sizeof static_memory}, fail_on_entry,
                      nullptr);
    return unused;
}

static void *test_stack_must_be_in_arena(void *unused)
{
    weft_fiber *fiber;
    weft_attr attr = {.stack = {static_memory, sizeof static_memory}};
    REQUIRE(weft_spawn_with(&fiber, &attr, return_argument, nullptr) == -EINVAL);

    REQUIRE(weft_stack_alloc(&attr.stack, 4096) == 0);
    REQUIRE(weft_spawn_with(&fiber, &attr, return_argument, nullptr) == 0);
    REQUIRE(weft_join(fiber, nullptr) == 0);
    attr.stack.size = CONFIG_WEFT_ARENA_SIZE; /* starts in the arena and ends past it */
    REQUIRE(weft_spawn_with(&fiber, &attr, return_argument, nullptr) == -EINVAL);

    mock.on_abort = throw_on_stack_panic;
    REQUIRE(weft_try(make_context_on_static_memory, nullptr, nullptr) == -EIO);
    mock.on_abort = nullptr;
    return unused;
}

static void test_program_keeps_its_arena(void)
{
    REQUIRE(weft_arena_use(static_memory, sizeof static_memory) == 0);
    weft_chan *first = new_chan(1);
    REQUIRE(weft_idf_run(nullptr, return_argument, nullptr, nullptr) == -EBUSY);
    weft_chan *second = new_chan(1);
    REQUIRE(second != first);
    weft_chan_free(first);
    weft_chan_free(second);

    run_in_component(try_nested_run); /* the arena is empty, so this run succeeds */
    first = new_chan(1);
    REQUIRE((uintptr_t)first - (uintptr_t)static_memory < sizeof static_memory);
    weft_chan_free(first);
}

static void exit_on_run_panic(const char *text)
{
    require_prefix(text, "weft: weft_run: under ESP-IDF, call weft_idf_run");
    board_exit(0);
}

static void *sleep_once(void *unused)
{
    weft_sleep(WEFT_MS);
    return unused;
}

/* Ends the program. */
WEFT_NORETURN static void test_weft_run_panics(void)
{
    mock.on_abort = exit_on_run_panic;
    weft_run(&(weft_config){.stack_size = 4096}, sleep_once, nullptr, nullptr);
    fail_test("weft_run panics", __LINE__);
}

int main(void)
{
    test_results_and_errors();
    test_run_frees_task_stack();
    run_in_component(test_interrupt_wakes_task);
    run_in_component(test_sleep_is_not_rounded_to_ticks);
    run_in_component(test_busy_fibers_let_idle_task_run);
    run_in_component(test_sleeping_fiber_is_not_delayed);
    run_in_component(test_stack_must_be_in_arena);
    test_program_keeps_its_arena();
    test_weft_run_panics();
}

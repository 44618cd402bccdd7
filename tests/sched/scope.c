/* Scopes: children, deadlines, cancellation and shielding. */
#include "harness.h"

static long count;

static void *sleep_and_count(void *unused)
{
    CHECK_OK(weft_sleep(100 * WEFT_US));
    ADD(count, 1);
    return unused;
}

static void *expect_interruption_and_count(void *expected)
{
    CHECK_EQ(weft_sleep(WEFT_NEVER), expected);
    CHECK_EQ(weft_cancelled(), expected);
    ADD(count, 1);
    return nullptr;
}

static void spawn_children(weft_scope *scope, long child_count, weft_fn fn, long arg)
{
    STORE(count, 0);
    while (child_count--)
        CHECK_OK(weft_scope_spawn(scope, fn, as_pointer(arg)));
}

PARALLEL_TEST(close_waits_for_all_children)
{
    weft_scope scope;
    weft_scope_open_for(&scope, 100 * WEFT_SEC);
    spawn_children(&scope, 100, sleep_and_count, 0);
    CHECK_OK(weft_scope_close(&scope));
    CHECK_EQ(count, 100);
}

PARALLEL_TEST(expired_deadline_affects_owner_and_children_permanently)
{
    weft_scope scope;
    int64_t deadline = weft_after(2 * WEFT_MS);
    weft_scope_open(&scope, deadline);
    spawn_children(&scope, 50, expect_interruption_and_count, -ETIMEDOUT);
    CHECK_EQ(weft_sleep(WEFT_NEVER), -ETIMEDOUT);
    CHECK(weft_now() >= deadline);
    weft_scope_set_deadline(&scope, WEFT_NEVER);
    CHECK_EQ(weft_sleep(0), -ETIMEDOUT);
    CHECK_OK(weft_scope_spawn(&scope, expect_interruption_and_count, as_pointer(-ETIMEDOUT)));
    CHECK_EQ(weft_scope_close(&scope), -ETIMEDOUT);
    CHECK_EQ(count, 51);
    CHECK_OK(weft_sleep(1));
}

PARALLEL_TEST(cancel_propagates_to_children_but_not_unscoped_fibers)
{
    weft_scope scope;
    weft_scope_open(&scope, WEFT_NEVER);
    spawn_children(&scope, scale_count(20000), expect_interruption_and_count, -ECANCELED);
    weft_fiber *unscoped = spawn(sleep_and_count, nullptr);
    weft_yield();
    weft_scope_cancel(&scope);
    CHECK_EQ(weft_scope_close(&scope), -ECANCELED);
    join(unscoped);
    CHECK_EQ(count, scale_count(20000) + 1);
}

FIBER_TEST(close_reports_only_interruptions_that_calls_observed)
{
    weft_scope outer;
    weft_scope inner;
    weft_scope_open(&outer, 0);
    weft_scope_cancel(&outer);
    CHECK_OK(weft_scope_close(&outer));

    weft_scope_open_for(&outer, 100 * WEFT_SEC);
    weft_scope_open_for(&inner, WEFT_MS);
    CHECK_EQ(weft_sleep(WEFT_NEVER), -ETIMEDOUT);
    CHECK_EQ(weft_scope_close(&inner), -ETIMEDOUT);
    CHECK_OK(weft_scope_close(&outer));

    weft_scope_open_for(&outer, WEFT_MS);
    weft_scope_open_for(&inner, 100 * WEFT_SEC);
    CHECK_EQ(weft_sleep(WEFT_NEVER), -ETIMEDOUT);
    CHECK_EQ(weft_scope_close(&inner), -ETIMEDOUT);
    CHECK_EQ(weft_scope_close(&outer), -ETIMEDOUT);
}

static void *send_after_deadline(void *deadline)
{
    weft_chan *chan;
    CHECK_OK(weft_chan_new(&chan, 0, 1));
    while (weft_now() < *(int64_t *)deadline)
        continue;
    CHECK_EQ(weft_chan_send(chan, nullptr), -ETIMEDOUT);
    CHECK_EQ(weft_chan_try_recv(chan, nullptr), -EAGAIN);
    weft_chan_free(chan);
    return nullptr;
}

FIBER_TEST(ready_operation_fails_after_deadline)
{
    weft_scope scope;
    int64_t deadline = weft_after(2 * WEFT_MS);
    weft_scope_open(&scope, deadline);
    CHECK_OK(weft_scope_spawn(&scope, send_after_deadline, &deadline));
    CHECK_EQ(weft_scope_close(&scope), -ETIMEDOUT);
}

static void *clean_up_in_shielded_scope(void *unused)
{
    CHECK_EQ(weft_sleep(WEFT_NEVER), -ECANCELED);
    weft_scope shield;
    weft_scope_open_shielded(&shield, WEFT_NEVER);
    CHECK_OK(weft_scope_spawn(&shield, sleep_and_count, nullptr));
    sleep_and_count(nullptr);
    CHECK_OK(weft_scope_close(&shield));
    weft_scope_open_shielded(&shield, weft_after(WEFT_MS));
    CHECK_EQ(weft_sleep(WEFT_NEVER), -ETIMEDOUT);
    CHECK_EQ(weft_scope_close(&shield), -ETIMEDOUT);
    CHECK_EQ(weft_cancelled(), -ECANCELED);
    return unused;
}

static void *yield_then_clean_up(void *unused)
{
    weft_coro_yield(unused);
    return clean_up_in_shielded_scope(unused);
}

PARALLEL_TEST(shielded_scope_masks_all_cancellation_sources)
{
    weft_scope scope;
    weft_scope_open(&scope, WEFT_NEVER);
    spawn_children(&scope, 1, clean_up_in_shielded_scope, 0);
    weft_scope_cancel(&scope);
    CHECK_EQ(weft_scope_close(&scope), -ECANCELED);

    weft_fiber *fiber = spawn(clean_up_in_shielded_scope, nullptr);
    weft_cancel(fiber);
    join(fiber);

    weft_coro *coro;
    CHECK_OK(weft_coro_new(&coro, 0, yield_then_clean_up, nullptr));
    weft_coro_resume(coro, nullptr);
    weft_coro_cancel(coro);
    weft_coro_free(coro);
    CHECK_OK(weft_cancelled());

    weft_sched_cancel(weft_sched_self());
    clean_up_in_shielded_scope(nullptr);
    CHECK_EQ(count, 8);
}

static void *nest_scopes(void *depth)
{
    if (!depth) {
        STORE(count, 1);
        return sleep_forever(nullptr);
    }
    weft_scope scope;
    weft_scope_open(&scope, WEFT_NEVER);
    CHECK_OK(weft_scope_spawn(&scope, nest_scopes, as_pointer((long)depth - 1)));
    CHECK_EQ(weft_scope_close(&scope), -ECANCELED);
    return nullptr;
}

PARALLEL_TEST(cancel_propagates_through_deeply_nested_scopes)
{
    weft_scope scope;
    weft_scope_open(&scope, WEFT_NEVER);
    spawn_children(&scope, 1, nest_scopes, scale_count(10000));
    while (!LOAD(count))
        weft_yield();
    weft_scope_cancel(&scope);
    CHECK_EQ(weft_scope_close(&scope), -ECANCELED);
}

static void *shorten_deadline(void *scope)
{
    CHECK_OK(weft_sleep(WEFT_MS));
    weft_scope_set_deadline(scope, weft_after(WEFT_MS));
    return nullptr;
}

static void *cancel_after_sleep(void *scope)
{
    CHECK_OK(weft_sleep(WEFT_MS));
    weft_scope_cancel(scope);
    return nullptr;
}

static void check_changes_from_another_thread(void)
{
    for (int is_deadline_change = 0; is_deadline_change < 2; is_deadline_change++) {
        weft_scope scope;
        weft_scope_open(&scope, WEFT_NEVER);
        uintptr_t thread =
            start_thread(is_deadline_change ? shorten_deadline : cancel_after_sleep, &scope);
        CHECK_EQ(weft_sleep(WEFT_NEVER), is_deadline_change ? -ETIMEDOUT : -ECANCELED);
        CHECK_EQ(weft_scope_close(&scope), is_deadline_change ? -ETIMEDOUT : -ECANCELED);
        join_thread(thread);
    }
}

TEST(external_thread_can_cancel_scope_or_change_deadline)
{
    run_body_in_all_modes(check_changes_from_another_thread);
    check_changes_from_another_thread();
}

static weft_scope *published_scope;
static bool should_stop;

static void *cancel_published_scopes(void *unused)
{
    for (unsigned spins = 1; !LOAD(should_stop); spins++) {
        weft_scope *scope = LOAD(published_scope);
        if (scope) {
            STORE(published_scope, nullptr);
            weft_scope_cancel(scope);
        } else if (spins % 64 == 0) {
            weft_yield();
        }
    }
    return unused;
}

/* The delay varies when each cancel happens relative to the park. Only the cancel ends a wait. */
FIBER_TEST(million_cancels_racing_with_park_lose_no_wakeup)
{
    weft_chan *empty_chan;
    CHECK_OK(weft_chan_new(&empty_chan, sizeof(long), 1));
    uintptr_t thread = start_thread(cancel_published_scopes, nullptr);
    for (long i = 0; i < scale_count(1000000) / (is_instrumented() ? 10 : 1); i++) {
        weft_scope scope;
        weft_scope_open(&scope, WEFT_NEVER);
        STORE(published_scope, &scope);
        for (long delay = i % 1021; delay > 0; delay--)
            __asm__ volatile("");
        CHECK_EQ(i % 2 ? weft_sleep(WEFT_NEVER) : weft_chan_recv(empty_chan, nullptr), -ECANCELED);
        CHECK_EQ(weft_scope_close(&scope), -ECANCELED);
    }
    STORE(should_stop, true);
    join_thread(thread);
    weft_chan_free(empty_chan);
}

FIBER_TEST(extended_deadline_does_not_fire)
{
    weft_scope scope;
    weft_scope_open_for(&scope, 300 * WEFT_MS);
    weft_scope_set_deadline(&scope, weft_after(100 * WEFT_SEC));
    CHECK_OK(weft_sleep(350 * WEFT_MS));
    CHECK_OK(weft_scope_close(&scope));
}

static weft_event spawning_done;

static void *spawn_from_external_thread(void *scope)
{
    for (int i = 0; i < 100; i++)
        CHECK_OK(weft_scope_spawn(scope, sleep_and_count, nullptr));
    weft_event_set(&spawning_done);
    return nullptr;
}

static void *wait_for_spawning(void *unused)
{
    CHECK_OK(weft_event_wait(&spawning_done));
    return unused;
}

PARALLEL_TEST(external_thread_can_spawn_children_during_close)
{
    weft_scope scope;
    weft_scope_open(&scope, WEFT_NEVER);
    weft_event_reset(&spawning_done);
    spawn_children(&scope, 1, wait_for_spawning, 0);
    uintptr_t thread = start_thread(spawn_from_external_thread, &scope);
    CHECK_OK(weft_scope_close(&scope));
    CHECK_EQ(count, 100);
    join_thread(thread);
    CHECK_EQ(weft_scope_spawn(&scope, return_argument, nullptr), -EINVAL);
}

static void *spin_until_cancelled(void *unused)
{
    while (!weft_cancelled())
        continue;
    return unused;
}

PARALLEL_TEST(timed_out_join_cancels_and_awaits_target)
{
    weft_scope scope;
    void *result;
    weft_scope_open_for(&scope, WEFT_MS);
    CHECK_EQ(weft_join(spawn(spin_until_cancelled, &scope), &result), -ETIMEDOUT);
    CHECK(result == &scope);
    CHECK_EQ(weft_join(spawn(sleep_forever, nullptr), &result), -ETIMEDOUT);
    CHECK_EQ(result, -ECANCELED);
    weft_fiber *finished = spawn(return_argument, nullptr);
    while (!weft_done(finished))
        weft_yield();
    join(finished);
    CHECK_EQ(weft_scope_close(&scope), -ETIMEDOUT);
}

TEST(non_worker_scope_supports_timeout_but_not_children)
{
    weft_sched *sched = create_scheduler(1);
    CHECK_OK(weft_sched_start(sched));
    weft_scope scope;
    weft_scope_open_for(&scope, WEFT_MS);
    CHECK_EQ(weft_spawn_with(nullptr, &(weft_attr){.sched = sched, .scope = &scope},
                             return_argument, nullptr),
             -EINVAL);
    CHECK_EQ(weft_join(spawn_in(sched, sleep_forever, nullptr), nullptr), -ETIMEDOUT);
    CHECK_EQ(weft_scope_close(&scope), -ETIMEDOUT);
    weft_sched_free(sched);
}

static int return_from_block(int *status)
{
    WEFT_WITH_TIMEOUT (WEFT_MS, status) {
        WEFT_WITH_TIMEOUT (100 * WEFT_SEC, nullptr) {
            return weft_sleep(WEFT_NEVER);
        }
    }
    return 0;
}

FIBER_TEST(timeout_block_closes_on_every_exit_path)
{
    int status = 1;
    CHECK_EQ(return_from_block(&status), -ETIMEDOUT);
    CHECK_EQ(status, -ETIMEDOUT);
    WEFT_WITH_TIMEOUT (100 * WEFT_SEC, &status) {
        record_event('a');
        break;
    }
    CHECK_OK(status);
    WEFT_WITH_TIMEOUT (0, &status)
        record_event('b');
    CHECK_OK(weft_cancelled());
    CHECK_EVENTS("ab");
}

static weft_scope scopes[2];

static void leave_scope_open(void)
{
    weft_scope_open(&scopes[0], WEFT_NEVER);
}

static void close_out_of_order(void)
{
    leave_scope_open();
    weft_scope_open(&scopes[1], WEFT_NEVER);
    weft_scope_close(&scopes[0]);
}

static void *yield_with_scope_open(void *unused)
{
    leave_scope_open();
    return weft_coro_yield(unused);
}

static void resume_coroutine_with_open_scope(void)
{
    weft_coro *coro;
    CHECK_OK(weft_coro_new(&coro, 0, yield_with_scope_open, nullptr));
    weft_coro_resume(coro, nullptr);
}

static void fail_with_positive_error(void)
{
    weft_scope scope;
    weft_scope_open(&scope, WEFT_NEVER);
    weft_scope_fail(&scope, 5);
}

TEST(misuse_aborts)
{
    CHECK(strstr(check_abort_in_fiber(leave_scope_open, "with a scope open"), "\"main\""));
    CHECK(strstr(check_abort_in_fiber(close_out_of_order, "weft_scope_close: scope 0x"),
                 " is not the innermost"));
    check_abort_in_fiber(fail_with_positive_error,
                         "weft_scope_fail: error is 5, expected a negative errno value");
    check_abort_in_fiber(resume_coroutine_with_open_scope, "weft_coro_yield");
}

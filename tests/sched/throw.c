/* weft_throw in fibers and scopes. */
#include "harness.h"

static void *throw_argument(void *error)
{
    weft_throw((int)(long)error);
}

static void block_and_count(void *counter)
{
    weft_yield();
    ADD(*(long *)counter, 1);
}

typedef struct {
    long depth, cleanup_count;
    int error;
} recursion_state;

static void *recurse_and_throw(void *arg)
{
    static weft_fn volatile recurse = recurse_and_throw;
    recursion_state *state = arg;
    if (!state->depth--)
        weft_throw(state->error);
    weft_cleanup node;
    weft_cleanup_push(&node, block_and_count, &state->cleanup_count);
    CHECK_OK(weft_sleep(state->depth % 7 == 0));
    recurse(state);
    weft_cleanup_pop(&node, false);
    return nullptr;
}

static void *catch_own_error(void *index)
{
    recursion_state state = {20, 0, -1 - (int)(long)index};
    CHECK_EQ(weft_try(recurse_and_throw, &state, nullptr), state.error);
    return as_pointer(state.cleanup_count);
}

PARALLEL_TEST(throw_reaches_handler_of_current_fiber)
{
    CHECK_EQ(spawn_and_sum(50, catch_own_error), 50 * 20);
}

PARALLEL_TEST(uncaught_throw_is_returned_by_join_wait_and_run)
{
    CHECK_EQ(weft_join(spawn(throw_argument, as_pointer(-EIO)), nullptr), -EIO);
    weft_fiber *fiber = spawn(throw_argument, as_pointer(-EPIPE));
    CHECK_EQ(weft_wait(fiber, nullptr), -EPIPE);
    weft_detach(fiber);
    CHECK_EQ(weft_run(&(weft_config){.workers = 1}, throw_argument, as_pointer(-ENOSPC), nullptr),
             -ENOSPC);
}

static long unwound_count;

static void *throw_when_cancelled(void *unused)
{
    int error = (int)(long)sleep_forever(unused);
    ADD(unwound_count, 1);
    weft_throw(error);
}

static void open_scope_with_sleepers(weft_scope *scope)
{
    STORE(unwound_count, 0);
    weft_scope_open(scope, WEFT_NEVER);
    for (int i = 0; i < 20; i++)
        CHECK_OK(weft_scope_spawn(scope, throw_when_cancelled, nullptr));
}

PARALLEL_TEST(child_error_cancels_siblings_and_is_returned_by_close)
{
    weft_scope scope;
    weft_fiber *child;
    open_scope_with_sleepers(&scope);
    CHECK_OK(
        weft_spawn_with(&child, &(weft_attr){.scope = &scope}, throw_argument, as_pointer(-EIO)));
    CHECK_EQ(weft_scope_close(&scope), -EIO);
    CHECK(weft_done(child));
    CHECK_EQ(weft_join(child, nullptr), -EIO);
    CHECK_EQ(unwound_count, 20);

    open_scope_with_sleepers(&scope);
    weft_scope_fail(&scope, -ENOSPC);
    weft_scope_fail(&scope, -EIO);
    CHECK_EQ(weft_scope_close(&scope), -ENOSPC);
}

static void *throw_through_scope(void *unused)
{
    weft_scope scope;
    open_scope_with_sleepers(&scope);
    WEFT_WITH_TIMEOUT (100 * WEFT_SEC, nullptr)
        weft_throw(-EIO);
    return unused;
}

PARALLEL_TEST(throw_through_scope_cancels_and_awaits_children)
{
    CHECK_EQ(weft_try(throw_through_scope, nullptr, nullptr), -EIO);
    CHECK_EQ(unwound_count, 20);
    CHECK_OK(weft_cancelled());
}

static void throw_while_detached(void)
{
    CHECK_OK(
        weft_spawn_with(nullptr, &(weft_attr){.name = "orphan"}, throw_argument, as_pointer(-5)));
}

static void detach_after_throw(void)
{
    weft_fiber *fiber = spawn(throw_argument, as_pointer(-6));
    weft_yield();
    weft_detach(fiber);
}

static bool throw_in_commit(weft_waker waker, void *unused)
{
    (void)waker, (void)unused;
    weft_throw(-7);
}

static void suspend_and_throw(void)
{
    weft_suspend(throw_in_commit, nullptr);
}

TEST(error_without_receiver_aborts)
{
    CHECK(strstr(check_abort_in_fiber(throw_while_detached, "error -5 was not caught"), "orphan"));
    check_abort_in_fiber(detach_after_throw, "error -6 was not caught");
    check_abort_in_fiber(suspend_and_throw, "by a commit callback");
}

/* How far a change to a scope propagates, and the lower bounds that stand in for deadlines. */
#include "harness.h"

#include "fiber/scope.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static weft_fiber *spawn_child(weft_scope *scope, weft_fn fn, void *arg)
{
    weft_fiber *child;
    CHECK_OK(weft_spawn_with(&child, &(weft_attr){.scope = scope}, fn, arg));
    return child;
}

static void spin_until(int64_t time)
{
    while (weft_now() < time)
        continue;
}

/* Each scope has a page, and only the last three of the caller's stay accessible. */
FIBER_TEST(change_to_inner_scope_does_not_visit_outer_scopes)
{
    constexpr size_t DEPTH = 6;
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(nullptr, DEPTH * page_size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    weft_scope *scopes[DEPTH];
    for (size_t i = 0; i < DEPTH; i++)
        weft_scope_open(scopes[i] = (weft_scope *)(pages + i * page_size), WEFT_NEVER);
    CHECK_OK(mprotect(pages, (DEPTH - 3) * page_size, PROT_NONE));
    weft_scope_set_deadline(scopes[DEPTH - 1], weft_after(3600 * WEFT_SEC));
    weft_scope_cancel(scopes[DEPTH - 2]);
    CHECK_EQ(weft_cancelled(), -ECANCELED);
    CHECK_EQ(weft_scope_close(scopes[DEPTH - 1]), -ECANCELED);
    CHECK_OK(mprotect(pages, DEPTH * page_size, PROT_READ | PROT_WRITE));
    for (size_t i = DEPTH - 1; i--;)
        CHECK_EQ(weft_scope_close(scopes[i]), i == DEPTH - 2 ? -ECANCELED : 0);
    CHECK_OK(munmap(pages, DEPTH * page_size));
}

/* Returns how many of 10,000 deadlines, `step` apart, changed the bound of a child. */
static long count_propagations(int64_t step)
{
    weft_scope scope;
    int64_t deadline = weft_after(20000 * WEFT_SEC);
    weft_scope_open(&scope, deadline);
    weft_fiber *child = spawn_child(&scope, sleep_forever, nullptr);
    long change_count = 0;
    for (int i = 0; i < 10000; i++) {
        int64_t previous_bound = child->inherited_deadline;
        weft_scope_set_deadline(&scope, deadline += step);
        CHECK(child->inherited_deadline <= deadline);
        change_count += child->inherited_deadline != previous_bound;
    }
    weft_scope_cancel(&scope);
    CHECK_EQ(weft_scope_close(&scope), -ECANCELED);
    join(child);
    return change_count;
}

FIBER_TEST(few_deadline_changes_reach_children)
{
    CHECK_EQ(count_propagations(WEFT_SEC), 0);
    CHECK(count_propagations(-WEFT_SEC) <= 4);
}

static void *check_in_own_scope(void *)
{
    weft_scope scope;
    weft_scope_open(&scope, WEFT_NEVER);
    int status = weft_cancelled();
    CHECK_EQ(weft_scope_close(&scope), status);
    return as_pointer(status);
}

/* Opens `scope` with a child whose bound has passed, though the scope's deadline is `deadline`. */
static weft_fiber *open_with_stale_bound(weft_scope *scope, weft_fn fn, int64_t deadline)
{
    for (int64_t duration = WEFT_MS;; duration *= 2) {
        int64_t first_deadline = weft_after(duration);
        weft_scope_open(scope, first_deadline);
        weft_fiber *child = spawn_child(scope, fn, nullptr);
        weft_scope_set_deadline(scope, deadline);
        if (!weft_get_scope_state(scope)->cancel_reason) {
            spin_until(first_deadline);
            return child;
        }
        weft_scope_close(scope); /* the thread was preempted, and `first_deadline` expired */
        weft_detach(child);
    }
}

FIBER_TEST(passed_bound_is_raised_and_fails_no_call)
{
    weft_scope scope;
    int64_t deadline = weft_after(3600 * WEFT_SEC);
    weft_fiber *child = open_with_stale_bound(&scope, check_in_own_scope, deadline);
    while (!weft_done(child))
        weft_yield();
    CHECK_OK(join(child));
    CHECK_EQ(weft_get_scope_state(&scope)->deadline, deadline);
    CHECK_OK(weft_scope_close(&scope));
}

FIBER_TEST(inner_cancellation_is_not_recorded_in_scope_with_passed_bound)
{
    weft_scope outer;
    weft_scope inner;
    weft_detach(open_with_stale_bound(&outer, return_argument, WEFT_NEVER));
    weft_scope_open(&inner, WEFT_NEVER);
    weft_scope_cancel(&inner);
    CHECK_EQ(weft_sleep(0), -ECANCELED);
    CHECK_EQ(weft_scope_close(&inner), -ECANCELED);
    CHECK_OK(weft_scope_close(&outer));
}

/* A thread has no timers, so only the bounds can end its waits. */
TEST(shortened_deadline_of_outer_scope_expires_exactly)
{
    weft_scope outer;
    weft_scope inner;
    weft_scope_open(&outer, WEFT_NEVER);
    weft_scope_open(&inner, WEFT_NEVER);
    int64_t deadline = weft_after(5 * WEFT_MS);
    weft_scope_set_deadline(&outer, deadline);
    CHECK_EQ(weft_sleep(WEFT_NEVER), -ETIMEDOUT);
    CHECK(weft_now() >= deadline);
    CHECK_EQ(weft_get_scope_state(&inner)->cancel_reason, ETIMEDOUT);
    CHECK_EQ(weft_scope_close(&inner), -ETIMEDOUT);
    CHECK_EQ(weft_scope_close(&outer), -ETIMEDOUT);
}

static weft_event set_event;
static int64_t final_deadline;

/* Each call must succeed if it ends before `final_deadline`, and fail if it starts after it. */
static void *poll_in_nested_scopes(void *depth)
{
    weft_scope scope;
    weft_scope_open(&scope, WEFT_NEVER);
    if (depth)
        CHECK_OK(weft_scope_spawn(&scope, poll_in_nested_scopes, as_pointer((long)depth - 1)));
    for (int status = 0; !status; weft_yield()) {
        bool has_expired = weft_now() >= LOAD(final_deadline);
        status = weft_event_wait(&set_event);
        CHECK(status ? status == -ETIMEDOUT && weft_now() >= LOAD(final_deadline) : !has_expired);
    }
    CHECK_EQ(weft_scope_close(&scope), -ETIMEDOUT);
    return nullptr;
}

PARALLEL_TEST(descendants_observe_exact_deadline_despite_rounded_bounds)
{
    weft_scope scope;
    weft_event_set(&set_event);
    weft_scope_open(&scope, WEFT_NEVER);
    weft_fiber *sleeper = spawn_child(&scope, sleep_forever, nullptr);
    STORE(final_deadline, weft_after(20 * WEFT_MS));
    weft_scope_set_deadline(&scope, final_deadline);
    for (long depth = 0; depth < 4; depth++)
        CHECK_OK(weft_scope_spawn(&scope, poll_in_nested_scopes, as_pointer(depth)));
    CHECK_EQ(weft_scope_close(&scope), -ETIMEDOUT);
    CHECK_EQ(join(sleeper), -ETIMEDOUT);
}

static void *fork_and_sleep_until_deadline(void *)
{
    pid_t process = fork();
    if (process == 0)
        _exit(weft_sleep(WEFT_NEVER) != -ETIMEDOUT || weft_now() < final_deadline);
    int status;
    CHECK_EQ(waitpid(process, &status, 0), process);
    return as_pointer(status);
}

FIBER_TEST(forked_child_inherits_exact_deadline)
{
    weft_scope scope;
    final_deadline = weft_after(100 * WEFT_MS);
    weft_scope_open(&scope, final_deadline - 50 * WEFT_MS);
    weft_fiber *child = spawn_child(&scope, fork_and_sleep_until_deadline, nullptr);
    weft_scope_set_deadline(&scope, final_deadline);
    if (weft_get_scope_state(&scope)->cancel_reason) /* preempted past the first deadline */
        final_deadline = 0;
    weft_scope_close(&scope);
    CHECK_OK(join(child));
}

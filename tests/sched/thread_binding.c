/* A fiber that may hold a thread-local address never resumes on another thread. */
#include "harness.h"
#include "sched/multi_thread/migration.h"
#include "sched/scheduler.h"

#include <unistd.h>

static weft_event finish_event;

static void *wait_for_finish(void *unused)
{
    CHECK_OK(weft_event_wait(&finish_event));
    return unused;
}

static weft_context fiber_context, bare_context;

static void suspend_once(void *)
{
    weft_context_switch(&bare_context, &fiber_context);
    wait_for_finish(nullptr);
    weft_context_exit(&fiber_context);
}

static void *resume_context(void *)
{
    weft_context_switch(&fiber_context, &bare_context);
    return nullptr;
}

static void *park_beside_suspended_context(void *)
{
    resume_context(nullptr);
    return wait_for_finish(nullptr);
}

static void *poll_and_park(void *sched)
{
    CHECK_EQ(weft_sched_poll(sched), 1);
    return wait_for_finish(nullptr);
}

static weft_fiber *spawn_until_parked(weft_fn fn, void *arg)
{
    weft_fiber *fiber = spawn(fn, arg);
    wait_until_parked(weft_sched_self(), fiber);
    while (LOAD(fiber->execution.on_cpu))
        weft_yield();
    return fiber;
}

/* `resumer` is parked inside a context that it did not start. */
static void park_fibers_with_bare_context(void)
{
    weft_stack stack;
    CHECK_OK(weft_stack_alloc(&stack, 0));
    weft_context_make(&bare_context, stack, suspend_once, nullptr);
    weft_fiber *starter = spawn_until_parked(park_beside_suspended_context, nullptr);
    weft_fiber *resumer = spawn_until_parked(resume_context, nullptr);
    CHECK(starter->execution.migration_disable_count);
    CHECK(!weft_can_migrate_now(starter) && !weft_can_migrate_now(resumer));
    weft_event_set(&finish_event);
    join(starter);
    join(resumer);
    weft_stack_free(stack);
}

TEST(fiber_with_bare_context_does_not_migrate)
{
    run_body(2, true, park_fibers_with_bare_context);
}

static void park_driver_of_other_scheduler(void)
{
    weft_sched *sched = create_scheduler(1);
    weft_detach(spawn_in(sched, sleep_forever, nullptr));
    weft_fiber *driver = spawn_until_parked(poll_and_park, sched);
    CHECK(driver->execution.migration_disable_count);
    weft_event_set(&finish_event);
    join(driver);
    weft_sched_free(sched);
}

TEST(fiber_that_polls_scheduler_does_not_migrate)
{
    run_body(2, true, park_driver_of_other_scheduler);
}

static void *poll_once(void *sched)
{
    return as_pointer(weft_sched_poll(sched));
}

static void *run_to_completion(void *sched)
{
    return as_pointer(weft_sched_run(sched));
}

static void *record_around_yield(void *unused)
{
    int *volatile address = &errno;
    record_event('a');
    weft_yield();
    CHECK(address == &errno);
    record_event('b');
    return unused;
}

TEST(first_worker_changes_thread_only_without_thread_local_addresses)
{
    weft_sched *sched = create_scheduler(1);
    weft_detach(spawn_in(sched, record_around_yield, nullptr));
    CHECK_EQ(weft_sched_poll(sched), 1);
    CHECK_EQ(join_thread(start_thread(poll_once, sched)), -EBUSY);
    CHECK_EQ(join_thread(start_thread(run_to_completion, sched)), -EBUSY);
    CHECK_EQ(weft_sched_start(sched), -EBUSY);
    CHECK_EVENTS("a");
    CHECK_OK(weft_sched_run(sched));
    weft_detach(spawn_in(sched, record_around_yield, nullptr));
    CHECK_OK(join_thread(start_thread(run_to_completion, sched)));
    CHECK_OK(weft_sched_start(sched));
    join(spawn_in(sched, record_around_yield, nullptr));
    CHECK_EVENTS("ababab");
    weft_sched_free(sched);
}

TEST(first_worker_keeps_thread_for_pinned_fiber)
{
    weft_sched *sched = create_scheduler(1);
    CHECK_OK(weft_spawn_with(nullptr, &(weft_attr){.sched = sched, .pinned = true}, wait_for_finish,
                             nullptr));
    CHECK_EQ(weft_sched_poll(sched), 1);
    CHECK_EQ(weft_sched_start(sched), -EBUSY);
    weft_event_set(&finish_event);
    CHECK_OK(weft_sched_poll(sched));
    weft_sched_free(sched);
}

static void *hold_errno_address_and_wait(void *unused)
{
    int *volatile address = &errno;
    wait_for_finish(unused);
    CHECK(address == &errno);
    return unused;
}

static weft_fiber *child;

static void *spawn_child(void *entry)
{
    child = spawn(*(weft_fn *)entry, nullptr);
    return nullptr;
}

static void *block_worker(void *state)
{
    STORE(*(int *)state, 1);
    while (LOAD(*(int *)state) == 1)
        usleep(100);
    return nullptr;
}

/* Parks a migratable fiber on worker 0, and returns the result of a poll from another thread. */
static long poll_elsewhere_with_parked_fiber(weft_fn entry)
{
    weft_sched *sched;
    CHECK_OK(weft_sched_new(&sched, &(weft_config){.workers = 2, .migrate = true}));
    int blocker_state = 0;
    weft_attr on_other_worker = {.sched = sched, .pinned = true, .worker = 1};
    CHECK_OK(weft_spawn_with(nullptr, &on_other_worker, block_worker, &blocker_state));
    while (!LOAD(blocker_state))
        CHECK_EQ(weft_sched_poll(sched), 1);
    child = nullptr;
    CHECK_OK(weft_spawn_with(nullptr, &(weft_attr){.sched = sched, .pinned = true}, spawn_child,
                             (void *)&entry));
    while (!child || !weft_is_waiting_state(weft_get_state(child)))
        CHECK_EQ(weft_sched_poll(sched), 1);
    CHECK(child->worker == &sched->workers[0]);
    long status = join_thread(start_thread(poll_once, sched));
    STORE(blocker_state, 2);
    weft_sched_free(sched);
    return status;
}

TEST(first_worker_changes_thread_only_if_migratable_fibers_can_move)
{
    skip_if_instrumented();
    CHECK_EQ(poll_elsewhere_with_parked_fiber(wait_for_finish), 1);
    CHECK_EQ(poll_elsewhere_with_parked_fiber(hold_errno_address_and_wait), -EBUSY);
}

/* A worker that holds its lock's bias, and the threads that revoke it. */
#include "seccomp.h"

#include "fiber/scheduler_interface.h"

#include <unistd.h>

static bool is_biased(const weft_worker *worker)
{
    return LOAD(worker->steal_queue.bias.state) == WEFT_BIASED;
}

static void skip_without_barriers(void)
{
    if (!weft_os_has_fast_barrier())
        skip("the system has no membarrier");
}

/* First waits for every other worker to park, since one that is about to park revokes the bias. */
static weft_worker *wait_until_biased(void)
{
    weft_worker *worker = weft_get_current_worker();
    while (LOAD(worker->sched->idle_list.counts) != worker->sched->config.workers - 1)
        weft_os_yield_thread();
    while (!is_biased(worker))
        weft_yield();
    return worker;
}

static bool has_run;

static void *set_has_run(void *unused)
{
    STORE(has_run, true);
    return unused;
}

static void spawn_and_never_switch(void)
{
    weft_worker *worker = wait_until_biased();
    CHECK_OK(weft_spawn(nullptr, set_has_run, nullptr));
    while (!LOAD(has_run))
        weft_os_yield_thread();
    CHECK(!is_biased(worker) && LOAD(worker->steal_queue.bias.penalty) > 0);
}

TEST(steal_revokes_bias_of_unresponsive_worker)
{
    skip_without_barriers();
    run_body(2, false, spawn_and_never_switch);
}

TEST(steal_revokes_bias_after_membarrier_is_denied)
{
    skip_without_barriers();
    skip_without_seccomp();
    deny_system_call(SYS_membarrier, EPERM);
    run_body(2, false, spawn_and_never_switch);
    CHECK(!weft_os_has_fast_barrier());
}

static void *spawn_from_external_thread(void *sched)
{
    weft_detach(spawn_in(sched, set_has_run, nullptr));
    return nullptr;
}

/* Starts a thread that spawns, and returns once it has been forcing a revocation for 20 ms. */
static uintptr_t start_blocked_spawner(weft_worker *worker)
{
    uintptr_t thread = start_thread(spawn_from_external_thread, worker->sched);
    while (!LOAD(worker->steal_queue.bias.penalty))
        weft_os_yield_thread();
    usleep(20000);
    CHECK_EQ(weft_steal_queue_get_length(&worker->steal_queue), 0);
    return thread;
}

FIBER_TEST(revocation_waits_for_end_of_biased_section)
{
    skip_without_barriers();
    weft_worker *worker = wait_until_biased();
    CHECK(weft_begin_biased_section(worker));
    uintptr_t thread = start_blocked_spawner(worker);
    weft_end_biased_section(worker);
    join_thread(thread);
    CHECK_EQ(weft_steal_queue_get_length(&worker->steal_queue), 1);
}

static weft_worker *take_bias_and_deny_barriers(void)
{
    skip_without_barriers();
    skip_without_seccomp();
    weft_worker *worker = wait_until_biased();
    deny_system_call(SYS_membarrier, EPERM);
    deny_system_call(SYS_sched_setaffinity, EPERM);
    return worker;
}

FIBER_TEST(revocation_without_any_barrier_waits_for_owner)
{
    weft_worker *worker = take_bias_and_deny_barriers();
    deny_system_call(SYS_clock_gettime, EPERM); /* so that the owner never appears switched out */
    uintptr_t thread = start_blocked_spawner(worker);
    usleep(30000);
    CHECK_EQ(LOAD(worker->steal_queue.bias.state), WEFT_REVOKING);
    while (!LOAD(has_run))
        weft_yield();
    join_thread(thread);
}

FIBER_TEST(revocation_without_barriers_completes_while_owner_is_in_system_call)
{
    weft_worker *worker = take_bias_and_deny_barriers();
    join_thread(start_thread(spawn_from_external_thread, worker->sched));
    CHECK(!is_biased(worker));
    CHECK_EQ(weft_steal_queue_get_length(&worker->steal_queue), 1);
}

static void *cancel_from_external_thread(void *fiber)
{
    weft_cancel(fiber);
    return nullptr;
}

FIBER_TEST(external_cancellation_revokes_bias)
{
    skip_without_barriers();
    weft_fiber *sleeper = spawn(sleep_forever, nullptr);
    weft_worker *worker = wait_until_biased();
    join_thread(start_thread(cancel_from_external_thread, sleeper));
    CHECK(!is_biased(worker));
    CHECK_EQ(join(sleeper), -ECANCELED);
}

/* The canceller holds the fiber's lock, which the fiber needs to open a scope. */
FIBER_TEST(revocation_without_barriers_completes_while_owner_waits_for_lock)
{
    weft_worker *worker = take_bias_and_deny_barriers();
    uintptr_t thread = start_thread(cancel_from_external_thread, weft_self());
    while (is_biased(worker))
        weft_arch_relax();
    int status = 0;
    WEFT_WITH_TIMEOUT (WEFT_SEC, &status)
        CHECK_EQ(weft_sleep_until(WEFT_NEVER), -ECANCELED);
    join_thread(thread);
}

static weft_chan *chan;

/* These two return the number of items that they transferred. */

static void *send_numbers(void *)
{
    long sent_count = 0;
    while (weft_chan_send(chan, &sent_count) == 0)
        sent_count++;
    return as_pointer(sent_count);
}

static void *receive_numbers(void *)
{
    long received_count = 0;
    for (long item; weft_chan_recv(chan, &item) == 0; received_count++)
        CHECK_EQ(item, received_count);
    weft_chan_close(chan);
    return as_pointer(received_count);
}

TEST(cancelling_biased_rendezvous_loses_no_item_or_wakeup)
{
    skip_without_barriers();
    weft_sched *sched = create_scheduler(1);
    CHECK_OK(weft_sched_start(sched));
    for (long round = 0; round < scale_count(2000); round++) {
        CHECK_OK(weft_chan_new(&chan, sizeof(long), 0));
        weft_fiber *sender = spawn_in(sched, send_numbers, nullptr);
        weft_fiber *receiver = spawn_in(sched, receive_numbers, nullptr);
        while (!is_biased(sched->workers)) {
            STORE(sched->workers->steal_queue.bias.penalty, 0);
            weft_os_yield_thread();
        }
        weft_cancel(receiver);
        CHECK_EQ(join(receiver), join(sender));
        weft_chan_free(chan);
    }
    weft_sched_free(sched);
}

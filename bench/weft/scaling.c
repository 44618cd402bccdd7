/* One workload for each operation that takes a count. Each returns its CPU time in milliseconds. */
#include "bench.h"

#include <poll.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static long item_count, started_count, finished_count;
static weft_scope scope;

/* Waiters */

static weft_mutex mutex;
static weft_cond cond;
static weft_rwlock rwlock;
static weft_sem sem;
static weft_event event;
static weft_waitgroup group;
static weft_barrier barrier;
static weft_once once;
static weft_chan *chan;
static weft_fiber *target;

static int (*child_call)(void);
static int expected_status;

static void *run_child_call(void *unused)
{
    __atomic_add_fetch(&started_count, 1, __ATOMIC_RELAXED);
    REQUIRE(child_call() == expected_status);
    __atomic_add_fetch(&finished_count, 1, __ATOMIC_RELAXED);
    return unused;
}

static void wait_until_started(void)
{
    while (__atomic_load_n(&started_count, __ATOMIC_RELAXED) < item_count)
        weft_yield();
}

/* Opens `scope`, with `item_count` children that block in `call` until it returns `status`. */
static void start_children(int (*call)(void), int status)
{
    child_call = call;
    expected_status = status;
    weft_scope_open(&scope, WEFT_NEVER);
    for (long i = 0; i < item_count; i++)
        REQUIRE(weft_scope_spawn(&scope, run_child_call, nullptr) == 0);
    wait_until_started();
}

static void finish_children(void)
{
    REQUIRE(weft_scope_close(&scope) == (expected_status == -ECANCELED ? -ECANCELED : 0));
    REQUIRE(finished_count == item_count);
}

/* Cancels the children in `call`, and calls `wake` once for each before any of them runs. */
static void wake_cancelled_children(int (*call)(void), void (*wake)(void))
{
    start_children(call, -ECANCELED);
    weft_scope_cancel(&scope);
    for (long i = 0; i < item_count; i++)
        wake();
    finish_children();
}

static int lock_and_unlock_mutex(void)
{
    weft_mutex_lock(&mutex);
    weft_mutex_unlock(&mutex);
    return 0;
}

static void run_mutex(void)
{
    weft_mutex_lock(&mutex);
    start_children(lock_and_unlock_mutex, 0);
    weft_mutex_unlock(&mutex);
    finish_children();
}

static int wait_for_signal(void)
{
    weft_mutex_lock(&mutex);
    int status = weft_cond_wait(&cond, &mutex);
    weft_mutex_unlock(&mutex);
    return status;
}

static void signal_and_broadcast(void)
{
    weft_cond_signal(&cond);
    weft_cond_broadcast(&cond);
}

static void run_cond(void)
{
    wake_cancelled_children(wait_for_signal, signal_and_broadcast);
}

static int lock_for_reading(void)
{
    return weft_rwlock_read_lock(&rwlock);
}

static void run_rwlock(void)
{
    REQUIRE(weft_rwlock_write_lock(&rwlock) == 0);
    start_children(lock_for_reading, -ECANCELED);
    weft_scope_cancel(&scope);
    weft_rwlock_write_unlock(&rwlock);
    finish_children();
}

static int acquire_permit(void)
{
    return weft_sem_wait(&sem);
}

static void post_permit(void)
{
    REQUIRE(weft_sem_post(&sem) == 0);
}

static void run_semaphore(void)
{
    wake_cancelled_children(acquire_permit, post_permit);
}

static int wait_for_event(void)
{
    return weft_event_wait(&event);
}

static void set_event(void)
{
    weft_event_set(&event);
}

static void run_event(void)
{
    wake_cancelled_children(wait_for_event, set_event);
}

static int wait_for_group(void)
{
    return weft_waitgroup_wait(&group);
}

static void empty_and_refill_group(void)
{
    weft_waitgroup_done(&group);
    weft_waitgroup_add(&group, 1);
}

static void run_wait_group(void)
{
    weft_waitgroup_add(&group, 1);
    wake_cancelled_children(wait_for_group, empty_and_refill_group);
}

static int wait_at_barrier(void)
{
    int status = weft_barrier_wait(&barrier, (unsigned)item_count);
    return status == 1 ? 0 : status;
}

static void run_barrier(void)
{
    start_children(wait_at_barrier, 0);
    finish_children();
}

static void yield_and_throw(void *)
{
    wait_until_started();
    weft_yield();
    weft_throw(-EIO);
}

static void *call_once(void *)
{
    return to_pointer(weft_once_call(&once, yield_and_throw, nullptr));
}

static int try_call_once(void)
{
    return weft_try(call_once, nullptr, nullptr);
}

static void run_failing_once(void)
{
    start_children(try_call_once, -EIO);
    finish_children();
}

static int receive_item(void)
{
    return weft_chan_recv(chan, nullptr);
}

static void offer_item(void)
{
    REQUIRE(weft_chan_try_send(chan, &item_count) == -EAGAIN);
}

static void run_channel(void)
{
    chan = new_chan(0);
    wake_cancelled_children(receive_item, offer_item);
    weft_chan_free(chan);
}

static int sleep_until_cancelled(void)
{
    return weft_sleep(WEFT_NEVER);
}

static void *return_after_event(void *)
{
    return to_pointer(wait_for_event());
}

static int wait_for_target(void)
{
    return weft_wait(target, nullptr);
}

static void run_exit_waiters(void)
{
    REQUIRE(weft_spawn(&target, return_after_event, nullptr) == 0);
    start_children(wait_for_target, 0);
    set_event();
    finish_children();
    REQUIRE(weft_join(target, nullptr) == 0);
}

/* Descriptors */

static weft_io *pipe_input;

static int read_and_post(void)
{
    REQUIRE(weft_read(pipe_input, &(char){}, 1) == 1);
    return weft_sem_post(&sem);
}

static void run_handle_readers(void)
{
    int fds[2];
    REQUIRE(pipe(fds) == 0 && weft_adopt(&pipe_input, fds[0]) == 0);
    start_children(read_and_post, 0);
    for (long i = 0; i < item_count; i++)
        REQUIRE(write(fds[1], "x", 1) == 1 && weft_sem_wait(&sem) == 0);
    finish_children();
}

/* poll(2) rejects more entries than the limit on descriptors. */
static void run_poll_repeated(void)
{
    int fds[2];
    struct rlimit limit;
    REQUIRE(pipe(fds) == 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0);
    struct pollfd *entries = calloc((size_t)item_count, sizeof *entries);
    REQUIRE(entries);
    for (long i = 0; i < item_count; i++)
        entries[i] = (struct pollfd){fds[0], POLLIN, 0};
    WEFT_WITH_TIMEOUT (100 * WEFT_MS, nullptr)
        REQUIRE(weft_poll(entries, (size_t)item_count) == -ETIMEDOUT);
    free(entries);
}

/* Select */

static void *send_item(void *last_chan)
{
    return to_pointer(weft_chan_send(last_chan, &item_count));
}

/* Parks in a select ten times, with `cases_per_chan` adjacent cases for each channel. */
static void select_with_cases_per_chan(long cases_per_chan)
{
    long chan_count = (item_count + cases_per_chan - 1) / cases_per_chan;
    REQUIRE(chan_count > 0);
    weft_chan **chans = calloc((size_t)chan_count, sizeof(weft_chan *));
    weft_case *cases = calloc((size_t)item_count, sizeof *cases);
    REQUIRE(chans && cases);
    for (long i = 0; i < chan_count; i++)
        chans[i] = new_chan(0);
    for (long i = 0; i < item_count; i++)
        cases[i] = weft_case_recv(chans[i / cases_per_chan], nullptr);
    for (int round = 0; round < 10; round++) {
        REQUIRE(weft_spawn(nullptr, send_item, chans[chan_count - 1]) == 0);
        REQUIRE(weft_select(cases, (size_t)item_count) / cases_per_chan == chan_count - 1);
    }
    for (long i = 0; i < chan_count; i++)
        weft_chan_free(chans[i]);
    free((void *)chans);
    free(cases);
}

static void run_select_distinct(void)
{
    select_with_cases_per_chan(1);
}

static void run_select_paired(void)
{
    select_with_cases_per_chan(2);
}

static void run_select_identical(void)
{
    select_with_cases_per_chan(item_count);
}

/* Children */

static void change_deadline_for_each_child(int64_t step)
{
    start_children(sleep_until_cancelled, -ECANCELED);
    int64_t deadline = weft_after(3600 * WEFT_SEC);
    for (long i = 0; i < item_count; i++)
        weft_scope_set_deadline(&scope, deadline += step);
    weft_scope_cancel(&scope);
    finish_children();
}

static void run_extend_deadline(void)
{
    change_deadline_for_each_child(WEFT_MS);
}

static void run_shorten_deadline(void)
{
    change_deadline_for_each_child(-WEFT_MS);
}

/* Chains of fibers. Each link returns the length of the chain from itself to the end. */

static void *sleep_at_chain_end(void)
{
    __atomic_store_n(&started_count, item_count, __ATOMIC_RELAXED);
    REQUIRE(sleep_until_cancelled() == -ECANCELED);
    return to_pointer(0);
}

static void *spawn_child_link(void *remaining_count)
{
    if (!remaining_count)
        return sleep_at_chain_end();
    weft_scope own_scope;
    weft_fiber *child;
    void *length;
    weft_scope_open(&own_scope, WEFT_NEVER);
    REQUIRE(weft_spawn_with(&child, &(weft_attr){.scope = &own_scope}, spawn_child_link,
                            to_pointer((long)remaining_count - 1)) == 0);
    REQUIRE(weft_scope_close(&own_scope) == -ECANCELED);
    weft_join(child, &length);
    return to_pointer((long)length + 1);
}

static void *spawn_join_link(void *remaining_count)
{
    if (!remaining_count)
        return sleep_at_chain_end();
    weft_fiber *next;
    void *length;
    REQUIRE(weft_spawn(&next, spawn_join_link, to_pointer((long)remaining_count - 1)) == 0);
    REQUIRE(weft_join(next, &length) == -ECANCELED);
    return to_pointer((long)length + 1);
}

static void cancel_chain(weft_fn spawn_link)
{
    weft_fiber *first;
    void *length;
    REQUIRE(weft_spawn(&first, spawn_link, to_pointer(item_count)) == 0);
    wait_until_started();
    weft_cancel(first);
    REQUIRE(weft_join(first, &length) == 0 && (long)length == item_count);
}

static void run_child_chain(void)
{
    cancel_chain(spawn_child_link);
}

static void run_join_chain(void)
{
    cancel_chain(spawn_join_link);
}

/* Nesting within one fiber */

static weft_scope *nested_scopes;

static void open_nested_scopes(void)
{
    REQUIRE((nested_scopes = calloc((size_t)item_count, sizeof *nested_scopes)));
    for (long i = 0; i < item_count; i++)
        weft_scope_open(&nested_scopes[i], WEFT_NEVER);
}

/* Calls `end` on each scope, innermost first, and checks that it makes a call fail with `status`.
 */
static void end_nested_scopes(void (*end)(weft_scope *), int status)
{
    for (long i = item_count; i--;) {
        end(&nested_scopes[i]);
        REQUIRE(weft_cancelled() == status && weft_scope_close(&nested_scopes[i]) == status);
    }
    free(nested_scopes);
}

static void run_nested_cancel(void)
{
    open_nested_scopes();
    end_nested_scopes(weft_scope_cancel, -ECANCELED);
}

static void expire_scope(weft_scope *expiring)
{
    weft_scope_set_deadline(expiring, 0);
}

static void run_nested_timeout(void)
{
    open_nested_scopes();
    end_nested_scopes(expire_scope, -ETIMEDOUT);
}

static void run_nested_deadlines(void)
{
    open_nested_scopes();
    int64_t deadline = weft_after(3600 * WEFT_SEC);
    for (long i = 0; i < item_count; i++)
        weft_scope_set_deadline(&nested_scopes[i], deadline -= WEFT_MS);
    for (long i = item_count; i--;)
        weft_scope_set_deadline(&nested_scopes[i], deadline -= WEFT_MS);
    end_nested_scopes(weft_scope_cancel, -ECANCELED);
}

static void *open_scopes_and_throw(void *)
{
    open_nested_scopes();
    weft_throw(-EIO);
}

static void run_nested_throw(void)
{
    REQUIRE(weft_try(open_scopes_and_throw, nullptr, nullptr) == -EIO);
    free(nested_scopes);
}

static void count_cleanup(void *)
{
    finished_count++;
}

static void *push_handlers_and_throw(void *handlers)
{
    for (long i = 0; i < item_count; i++)
        weft_cleanup_push((weft_cleanup *)handlers + i, count_cleanup, nullptr);
    weft_throw(-EIO);
}

static void run_cleanup_chain(void)
{
    weft_cleanup *handlers = calloc((size_t)item_count, sizeof *handlers);
    REQUIRE(handlers && weft_try(push_handlers_and_throw, handlers, nullptr) == -EIO);
    REQUIRE(finished_count == item_count);
    free(handlers);
}

static double measure_cpu_ms(void (*run)(void), long count)
{
    item_count = count;
    clock_t start = clock();
    run();
    return (double)(clock() - start) * 1000 / CLOCKS_PER_SEC;
}

// clang-format off
#define FOR_EACH_WORKLOAD(apply)                                                                 \
    apply(mutex) apply(cond) apply(rwlock) apply(semaphore) apply(event) apply(wait_group)       \
    apply(barrier) apply(failing_once) apply(channel) apply(exit_waiters) apply(select_distinct) \
    apply(select_paired) apply(select_identical) apply(extend_deadline) apply(shorten_deadline)  \
    apply(child_chain) apply(join_chain) apply(nested_cancel) apply(nested_timeout)              \
    apply(nested_deadlines) apply(nested_throw) apply(cleanup_chain) apply(handle_readers)       \
    apply(poll_repeated)
// clang-format on

#define DEFINE_MEASUREMENT(name)                  \
    static double bench_##name(long count)        \
    {                                             \
        return measure_cpu_ms(run_##name, count); \
    }
#define DEFINE_TABLE_ENTRY(name) {"scaling_" #name, bench_##name},

FOR_EACH_WORKLOAD(DEFINE_MEASUREMENT)

const workload scaling_workloads[] = {FOR_EACH_WORKLOAD(DEFINE_TABLE_ENTRY){}};

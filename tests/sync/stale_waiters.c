/* A cancelled waiter stays queued until it runs. A wake-up must evict it, so that later wake-ups do
 * not visit it again. */
#include "harness.h"

#include "io/handle.h"
#include "sync/channel.h"
#include "sync/wait_queue.h"

constexpr unsigned WAITER_COUNT = 10;

static weft_fiber *waiters[WAITER_COUNT];

static void park_and_cancel_waiters(weft_fn wait, void *object)
{
    for (unsigned i = 0; i < WAITER_COUNT; i++)
        wait_until_parked(weft_sched_self(), waiters[i] = spawn(wait, object));
    for (unsigned i = 0; i < WAITER_COUNT; i++)
        weft_cancel(waiters[i]);
}

static void join_cancelled_waiters(void)
{
    for (unsigned i = 0; i < WAITER_COUNT; i++)
        CHECK_EQ(join(waiters[i]), -ECANCELED);
}

static void check_evicted_and_join(const void *lock)
{
    CHECK(!((const weft_wait_queue *)lock)->waiters.first);
    join_cancelled_waiters();
}

static void *acquire_permit(void *sem)
{
    return as_pointer(weft_sem_wait(sem));
}

FIBER_TEST(post_evicts_cancelled_waiters)
{
    weft_sem sem = {};
    park_and_cancel_waiters(acquire_permit, &sem);
    CHECK_OK(weft_sem_post(&sem));
    check_evicted_and_join(&sem);
    CHECK(weft_sem_try_wait(&sem) && !weft_sem_try_wait(&sem));
}

static void *lock_for_reading(void *lock)
{
    return as_pointer(weft_rwlock_read_lock(lock));
}

FIBER_TEST(rwlock_unlock_evicts_cancelled_waiters)
{
    weft_rwlock lock = {};
    CHECK_OK(weft_rwlock_write_lock(&lock));
    park_and_cancel_waiters(lock_for_reading, &lock);
    weft_rwlock_write_unlock(&lock);
    check_evicted_and_join(&lock);
    CHECK(weft_rwlock_try_write_lock(&lock));
}

static void *wait_for_signal(void *cond)
{
    weft_mutex mutex = {};
    weft_mutex_lock(&mutex);
    return as_pointer(weft_cond_wait(cond, &mutex));
}

FIBER_TEST(signal_and_broadcast_evict_cancelled_waiters)
{
    weft_cond cond = {};
    park_and_cancel_waiters(wait_for_signal, &cond);
    weft_cond_signal(&cond);
    check_evicted_and_join(&cond);
    park_and_cancel_waiters(wait_for_signal, &cond);
    weft_cond_broadcast(&cond);
    check_evicted_and_join(&cond);
}

static void *receive_item(void *chan)
{
    return as_pointer(weft_chan_recv(chan, nullptr));
}

FIBER_TEST(send_evicts_cancelled_receivers_which_keep_channel_allocated)
{
    weft_chan *chan;
    CHECK_OK(weft_chan_new(&chan, 0, 0));
    park_and_cancel_waiters(receive_item, chan);
    CHECK_EQ(weft_chan_try_send(chan, nullptr), -EAGAIN);
    CHECK(!chan->receivers.first);
    CHECK_EQ(chan->evicted_count, WAITER_COUNT);
    join_cancelled_waiters();
    CHECK_EQ(chan->evicted_count, 0);

    park_and_cancel_waiters(receive_item, chan);
    CHECK_EQ(weft_chan_try_send(chan, nullptr), -EAGAIN);
    weft_chan_free(chan);
    join_cancelled_waiters();
}

static weft_io *read_end, *write_end;

static void post_spurious_event(void)
{
    weft_io_lock(read_end);
    weft_io_post_event(read_end, WEFT_IO_READ, SIZE_MAX);
    weft_io_unlock(read_end);
}

static void *read_byte(void *io)
{
    char byte;
    return as_pointer(weft_read(io, &byte, 1));
}

FIBER_TEST(io_event_evicts_cancelled_waiters)
{
    CHECK_OK(weft_pipe(&read_end, &write_end));
    park_and_cancel_waiters(read_byte, read_end);
    post_spurious_event();
    CHECK(!read_end->source.waiters.first);
    join_cancelled_waiters();
    CHECK_OK(weft_close(read_end));
    CHECK_OK(weft_close(write_end));
}

static void *select_pipe_or_channel(void *chan)
{
    weft_case cases[] = {weft_case_readable(read_end), weft_case_recv(chan, nullptr)};
    return as_pointer(weft_select(cases, 2));
}

FIBER_TEST(select_requeues_evicted_case_after_spurious_event)
{
    weft_chan *chan;
    CHECK_OK(weft_chan_new(&chan, 0, 0));
    CHECK_OK(weft_pipe(&read_end, &write_end));
    weft_fiber *selector = spawn(select_pipe_or_channel, chan);
    wait_until_parked(weft_sched_self(), selector);
    post_spurious_event();
    CHECK_EQ(weft_chan_try_send(chan, nullptr), -EAGAIN);
    wait_until_parked(weft_sched_self(), selector);
    CHECK_EQ(chan->evicted_count, 0);
    CHECK_OK(weft_chan_try_send(chan, nullptr));
    CHECK_EQ(join(selector), 1);
    weft_chan_free(chan);
    CHECK_OK(weft_close(read_end));
    CHECK_OK(weft_close(write_end));
}

static weft_once once;
static weft_event may_throw;

static void wait_and_throw(void *)
{
    CHECK_OK(weft_event_wait(&may_throw));
    weft_throw(-EIO);
}

static void record_run(void *event)
{
    record_event((char)(long)event);
}

static void *call_throwing_once(void *)
{
    return as_pointer(weft_once_call(&once, wait_and_throw, nullptr));
}

static void *catch_and_count_parked_waiters(void *)
{
    CHECK_EQ(weft_try(call_throwing_once, nullptr, nullptr), -EIO);
    long parked_count = 0;
    for (unsigned i = 0; i < WAITER_COUNT; i++)
        parked_count += weft_is_waiting_state(weft_get_state(waiters[i]));
    return as_pointer(parked_count);
}

static void *call_recording_once(void *event)
{
    return as_pointer(weft_once_call(&once, record_run, event));
}

FIBER_TEST(throwing_once_wakes_only_first_waiter)
{
    weft_fiber *thrower = spawn(catch_and_count_parked_waiters, nullptr);
    wait_until_parked(weft_sched_self(), thrower);
    for (unsigned i = 0; i < WAITER_COUNT; i++) {
        waiters[i] = spawn(call_recording_once, as_pointer('a' + i));
        wait_until_parked(weft_sched_self(), waiters[i]);
    }
    weft_event_set(&may_throw);
    CHECK_EQ(join(thrower), WAITER_COUNT - 1);
    for (unsigned i = 0; i < WAITER_COUNT; i++)
        CHECK_OK(join(waiters[i]));
    CHECK_EVENTS("a");
}

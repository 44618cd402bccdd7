#include "sched/multi_thread/parking.h"

#include "os/affinity.h"

void weft_send_to_worker(weft_worker *worker, weft_fiber *fiber)
{
    weft_remote_queue *queue = &worker->head.remote_queue;
    bool is_migratable = fiber && fiber->is_migratable;
    if (fiber)
        weft_fetch_add(&worker->activity.send_count, 1, RELAXED);
    uintptr_t old_word = 0; /* a guess instead of a load, to fetch the cache line once */
    while (!weft_cas(&queue->word, &old_word, weft_remote_word_add(old_word, fiber), ACQ_REL))
        continue;
    if (is_migratable)
        weft_store(&queue->has_migratable, true, RELEASE);
    if (!(old_word & WEFT_REMOTE_PARKED)) {
        weft_call_on_wake_if_needed(old_word, &worker->sched->config);
        return;
    }
    weft_store(&worker->idle.waker_cpu, weft_os_get_current_cpu(), RELAXED);
    weft_reactor *reactor = weft_load(&queue->parked_reactor, ACQUIRE);
    if (reactor) {
        reactor->ops->wake(reactor);
    } else {
        weft_fetch_add(&queue->wake_sequence, 1, RELEASE);
        weft_os_futex_wake(&queue->wake_sequence);
    }
}

void weft_notify_all_workers(weft_sched *sched)
{
    for (unsigned i = 0; i < weft_get_worker_count(sched); i++)
        weft_notify_worker(&sched->workers[i]);
}

void weft_wake_searcher(weft_sched *sched)
{
    weft_idle_state *idle = weft_take_idle_worker(&sched->idle_list);
    if (idle)
        weft_notify_worker(WEFT_CONTAINER_OF(idle, weft_worker, idle));
}

static void wait_on_futex(weft_remote_queue *queue, int64_t deadline)
{
    unsigned sequence;
    do {
        sequence = weft_load(&queue->wake_sequence, ACQUIRE);
    } while (weft_load(&queue->word, RELAXED) == WEFT_REMOTE_PARKED &&
             weft_os_futex_wait(&queue->wake_sequence, sequence, deadline));
}

bool weft_park_worker(weft_worker *worker, int64_t deadline)
{
    weft_assert_on_worker(worker);
    WEFT_ASSERT(!weft_is_biased(&worker->steal_queue.bias));
    weft_remote_queue *queue = &worker->head.remote_queue;
    weft_reactor *reactor = weft_needs_io_poll(&worker->io) ? worker->io.reactor : nullptr;
    weft_store(&queue->parked_reactor, reactor, RELEASE);
    weft_store(&worker->idle.waker_cpu, WEFT_NO_CPU, RELAXED);
    uintptr_t expected = 0;
    if (!weft_cas(&queue->word, &expected, WEFT_REMOTE_PARKED, ACQ_REL))
        return true;
    bool has_events = false;
    if (reactor) {
        has_events = reactor->ops->wait(reactor, deadline);
        worker->io.next_poll_time = 0;
    } else {
        wait_on_futex(queue, deadline);
    }
    return weft_fetch_and(&queue->word, ~WEFT_REMOTE_PARKED, RELAXED) != WEFT_REMOTE_PARKED ||
           has_events;
}

bool weft_was_woken_from_own_cpu(const weft_worker *worker)
{
    unsigned waker_cpu = weft_load(&worker->idle.waker_cpu, RELAXED);
    return waker_cpu != WEFT_NO_CPU && waker_cpu == weft_os_get_current_cpu();
}

void weft_wake_thread_for_recheck(weft_fiber *task)
{
    weft_assert_locked(&task->lock);
    unsigned expected = WEFT_THREAD_BLOCKED;
    if (weft_cas(&task->wake_word, &expected, WEFT_THREAD_RUNNING, RELAXED))
        weft_os_futex_wake(&task->wake_word);
}

/* A pool's lock guards its queue, its idle threads, its counts, and the private fields of its jobs.
 *
 * 1. The caller prepares its wait, enqueues the job, and sees to it that a thread is notified.
 * 2. A thread dequeues the job and makes the caller's wait uninterruptible with a compare-and-swap.
 *    A cancellation that wins first skips the job. A job with `discard` stays cancellable.
 * 3. The thread runs the job without the lock.
 * 4. Under the lock, the thread marks the job done and claims the caller. It then unparks the
 *    caller, or discards a job whose caller has stopped waiting.
 *
 * An idle thread's `state` is its futex word. Relaxed accesses suffice, because the thread takes
 * the pool's lock before it reads a job. */
#include "blocking/thread_pool.h"

#include "base/backoff.h"
#include "os/fork.h"

#include <weft/error.h>
#include <weft/io.h>
#include <weft/scope.h>

constexpr int64_t IDLE_TIMEOUT = 2 * WEFT_SEC;

/* A fiber's next job often arrives within this many spins, which cost less than a futex wake. */
constexpr unsigned IDLE_SPIN_COUNT = 300;

typedef struct {
    WEFT_CACHE_ALIGNED weft_spinlock lock;
    unsigned thread_count;
    weft_list idle_threads;  /* LIFO, so that surplus threads reach IDLE_TIMEOUT */
    unsigned notified_count; /* of threads that will check the queue before they block */
    unsigned busy_thread_count;
    uint64_t completion_count, thread_start_count, thread_failure_count;
    uint64_t total_delay, busy_time; /* unsigned, so that they may wrap */
    weft_job_queue queue;
} thread_pool;

enum : unsigned { SPINNING, SLEEPING, NOTIFIED };

typedef struct {
    weft_link link; /* in `idle_threads` unless `state` is NOTIFIED */
    unsigned state; /* atomic */
} idle_thread;

static thread_pool pools[WEFT_POOL_COUNT];

static void reset_pools(void)
{
    for (size_t i = 0; i < WEFT_POOL_COUNT; i++)
        __builtin_memset(&pools[i], 0, offsetof(thread_pool, queue.clients));
}

__attribute__((constructor)) static void register_fork_handler(void)
{
    static weft_fork_handler handler = {.reset_child = reset_pools};
    weft_os_register_fork_handler(&handler);
}

static weft_blocking_job *pop_job(thread_pool *pool)
{
    weft_assert_locked(&pool->lock);
    return weft_job_queue_pop(&pool->queue);
}

[[nodiscard]] static weft_blocking_job *start_next_job(thread_pool *pool, int64_t now)
{
    for (weft_blocking_job *job; (job = pop_job(pool));) {
        if (job->discard || weft_make_wait_uninterruptible(job->op->task)) {
            job->state = WEFT_JOB_RUNNING;
            pool->busy_thread_count++;
            pool->total_delay += (uint64_t)WEFT_MAX(now - job->submit_time, 0);
            return job;
        }
        weft_job_queue_retire(&pool->queue, job, WEFT_JOB_SKIPPED);
    }
    return nullptr;
}

static void add_idle_thread(thread_pool *pool, idle_thread *self)
{
    weft_assert_locked(&pool->lock);
    weft_store(&self->state, SPINNING, RELAXED);
    weft_list_push_front(&pool->idle_threads, &self->link);
}

/* Becomes idle before the unpark, so that the caller's next job reuses this thread. */
static void finish_job(thread_pool *pool, weft_blocking_job *job, int64_t duration,
                       idle_thread *self)
{
    weft_spin_lock(&pool->lock);
    WEFT_ASSERT(job->state == WEFT_JOB_RUNNING);
    weft_job_queue_retire(&pool->queue, job, WEFT_JOB_DONE);
    pool->busy_thread_count--;
    pool->completion_count++;
    pool->busy_time += (uint64_t)duration;
    weft_op *op = job->op;
    bool is_claimed = op && weft_claim_task(op->task);
    if (pool->queue.ready_jobs.first) {
        weft_store(&self->state, NOTIFIED, RELAXED);
        pool->notified_count++;
    } else {
        add_idle_thread(pool, self);
    }
    weft_spin_unlock(&pool->lock);
    if (is_claimed)
        weft_unpark(op);
    else if (!op)
        job->discard(job);
}

/* Returns false after IDLE_TIMEOUT, having removed the thread from `pool`. A thread stays for as
 * long as a process that it forked does. */
static bool wait_for_notification(thread_pool *pool, idle_thread *self)
{
    for (unsigned i = 0; i < IDLE_SPIN_COUNT && weft_load(&self->state, RELAXED) != NOTIFIED; i++)
        weft_arch_relax();
    unsigned expected = SPINNING;
    if (!weft_cas(&self->state, &expected, SLEEPING, RELAXED))
        return true;
    while (weft_load(&self->state, RELAXED) == SLEEPING &&
           (weft_os_futex_wait(&self->state, SLEEPING, weft_os_get_time() + IDLE_TIMEOUT) ||
            weft_os_thread_has_children()))
        continue;
    weft_spin_lock(&pool->lock);
    bool is_notified = weft_load(&self->state, RELAXED) == NOTIFIED;
    if (!is_notified) {
        weft_list_remove(&pool->idle_threads, &self->link);
        pool->thread_count--;
    }
    weft_spin_unlock(&pool->lock);
    return is_notified;
}

static void run_job(weft_blocking_job *job)
{
    job->thrown_error = weft_try(job->fn, job->arg, &job->result);
}

/* For deadlock detection, a thread counts as idle except while it runs the program's code. In a
 * child that the job forked, nothing is left to return to. */
static void run_user_job(weft_blocking_job *job)
{
    weft_os_add_idle_thread_count(-1);
    unsigned fork_generation = weft_fork_generation;
    weft_os_enter_call_state(job->call_state);
    run_job(job);
    if (fork_generation != weft_fork_generation)
        weft_os_exit_child();
    weft_os_leave_call_state();
    weft_os_add_idle_thread_count(1);
}

static void *run_pool_thread(void *arg);

/* If the spawn fails and leaves `pool` with no thread, every queued job fails with -EAGAIN. */
static void spawn_thread(thread_pool *pool)
{
    if (weft_os_start_service_thread(run_pool_thread, pool) == 0)
        return;
    weft_list failed = {};
    weft_spin_lock(&pool->lock);
    pool->thread_count--;
    pool->notified_count--;
    pool->thread_failure_count++;
    for (weft_blocking_job *job; !pool->thread_count && (job = pop_job(pool));) {
        weft_job_queue_retire(&pool->queue, job, WEFT_JOB_SKIPPED);
        if (weft_claim_task(job->op->task)) {
            job->op->status = -EAGAIN;
            weft_list_push_back(&failed, &job->op->waiter.link);
        }
    }
    weft_spin_unlock(&pool->lock);
    weft_unpark_all(&failed);
}

/* One thread at a time is on its way to the queue, and notifies the next if it leaves a job there.
 * So a burst of short jobs wakes few threads. */
static void notify_thread_and_unlock(thread_pool *pool)
{
    weft_assert_locked(&pool->lock);
    if (pool->notified_count || !pool->queue.ready_jobs.first) {
        weft_spin_unlock(&pool->lock);
        return;
    }
    weft_link *link = weft_list_pop(&pool->idle_threads);
    unsigned *state = link ? &WEFT_CONTAINER_OF(link, idle_thread, link)->state : nullptr;
    bool is_sleeping = state && weft_exchange(state, NOTIFIED, RELAXED) == SLEEPING;
    bool must_spawn = !link && pool->thread_count < WEFT_MAX_POOL_SIZE;
    pool->thread_count += must_spawn;
    pool->notified_count = link || must_spawn;
    weft_spin_unlock(&pool->lock);
    if (is_sleeping)
        weft_os_futex_wake(state);
    if (must_spawn)
        spawn_thread(pool);
}

static void *run_pool_thread(void *arg)
{
    thread_pool *pool = arg;
    idle_thread self;
    weft_os_init_service_thread("weft-pool");
    weft_os_add_idle_thread_count(1);
    weft_spin_lock(&pool->lock);
    pool->thread_start_count++;
    weft_spin_unlock(&pool->lock);
    do {
        int64_t start_time = weft_os_get_real_time();
        weft_spin_lock(&pool->lock);
        WEFT_ASSERT(pool->notified_count > 0);
        pool->notified_count--;
        weft_blocking_job *job = start_next_job(pool, start_time);
        if (!job)
            add_idle_thread(pool, &self);
        notify_thread_and_unlock(pool);
        if (job) {
            (job->call_state ? run_user_job : run_job)(job);
            finish_job(pool, job, weft_os_get_real_time() - start_time, &self);
        }
    } while (wait_for_notification(pool, &self));
    weft_os_add_idle_thread_count(-1);
    return nullptr;
}

/* A running job without `discard` gets here only when the caller's scheduler is being freed. The
 * job may be using the caller's stack, so this waits for it. */
static void dequeue_job(weft_op *op)
{
    thread_pool *pool = op->object;
    weft_blocking_job *job = op->waiter.data;
    weft_spin_lock(&pool->lock);
    for (unsigned attempt = 0; job->state == WEFT_JOB_RUNNING && !job->discard; attempt++) {
        weft_spin_unlock(&pool->lock);
        weft_back_off(attempt);
        weft_spin_lock(&pool->lock);
    }
    if (job->state == WEFT_JOB_THROTTLED || job->state == WEFT_JOB_READY)
        weft_job_queue_remove(&pool->queue, job);
    bool must_discard = job->state != WEFT_JOB_RUNNING && job->discard;
    job->op = nullptr;
    weft_spin_unlock(&pool->lock);
    if (must_discard)
        job->discard(job);
}

/* A scheduler that is freed calls dequeue_job for a woken caller only if its op has a `resume`. */
static weft_execution_context *resume_caller(weft_op *)
{
    return nullptr;
}

static int submit_and_wait(thread_pool *pool, weft_blocking_job *job, weft_op *op)
{
    op->object = pool;
    op->waiter = (weft_waiter){.op = op, .data = job};
    op->resume = resume_caller;
    job->op = op;
    job->submit_time = weft_os_get_real_time(); /* a reading would advance a virtual clock */
    weft_add_external_wait_count(weft_fiber_get_worker(op->task), 1);
    weft_spin_lock(&pool->lock);
    weft_set_wait_reason(op, pool == &pools[WEFT_RESOLVER_POOL] ? WEFT_WAIT_NAME_LOOKUP
                                                                : WEFT_WAIT_BLOCKING_JOB);
    weft_prepare_wait(
        op, job->is_uninterruptible ? WEFT_FIBER_UNINTERRUPTIBLE : WEFT_FIBER_INTERRUPTIBLE,
        dequeue_job);
    weft_job_queue_push(&pool->queue, job);
    notify_thread_and_unlock(pool);
    int error = weft_detail_block(op, weft_park(op));
    weft_add_external_wait_count(weft_fiber_get_worker(op->task), -1);
    return error;
}

static int submit_user_job(weft_blocking_job *job, weft_op *op)
{
    WEFT_ASSERT(!job->discard); /* so it cannot outlive this frame */
    weft_os_call_state call_state;
    weft_os_save_call_state(&call_state);
    job->call_state = &call_state;
    int error = submit_and_wait(&pools[WEFT_USER_POOL], job, op);
    job->call_state = nullptr;
    return error;
}

/* A non-worker thread runs the job itself, unless it is on a coroutine's small stack. */
static bool can_run_inline(const weft_blocking_job *job, const weft_op *op)
{
    return !job->discard && !weft_fiber_get_worker(op->task) &&
           !weft_arch_get_thread_state()->running->coro;
}

int weft_run_blocking(weft_pool_id pool_id, weft_blocking_job *job)
{
    weft_op op;
    weft_fiber *self = weft_op_begin_uninterruptible(&op);
    int error = job->is_uninterruptible ? 0 : weft_report_cancellation(self);
    if (!error && can_run_inline(job, &op)) {
        weft_scope shield;
        weft_scope_open_shielded(&shield, WEFT_NEVER);
        run_job(job);
        return weft_detail_close_childless_scope(&shield);
    }
    if (!error && pool_id == WEFT_USER_POOL)
        return submit_user_job(job, &op);
    if (!error && (error = submit_and_wait(&pools[pool_id], job, &op)) != -EAGAIN)
        return error;
    if (job->discard)
        job->discard(job);
    return error;
}

int weft_blocking(weft_fn fn, void *arg, void **result)
{
    weft_blocking_job job = {.fn = fn, .arg = arg, .client_id = (uintptr_t)fn};
    int error = fn ? weft_run_blocking(WEFT_USER_POOL, &job) : -EINVAL;
    if (!error && !job.thrown_error && result)
        *result = job.result;
    return error ? error : job.thrown_error;
}

int weft_get_pool_metrics(weft_pool_id pool_id, weft_pool_metrics *out)
{
    if ((unsigned)pool_id >= WEFT_POOL_COUNT || !out)
        return -EINVAL;
    thread_pool *pool = &pools[pool_id];
    weft_spin_lock(&pool->lock);
    weft_pool_metrics metrics = {
        .queue_length = pool->queue.length,
        .throttled_count = pool->queue.throttled_count,
        .thread_count = pool->thread_count,
        .busy_thread_count = pool->busy_thread_count,
        .completion_count = pool->completion_count,
        .skip_count = pool->queue.skip_count,
        .thread_start_count = pool->thread_start_count,
        .thread_failure_count = pool->thread_failure_count,
        .total_delay = (int64_t)pool->total_delay,
        .busy_time = (int64_t)pool->busy_time,
    };
    weft_spin_unlock(&pool->lock);
    *out = metrics;
    return 0;
}

#include "sched/multi_thread/virtual_thread.h"

#include "sched/multi_thread/pinning.h"

constexpr unsigned CACHE_CAPACITY = 64;

enum : unsigned { CURRENT_PERIOD, PREVIOUS_PERIOD };

static const weft_virtual_thread_ops *hooks; /* null in a program without them */

void weft_detail_register_hooks(const weft_virtual_thread_ops *ops)
{
    hooks = ops;
}

int weft_configure_for_hooks(weft_config *config)
{
    if (hooks && !config->stack_size)
        config->stack_size = WEFT_STACK_DEFAULT_WITH_HOOKS;
    if (!hooks || config->shared_thread_locals)
        return 0;
    config->migrate = true;
    int error = hooks->check_support();
    return error ? error : (int)WEFT_VIRTUAL_THREADS;
}

void weft_attach_virtual_threads(weft_worker *worker)
{
    weft_virtual_thread_state *state = &worker->virtual_threads;
    state->base.thread_pointer = weft_os_get_thread_pointer();
    state->base.exceptions = worker->head.thread.exceptions;
    state->current = &state->base;
}

/* The pool and the caches */

static weft_virtual_thread *pop_thread(weft_virtual_thread **list)
{
    weft_virtual_thread *thread = *list;
    if (thread)
        weft_store(list, thread->next, RELAXED);
    return thread;
}

static void push_thread(weft_virtual_thread **list, weft_virtual_thread *thread)
{
    thread->next = *list;
    weft_store(list, thread, RELAXED);
}

static void add_to_pool(weft_sched *sched, weft_virtual_thread *thread)
{
    weft_virtual_thread_pool *pool = &sched->virtual_thread_pool;
    weft_spin_lock(&pool->lock);
    push_thread(&pool->lists[CURRENT_PERIOD], thread);
    weft_spin_unlock(&pool->lock);
}

static void release_thread(weft_worker *worker, weft_virtual_thread *thread)
{
    weft_virtual_thread_state *state = &worker->virtual_threads;
    WEFT_ASSERT(thread != state->current && thread != &state->base);
    if (state->cache_count == CACHE_CAPACITY) {
        add_to_pool(worker->sched, thread);
    } else {
        push_thread(&state->cache, thread);
        state->cache_count++;
    }
}

static ptrdiff_t get_offset_to(const weft_virtual_thread *thread)
{
    return (ptrdiff_t)(thread->thread_pointer - weft_os_get_thread_pointer());
}

/* Returns one, and caches the others. A batch adds at most an eighth to the demand so far. */
static weft_virtual_thread *create_threads(weft_worker *worker)
{
    weft_virtual_thread_state *state = &worker->virtual_threads;
    weft_virtual_thread *threads[WEFT_VIRTUAL_THREAD_BATCH_SIZE];
    weft_store(&state->is_creating, true, RELAXED);
    unsigned count = hooks->create(
        threads, WEFT_MIN(1 + state->creation_count / 8, WEFT_VIRTUAL_THREAD_BATCH_SIZE));
    weft_store(&state->is_creating, false, RELAXED);
    state->creation_count += count;
    for (unsigned i = 0; i < count; i++) {
        WEFT_GROWABLE_ONLY(threads[i]->initial_segment_cache = WEFT_OTHER_LOCAL(
                               weft_detail_segment_cache, get_offset_to(threads[i]));)
        if (i)
            release_thread(worker, threads[i]);
    }
    return count ? threads[0] : nullptr;
}

WEFT_NOINLINE static weft_virtual_thread *acquire_thread_slow(weft_worker *worker)
{
    weft_virtual_thread_pool *pool = &worker->sched->virtual_thread_pool;
    weft_spin_lock(&pool->lock);
    weft_virtual_thread *thread =
        pop_thread(&pool->lists[CURRENT_PERIOD]) ?: pop_thread(&pool->lists[PREVIOUS_PERIOD]);
    weft_spin_unlock(&pool->lock);
    return thread ? thread : create_threads(worker);
}

bool weft_bind_virtual_thread(weft_worker *worker, weft_fiber *fiber)
{
    weft_assert_on_worker(worker);
    weft_assert_state(fiber, WEFT_FIBER_UNSTARTED);
    weft_virtual_thread_state *state = &worker->virtual_threads;
    bool is_pinned = fiber->execution.migration_disable_count;
    weft_virtual_thread *thread = is_pinned ? nullptr : pop_thread(&state->cache);
    if (thread)
        state->cache_count--;
    else if (!is_pinned)
        thread = acquire_thread_slow(worker);
    *weft_get_virtual_thread_slot(fiber) = thread;
    return thread || is_pinned;
}

void weft_unbind_virtual_thread(weft_worker *worker, weft_fiber *fiber)
{
    weft_virtual_thread *thread = *weft_get_virtual_thread_slot(fiber);
    if (thread)
        release_thread(worker, thread);
}

void weft_flush_virtual_thread_cache(weft_worker *worker)
{
    weft_virtual_thread_state *state = &worker->virtual_threads;
    for (; state->cache_count; state->cache_count--)
        add_to_pool(worker->sched, pop_thread(&state->cache));
}

bool weft_has_idle_virtual_threads(const weft_worker *worker)
{
    const weft_virtual_thread_pool *pool = &worker->sched->virtual_thread_pool;
    return worker->virtual_threads.cache || weft_load(&pool->lists[CURRENT_PERIOD], RELAXED) ||
           weft_load(&pool->lists[PREVIOUS_PERIOD], RELAXED);
}

/* Switching */

/* For the fiber after `current`, which is bound to a virtual thread. Every descriptor has the same
 * layout, so the thread-locals are found without a load from the next one. */
static void prefetch_next_descriptor(const weft_worker *worker, const weft_virtual_thread *current)
{
    constexpr ptrdiff_t THREAD_LOCAL_LINE_COUNT = 9;
    weft_execution_context *next = worker->head.run_queue.local_head;
    if (!next || !next->is_fiber)
        return;
    uintptr_t thread = (uintptr_t)*weft_get_virtual_thread_slot(weft_execution_to_fiber(next));
    uintptr_t thread_pointer = thread + (current->thread_pointer - (uintptr_t)current);
    __builtin_prefetch((void *)thread);
    for (ptrdiff_t line = 0; line <= THREAD_LOCAL_LINE_COUNT; line++)
        __builtin_prefetch((void *)(thread_pointer - (uintptr_t)line * WEFT_CACHE_LINE));
}

/* The thread-locals that lead to the worker are set first, since a signal handler may read them. */
WEFT_NOINLINE void weft_switch_virtual_thread(weft_worker *worker, weft_execution_context *next)
{
    weft_assert_on_worker(worker);
    weft_virtual_thread_state *state = &worker->virtual_threads;
    weft_virtual_thread *target =
        next->is_fiber ? *weft_get_virtual_thread_slot(weft_execution_to_fiber(next)) : nullptr;
    target = target ? target : &state->base;
    if (target == state->current)
        return;
    WEFT_ASSERT(get_offset_to(state->current) == 0);
    if (target != &state->base)
        prefetch_next_descriptor(worker, target);
    if (WEFT_UNLIKELY(state->current->changed_state))
        hooks->leave(state->current, false);
    ptrdiff_t offset = (ptrdiff_t)(target->thread_pointer - state->current->thread_pointer);
    WEFT_OTHER_LOCAL(weft_detail_thread_state, offset) = &worker->head.thread;
    WEFT_GROWABLE_ONLY(WEFT_OTHER_LOCAL(weft_detail_segment_cache, offset) = worker->segment_cache;)
    state->current = target;
    weft_os_set_thread_pointer(target->thread_pointer);
    if (WEFT_UNLIKELY(!target->exceptions))
        target->exceptions = weft_get_thread_exceptions();
    worker->head.thread.exceptions = target->exceptions;
    if (WEFT_UNLIKELY(target->changed_state))
        hooks->enter(target);
}

void weft_exit_virtual_thread(weft_worker *worker, weft_execution_context *next)
{
    weft_virtual_thread *exited = worker->virtual_threads.current;
    if (WEFT_UNLIKELY(exited->changed_state))
        hooks->leave(exited, true);
    weft_switch_virtual_thread(worker, next);
    if (exited != &worker->virtual_threads.base)
        release_thread(worker, exited);
}

/* Destroying */

/* Its destructors may call weft, as those of any non-worker thread may. */
static void detach_thread(weft_virtual_thread *thread)
{
    ptrdiff_t offset = get_offset_to(thread);
    WEFT_OTHER_LOCAL(weft_detail_thread_state, offset) = &weft_null_thread_state;
    WEFT_OTHER_LOCAL(weft_detail_carrier_offset, offset) = 0;
    WEFT_GROWABLE_ONLY(WEFT_OTHER_LOCAL(weft_detail_segment_cache, offset) =
                           thread->initial_segment_cache;)
}

/* Once no system thread can be started, it leaves the rest in `*list`. */
static void destroy_list(weft_virtual_thread **list)
{
    for (unsigned destroyed_count = 1; *list && destroyed_count;) {
        weft_virtual_thread *threads[WEFT_VIRTUAL_THREAD_BATCH_SIZE];
        unsigned count = 0;
        for (; *list && count < WEFT_ARRAY_LENGTH(threads); count++)
            detach_thread(threads[count] = pop_thread(list));
        destroyed_count = hooks->destroy(threads, count);
        while (count > destroyed_count)
            push_thread(list, threads[--count]);
    }
    weft_stack_pool_trim();
}

static void *run_reaper(void *arg)
{
    weft_sched *sched = arg;
    weft_os_leave_call_state();
    weft_os_name_thread("weft-reaper");
    weft_use_scheduler_cpus(sched);
    weft_virtual_thread **expired = &sched->virtual_thread_pool.expired;
    destroy_list(expired);
    while (*expired)
        add_to_pool(sched, pop_thread(expired));
    return nullptr;
}

/* If no reaper can be started, the expired threads stay available for another period. */
static void begin_period(weft_sched *sched)
{
    weft_virtual_thread_pool *pool = &sched->virtual_thread_pool;
    weft_assert_locked(&pool->reaper_lock);
    weft_spin_lock(&pool->lock);
    pool->expired = pool->lists[PREVIOUS_PERIOD];
    weft_store(&pool->lists[PREVIOUS_PERIOD], pool->lists[CURRENT_PERIOD], RELAXED);
    weft_store(&pool->lists[CURRENT_PERIOD], nullptr, RELAXED);
    weft_spin_unlock(&pool->lock);
    pool->has_reaper = pool->expired && weft_os_start_thread(&pool->reaper, run_reaper, sched) == 0;
    while (!pool->has_reaper && pool->expired)
        add_to_pool(sched, pop_thread(&pool->expired));
}

void weft_scavenge_virtual_threads(weft_worker *worker, int64_t now)
{
    weft_virtual_thread_pool *pool = &worker->sched->virtual_thread_pool;
    weft_flush_virtual_thread_cache(worker);
    worker->virtual_threads.creation_count = 0;
    if (!weft_spin_trylock(&pool->reaper_lock))
        return;
    if (now >= pool->period_end && (!pool->has_reaper || weft_os_try_join_thread(pool->reaper))) {
        pool->period_end = now + WEFT_VIRTUAL_THREAD_PERIOD;
        begin_period(worker->sched);
    }
    weft_spin_unlock(&pool->reaper_lock);
}

void weft_destroy_virtual_threads(weft_sched *sched)
{
    weft_virtual_thread_pool *pool = &sched->virtual_thread_pool;
    if (pool->has_reaper)
        weft_os_join_thread(pool->reaper);
    for (unsigned i = 0; i < weft_get_worker_count(sched); i++)
        weft_flush_virtual_thread_cache(&sched->workers[i]);
    destroy_list(&pool->lists[PREVIOUS_PERIOD]);
    destroy_list(&pool->lists[CURRENT_PERIOD]);
}

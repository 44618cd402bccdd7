/* Creating and destroying a scheduler. */
#include "context/coroutine.h"
#include "fiber/join.h"
#include "fiber/teardown.h"
#include "sched/multi_thread/pinning.h"
#include "sched/multi_thread/stack_binding.h"
#include "sched/multi_thread/worker_init.h"
#include "sched/multi_thread/worker_thread.h"

static int resolve_worker_counts(weft_config *config)
{
    if (!config->workers) {
        int worker_count = weft_os_get_default_worker_count();
        if (worker_count < 0)
            return worker_count;
        config->workers = (unsigned)worker_count;
        if (config->max_workers)
            config->workers = WEFT_MIN(config->workers, config->max_workers);
        else if (config->migrate)
            config->max_workers = config->workers + WEFT_SPARE_WORKERS_DEFAULT;
    }
    if (!config->max_workers)
        config->max_workers = config->workers;
    config->migrate &= config->max_workers > 1;
    bool is_valid = config->workers <= WEFT_WORKERS_MAX && config->workers <= config->max_workers &&
                    config->max_workers <= WEFT_WORKERS_MAX + WEFT_SPARE_WORKERS_DEFAULT;
    return is_valid ? 0 : -EINVAL;
}

static int resolve_config(weft_config *config)
{
    if (config->arena || config->arena_size)
        return -ENOTSUP;
    int error = resolve_worker_counts(config);
    if (error)
        return error;
    if (!weft_is_valid_stack_limit(config->stack_limit))
        return -EINVAL;
    if (!config->stack_limit)
        config->stack_limit = WEFT_STACK_LIMIT_DEFAULT;

    /* A size that cannot be mapped even once would leave every fiber waiting. */
    weft_stack trial_stack;
    if ((error = weft_stack_get(&trial_stack, config->stack_size)))
        return error;
    config->stack_size = trial_stack.size;
    weft_stack_put(trial_stack);
    return 0;
}

static void *alloc_cache_aligned(size_t size)
{
    void *memory = weft_os_alloc_aligned(size);
    return memory ? __builtin_memset(memory, 0, size) : nullptr;
}

int weft_sched_new(weft_sched **out, const weft_config *config)
{
    if (!out)
        return -EINVAL;
    weft_config resolved = config ? *config : (weft_config){};
    int settings = weft_observer.read_settings();
    int hook_flags = settings < 0 ? settings : weft_configure_for_hooks(&resolved);
    int error = hook_flags < 0 ? hook_flags : resolve_config(&resolved);
    if (error)
        return error;
    unsigned flags =
        (unsigned)(settings | hook_flags) | (resolved.measure_stacks ? WEFT_MEASURING_STACKS : 0);
    unsigned pinnable_worker_count = resolved.workers;
    if (flags & WEFT_DETERMINISTIC) {
        resolved.workers = resolved.max_workers = 1;
        resolved.migrate = false;
    }
    weft_sched *sched = alloc_cache_aligned(sizeof *sched);
    if (!sched ||
        !(sched->workers = weft_os_alloc_aligned(resolved.max_workers * sizeof(weft_worker)))) {
        weft_os_free(sched);
        return -ENOMEM;
    }
    sched->config = resolved;
    sched->fork_generation = weft_fork_generation;
    sched->pinnable_worker_count = pinnable_worker_count;
    sched->is_oversubscribed = resolved.workers > weft_os_get_cpu_count();
    sched->first_thread_index = resolved.workers;
    sched->reference_count = 1;
    sched->fiber_pool.config = &sched->config;
    sched->fiber_pool.has_virtual_threads = hook_flags;
    sched->instrumentation_flags = flags;
    for (; sched->worker_count < resolved.workers; sched->worker_count++) {
        if (!weft_init_worker(sched, sched->worker_count)) {
            weft_release_scheduler(sched);
            return -ENOMEM;
        }
    }
    if ((error = weft_init_pinning(sched))) {
        weft_release_scheduler(sched);
        return error;
    }
    sched->workers[0].head.remote_queue.word = WEFT_REMOTE_IN_EXTERNAL_LOOP;
    weft_observer.add_scheduler(sched);
    if (!weft_get_current_worker())
        weft_os_record_service_thread_defaults();
    *out = sched;
    return 0;
}

void weft_release_scheduler(weft_sched *sched)
{
    if (weft_fetch_sub(&sched->reference_count, 1, ACQ_REL) > 1)
        return;
    weft_fiber_pool_destroy(&sched->fiber_pool);
    for (unsigned i = 0; i < weft_get_worker_count(sched); i++) {
        weft_reactor *reactor = sched->workers[i].io.reactor;
        if (reactor)
            reactor->ops->free(reactor);
        WEFT_GROWABLE_ONLY(weft_segment_cache_free(sched->workers[i].segment_cache);)
    }
    weft_os_free(sched->pinning);
    weft_os_free(sched->workers);
    weft_os_free(sched);
}

static void wait_for_external_calls(weft_sched *sched)
{
    for (unsigned attempt = 0; weft_load(&sched->external_call_count, ACQUIRE);)
        weft_back_off(attempt++);
}

/* Also gives -ECANCELED to the external tasks that wait for the fiber. Afterwards it has a stack
 * only if it had started. */
static void abandon_fiber(weft_fiber *fiber, void *)
{
    if (weft_get_state(fiber) == WEFT_FIBER_UNSTARTED) {
        weft_unbind_stack(fiber);
        fiber->execution.stack.base = nullptr;
    }
    weft_list claimed = {};
    weft_spin_lock(&fiber->lock);
    weft_fiber_state state = weft_get_state(fiber);
    if (weft_is_live_state(state)) {
        fiber->execution.value = nullptr;
        fiber->exit_error = -ECANCELED;
        weft_set_state(fiber, state, WEFT_FIBER_ABANDONED);
    }
    weft_claim_exit_waiters(fiber, &claimed);
    weft_op *join = fiber->joiner;
    if (join && !fiber->is_direct_join_target && weft_claim_joiner(fiber))
        weft_list_push_back(&claimed, &join->waiter.link);
    weft_spin_unlock(&fiber->lock);
    weft_unpark_all(&claimed);
}

static bool has_abandoned_stack(const weft_fiber *fiber)
{
    return weft_get_state(fiber) == WEFT_FIBER_ABANDONED && fiber->execution.stack.base;
}

/* A teardown handler may access another fiber's stack, so this precedes every release. */
static void abandon_execution_context(weft_fiber *fiber, void *)
{
    if (has_abandoned_stack(fiber))
        weft_abandon_execution_context(&fiber->execution);
}

static void release_abandoned_stack(weft_fiber *fiber, void *)
{
    if (!has_abandoned_stack(fiber))
        return;
    weft_unbind_stack(fiber);
    if (weft_is_virtual_thread(fiber))
        weft_unbind_virtual_thread(weft_fiber_get_worker(fiber), fiber);
}

void weft_destroy_scheduler(weft_sched *sched)
{
    weft_join_worker_threads(sched);
    weft_observer.remove_scheduler(sched);
    weft_for_each_fiber(sched, weft_claim_for_teardown, nullptr);
    wait_for_external_calls(sched);
    weft_for_each_fiber(sched, weft_dequeue_for_teardown, nullptr);
    weft_for_each_fiber(sched, abandon_fiber, nullptr);
    wait_for_external_calls(sched);
    weft_for_each_fiber(sched, abandon_execution_context, nullptr);
    weft_for_each_fiber(sched, release_abandoned_stack, nullptr);
    for (unsigned i = 0; i < weft_get_worker_count(sched); i++)
        weft_stack_cache_flush(&sched->workers[i].stack_cache);
    if (sched->fiber_pool.has_virtual_threads)
        weft_destroy_virtual_threads(sched);
    weft_stack_pool_trim();
    weft_release_scheduler(sched);
}

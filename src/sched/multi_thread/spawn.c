/* Spawning. A fiber normally gets its stack when it first runs: see stack_binding.h. */
#include "fiber/spawn_steps.h"
#include "sched/multi_thread/enqueue.h"
#include "sched/multi_thread/parking.h"
#include "sched/multi_thread/set_priority.h"
#include "sched/multi_thread/stack_binding.h"
#include "sched/multi_thread/worker_thread.h"

/* A larger stack is mapped by the spawn, which can then report that it does not fit. */
constexpr size_t MAX_LAZY_STACK_SIZE = 1 << 20;

static const weft_attr default_attr;

static int get_spawn_error(const weft_sched *sched)
{
    unsigned flags = weft_load(&sched->flags.spawn_error_flags, RELAXED);
    if (WEFT_LIKELY(!flags))
        return 0;
    return flags & WEFT_STOPPED ? -ECANCELED : -ENOMEM;
}

/* `spawner` is null on an external thread, whose series starts at 1. */
static inline uintptr_t allocate_fiber_id(weft_worker *spawner, const weft_worker *destination)
{
    if (!spawner)
        return 1 + weft_fetch_add(&destination->sched->external_spawn_count,
                                  destination->counters.id_stride, RELAXED);
    uintptr_t id = spawner->counters.spawn_count;
    weft_store(&spawner->counters.spawn_count, id + spawner->counters.id_stride, RELAXED);
    return id;
}

/* With default attributes, a function that weft-cc compiled gets a segmented stack. */
WEFT_HOT_INLINE void select_stack_kind([[maybe_unused]] weft_fiber *fiber,
                                       [[maybe_unused]] const weft_sched *sched,
                                       [[maybe_unused]] const weft_attr *attr,
                                       [[maybe_unused]] weft_fn entry)
{
#ifdef WEFT_GROWABLE
    bool is_default = !attr->stack.base && !attr->stack_size;
    size_t segment_size = is_default ? weft_get_first_segment_size(entry, weft_fiber_main) : 0;
    fiber->execution.has_segmented_stack = segment_size;
    if (is_default)
        fiber->execution.stack.size = segment_size ? segment_size : sched->config.stack_size;
#endif
}

WEFT_NOINLINE static int wake_searcher_and_succeed(weft_sched *sched)
{
    weft_wake_searcher(sched);
    return 0;
}

/* Publishes and queues a fiber whose options are set. If `attr` has a scope, its owner must be
 * locked. `is_fast` asserts default attributes, and that `spawner` has entered its steal queue. */
WEFT_HOT_INLINE int launch_fiber(weft_fiber *fiber, weft_worker *spawner, weft_worker *destination,
                                 const weft_attr *attr, weft_fn entry, void *arg, weft_fiber **out,
                                 void *site, const bool is_fast)
{
    weft_scope_state *scope = weft_get_scope_state(attr->scope);
    weft_level level = is_fast ? WEFT_LEVEL_NORMAL : weft_select_level(destination, fiber);
    select_stack_kind(fiber, destination->sched, attr, entry);
    fiber->execution.context.pc = site;
    weft_store(&fiber->worker, destination, RELAXED);
    if (scope)
        weft_scope_add_child(scope, fiber);
    weft_publish_fiber(fiber, allocate_fiber_id(spawner, destination), entry, arg, out);
    if (scope)
        weft_spin_unlock(&scope->owner->lock);

    bool is_pinned = attr->pinned && !destination->is_only_worker;
    weft_fiber *parent = spawner ? weft_execution_to_fiber(spawner->head.thread.running) : nullptr;
    bool is_assigned = !is_fast && fiber->is_in_load_count;
    if (!is_fast &&
        (!spawner || is_pinned || is_assigned || level != weft_select_level(spawner, parent))) {
        fiber->parent = nullptr;
        weft_post_to_steal_queue(destination, fiber,
                                 is_pinned     ? WEFT_LANE_PINNED
                                 : is_assigned ? WEFT_LANE_ASSIGNED
                                               : WEFT_LANE_INDEPENDENT);
        /* An external event loop must be told to poll, which enables the workers. */
        if (!weft_are_workers_enabled(destination->sched))
            weft_notify_worker(&destination->sched->workers[0]);
        return 0;
    }
    weft_steal_queue *queue = weft_get_steal_queue(spawner, level);
    weft_run_queue *run_queue = weft_open_run_queue(spawner, level);
    if (!is_fast)
        weft_steal_queue_enter(queue);
    weft_steal_queue_push_child(queue, run_queue, parent, fiber);
    weft_steal_queue_leave(queue);
    weft_run_queue_mark_queued_work(run_queue);
    weft_sched *sched = spawner->sched;
    return WEFT_UNLIKELY(weft_is_searcher_needed(&sched->idle_list))
               ? wake_searcher_and_succeed(sched)
               : 0;
}

/* Every rare case is a tail call, so that the common one saves no registers. */
int weft_spawn(weft_fiber **out, weft_fn fn, void *arg)
{
    weft_worker *worker = weft_get_current_worker();
    if (WEFT_UNLIKELY(!worker || !fn || !worker->fiber_cache.free_list ||
                      get_spawn_error(worker->sched) ||
                      weft_get_level(weft_execution_to_fiber(worker->head.thread.running)) ||
                      !weft_steal_queue_try_enter(&worker->steal_queue)))
        return weft_spawn_from_caller(out, &default_attr, fn, arg);
    return launch_fiber(weft_fiber_cache_pop(&worker->fiber_cache), worker, worker, &default_attr,
                        fn, arg, out, __builtin_return_address(0), true);
}

static int reserve_stack(weft_sched *sched, const weft_attr *attr, weft_stack *stack)
{
    size_t default_size = sched->config.stack_size;
    int error = weft_select_stack(attr, default_size, stack);
    if (error || stack->base || stack->size <= WEFT_MAX(default_size, MAX_LAZY_STACK_SIZE) ||
        (stack->base = weft_stack_pool_get(stack->size)))
        return error;
    weft_report_memory_limit(sched);
    return -ENOMEM;
}

static bool needs_cold_data(const weft_attr *attr)
{
    WEFT_GROWABLE_ONLY(if (attr->stack_limit) return true;)
    return attr->name || attr->stack.base || weft_has_callbacks(attr);
}

static weft_worker *select_destination(weft_sched *sched, weft_worker *spawner,
                                       const weft_attr *attr)
{
    if (attr->pinned)
        return &sched->workers[attr->worker % sched->config.workers];
    if (spawner)
        return spawner;
    /* An external thread always uses the same worker, which is then likely to be awake. */
    uint32_t hash = (uint32_t)(weft_os_get_current_thread() >> 12) * 0x9e3779b1;
    return &sched->workers[(hash >> 16) % sched->config.workers];
}

static bool lock_scope_if_open(weft_scope_state *scope)
{
    weft_spin_lock(&scope->owner->lock);
    if (!scope->is_closed)
        return true;
    weft_spin_unlock(&scope->owner->lock);
    return false;
}

typedef enum : unsigned { ORDINARY_FIBER, PROMOTED_TASK, STOLEN_TASK } spawn_kind;

static int spawn_in_scheduler(weft_sched *sched, weft_fiber **out, const weft_attr *attr,
                              weft_fn entry, void *arg, void *site, spawn_kind kind)
{
    weft_worker *spawner = weft_get_current_worker_in(sched);
    weft_stack stack;
    int error = get_spawn_error(sched);
    if (error || (error = reserve_stack(sched, attr, &stack)))
        return error;
    weft_fiber_cold_data *cold_data = nullptr;
    weft_fiber *fiber = nullptr;
    if ((needs_cold_data(attr) && !(cold_data = weft_create_cold_data(attr))) ||
        !(fiber =
              weft_fiber_pool_get(&sched->fiber_pool, spawner ? &spawner->fiber_cache : nullptr))) {
        weft_report_memory_limit(sched);
        error = -ENOMEM;
    } else if (attr->scope && !lock_scope_if_open(weft_get_scope_state(attr->scope))) {
        error = -EINVAL;
    }
    if (error) {
        if (fiber)
            weft_free_fiber_slow(sched, fiber);
        weft_os_free(cold_data);
        if (!attr->stack.base)
            weft_stack_put(stack);
        return error;
    }

    weft_worker *destination = select_destination(sched, spawner, attr);
    fiber->execution.stack = stack;
    weft_store(&fiber->execution.name, (const char *)cold_data, RELEASE); /* for a dump */
    if (weft_has_callbacks(attr))
        fiber->execution.callbacks = &cold_data->callbacks;
    fiber->is_migratable =
        (sched->config.migrate || attr->migrate) && !attr->pinned && !destination->is_only_worker;
    fiber->execution.migration_disable_count = attr->pinned;
    if (WEFT_UNLIKELY(attr->priority || !spawner || weft_load(&sched->uses_priorities, RELAXED)))
        weft_store(&fiber->level, weft_resolve_priority(sched, attr->priority), RELAXED);
    fiber->has_options = cold_data || attr->scope || stack.size != sched->config.stack_size ||
                         fiber->is_migratable != sched->config.migrate || kind != ORDINARY_FIBER;
    fiber->is_lazy_task = kind != ORDINARY_FIBER;
    if (kind == STOLEN_TASK) { /* or placement could return it to its victim */
        fiber->is_in_load_count = true;
        weft_fetch_add(&destination->load.count, 1, RELAXED);
    }
    return launch_fiber(fiber, spawner, destination, attr, entry, arg, out, site, false);
}

WEFT_NOINLINE int weft_spawn_slow(weft_fiber **out, const weft_attr *attr, weft_fn entry, void *arg,
                                  void *site)
{
    if (!attr)
        attr = &default_attr;
    weft_sched *sched = weft_select_scheduler(attr);
    if (!entry || !sched || (attr->pinned && attr->worker >= sched->pinnable_worker_count) ||
        !weft_is_valid_stack_limit(attr->stack_limit) || !weft_is_valid_priority(attr->priority))
        return -EINVAL;
    if (weft_is_inherited(sched))
        return -ECANCELED;
    weft_sched *call = weft_begin_call(sched);
    int error = spawn_in_scheduler(sched, out, attr, entry, arg, site, ORDINARY_FIBER);
    weft_end_call(call);
    return error;
}

int weft_spawn_for_task(weft_lazy_task *task, const weft_fiber *spawner, weft_attr *attr,
                        bool is_stolen)
{
    if (weft_load(&attr->sched->uses_priorities, RELAXED))
        attr->priority = weft_fiber_get_priority(spawner);
    return spawn_in_scheduler(attr->sched, &task->fiber, attr, task->fn, task->arg,
                              __builtin_return_address(0), is_stolen ? STOLEN_TASK : PROMOTED_TASK);
}

int weft_spawn_with(weft_fiber **out, const weft_attr *attr, weft_fn fn, void *arg)
{
    return weft_spawn_from_caller(out, attr, fn, arg);
}

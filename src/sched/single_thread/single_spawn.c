/* Spawning. The stack is allocated here, so that the spawn can report a full arena. */
#include "fiber/spawn_steps.h"
#include "sched/single_thread/fiber_arena.h"

static int spawn_fiber(weft_sched *sched, weft_fiber **out, const weft_attr *attr, weft_fn entry,
                       void *arg)
{
    weft_stack stack;
    int error = weft_select_stack(attr, sched->config.stack_size, &stack);
    if (error)
        return error;
    if (!stack.base && !(stack.base = weft_stack_pool_get(stack.size)))
        return -ENOMEM;
    weft_scope_state *scope = weft_get_scope_state(attr->scope);
    weft_fiber_cold_data *cold_data = nullptr;
    weft_fiber *fiber = nullptr;
    if (scope && scope->is_closed)
        error = -EINVAL;
    else if (((attr->name || attr->stack.base) && !(cold_data = weft_create_cold_data(attr))) ||
             !(fiber = weft_alloc_fiber()))
        error = -ENOMEM;
    if (error) {
        weft_os_free(cold_data);
        if (!attr->stack.base)
            weft_stack_pool_put(stack);
        return error;
    }

    weft_worker *worker = sched->workers;
    fiber->execution.stack = stack;
    fiber->execution.name = (const char *)cold_data;
    if (scope)
        weft_scope_add_child(scope, fiber);
    weft_publish_fiber(fiber, ++worker->spawn_count, entry, arg, out);
    bool is_external = !weft_get_current_worker();
    weft_spawn_queue_push(&worker->spawn_queue, is_external ? nullptr : worker->head.thread.running,
                          fiber);
    if (is_external)
        weft_notify_worker(worker);
    else
        weft_run_queue_mark_queued_work(&worker->head.run_queue);
    return 0;
}

static bool is_supported_priority(weft_priority priority)
{
    return priority == WEFT_PRIORITY_INHERIT || priority == WEFT_PRIORITY_NORMAL;
}

int weft_fiber_set_priority(weft_fiber *fiber, weft_priority priority)
{
    if (!fiber || !weft_is_valid_priority(priority))
        return -EINVAL;
    return is_supported_priority(priority) ? 0 : -ENOTSUP;
}

weft_priority weft_fiber_get_priority(const weft_fiber *)
{
    return WEFT_PRIORITY_NORMAL;
}

int weft_spawn_with(weft_fiber **out, const weft_attr *attr, weft_fn fn, void *arg)
{
    static const weft_attr default_attr;
    if (!attr)
        attr = &default_attr;
    weft_sched *sched = weft_select_scheduler(attr);
    if (!fn || !sched || (attr->pinned && attr->worker) || !weft_is_valid_priority(attr->priority))
        return -EINVAL;
    if (weft_has_callbacks(attr) || !is_supported_priority(attr->priority))
        return -ENOTSUP;
    return weft_is_stopped(&sched->flags) ? -ECANCELED : spawn_fiber(sched, out, attr, fn, arg);
}

int weft_spawn(weft_fiber **out, weft_fn fn, void *arg)
{
    return weft_spawn_with(out, nullptr, fn, arg);
}

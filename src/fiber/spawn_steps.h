/* The steps of a spawn that both schedulers share. Each has one caller in each. */
#ifndef WEFT_FIBER_SPAWN_STEPS_H
#define WEFT_FIBER_SPAWN_STEPS_H

#include "fiber/scheduler_interface.h"
#include "fiber/scope.h"
#include "stack/stack_pool.h"

WEFT_LINK_ON_USE(weft_scope_add_child);

static inline bool weft_has_callbacks(const weft_attr *attr)
{
    return attr->callbacks.enter || attr->callbacks.leave;
}

static inline bool weft_is_valid_priority(weft_priority priority)
{
    return (unsigned)priority <= WEFT_PRIORITY_HIGH;
}

/* A child runs on its parent's scheduler. Null if there is none, or `attr` names another. */
static inline weft_sched *weft_select_scheduler(const weft_attr *attr)
{
    const weft_worker *worker =
        attr->scope ? weft_get_scope_state(attr->scope)->timer_worker : weft_get_current_worker();
    weft_sched *sched = worker ? weft_worker_get_scheduler(worker) : nullptr;
    if (!attr->sched)
        return sched;
    return !attr->scope || attr->sched == sched ? attr->sched : nullptr;
}

/* Sets `*stack` to the user's stack, or else to a rounded size with no base. */
static inline int weft_select_stack(const weft_attr *attr, size_t default_size, weft_stack *stack)
{
    if (!attr->stack.base && !attr->stack.size) {
        *stack = (weft_stack){nullptr, attr->stack_size ? weft_stack_round_size(attr->stack_size)
                                                        : default_size};
        return stack->size ? 0 : -EINVAL;
    }
    *stack = attr->stack;
    uintptr_t end;
    bool is_valid = stack->base && stack->size >= WEFT_STACK_MIN &&
                    !__builtin_add_overflow((uintptr_t)stack->base, stack->size, &end) &&
                    weft_os_is_valid_stack(*stack);
    return is_valid ? 0 : -EINVAL;
}

/* Truncates a name of over WEFT_NAME_MAX bytes at a UTF-8 character boundary. */
static inline void weft_copy_fiber_name(char *destination, const char *name)
{
    size_t length = 0;
    while (length < WEFT_NAME_MAX && name[length])
        length++;
    while (length && (name[length] & 0xc0) == 0x80)
        length--;
    __builtin_memcpy(destination, name, length);
}

/* Null when memory has run out. */
[[nodiscard]] static inline weft_fiber_cold_data *weft_create_cold_data(const weft_attr *attr)
{
    weft_fiber_cold_data *cold_data = weft_os_alloc_zeroed(sizeof *cold_data);
    if (!cold_data)
        return nullptr;
    if (attr->name)
        weft_copy_fiber_name(cold_data->name, attr->name);
    WEFT_HOSTED_ONLY(cold_data->callbacks = attr->callbacks;)
    WEFT_GROWABLE_ONLY(cold_data->stack_limit = attr->stack_limit;)
    cold_data->has_user_stack = attr->stack.base;
    return cold_data;
}

/* The last step before the fiber is queued. From here a scan of all fibers can find it. */
WEFT_HOT_INLINE void weft_publish_fiber(weft_fiber *fiber, uintptr_t id, weft_fn entry, void *arg,
                                        weft_fiber **out)
{
    fiber->execution.id = id;
    fiber->entry = entry;
    fiber->execution.value = arg;
    fiber->reference_flags = WEFT_REFERENCE_RUNNING;
    if (WEFT_LIKELY(out)) {
        fiber->reference_flags = WEFT_REFERENCE_RUNNING | WEFT_REFERENCE_HANDLE;
        *out = fiber;
    }
    weft_set_state(fiber, WEFT_FIBER_FREE, WEFT_FIBER_UNSTARTED);
}

#endif

/* A fiber. A non-worker thread that blocks has one of these structs too, with no worker; "task"
 * means either. The public weft_task is called a lazy task.
 *
 * A fiber's memory stays mapped while its scheduler exists, so a stale pointer can be read safely.
 * hosted_layout.h says who owns each field. Locks nest in this order: timer wheel, parent fiber,
 * child fiber, steal queue, idle list. */
#ifndef WEFT_FIBER_FIBER_H
#define WEFT_FIBER_FIBER_H

#include "base/list.h"
#include "base/spinlock.h"
#include "context/thread_state.h"
#include "fiber/fiber_state.h"
#include "stack/segmented_stack.h"

#include <weft/clock.h>
#include <weft/detail/block.h>
#include <weft/fiber.h>

typedef struct weft_worker weft_worker;
typedef struct weft_scope_state weft_scope_state;
typedef struct weft_timer weft_timer;

/* Runs on the timer's worker or on the monitor's thread, with the worker's timer lock held. */
typedef void (*weft_timer_callback)(weft_timer *timer);

/* A fiber is freed when no flag is left and its `exit_waiters` is empty. */
typedef enum : unsigned {
    WEFT_REFERENCE_RUNNING = 1,   /* until it exits */
    WEFT_REFERENCE_HANDLE = 2,    /* until weft_join or weft_detach */
    WEFT_REFERENCE_CANCELLER = 4, /* while it is on a weft_cancel_worklist */
} weft_reference_flag;

/* `cancel_state` is 0, this value, or a cancel reason: a positive ECANCELED or ETIMEDOUT. */
constexpr unsigned WEFT_HAS_DEADLINE = 1;

#if WEFT_FIRMWARE
#include "fiber/baremetal_layout.h"
#else
#include "fiber/hosted_layout.h"
#endif

/* The fields that few fibers need, allocated separately. `execution.name` points to it. */
typedef struct {
    char name[WEFT_NAME_MAX + 1];
    WEFT_HOSTED_ONLY(weft_callbacks callbacks;)
    WEFT_GROWABLE_ONLY(size_t stack_limit;)
    bool has_user_stack; /* from weft_attr.stack */
    unsigned local_count;
    void **locals;
} weft_fiber_cold_data;

static inline weft_fiber_cold_data *weft_get_cold_data(const weft_fiber *fiber)
{
    return (weft_fiber_cold_data *)weft_load(&fiber->execution.name, ACQUIRE);
}

static inline void weft_free_cold_data(weft_fiber_cold_data *cold_data)
{
    if (cold_data)
        weft_os_free(cold_data->locals);
    weft_os_free(cold_data);
}

static inline bool weft_has_user_stack(const weft_fiber *fiber)
{
    const weft_fiber_cold_data *cold_data = weft_get_cold_data(fiber);
    return cold_data && cold_data->has_user_stack;
}

static inline weft_fiber *weft_execution_to_fiber(weft_execution_context *execution)
{
    return (weft_fiber *)execution;
}

static inline weft_fiber_state weft_get_state(const weft_fiber *fiber)
{
    return weft_word_to_state(weft_load(&fiber->state_word, ACQUIRE));
}

#define weft_assert_state(fiber, state) WEFT_ASSERT(weft_get_state(fiber) == (state))

/* For the fiber's owner. Entering a waiting state also increments the ticket. */
WEFT_HOT_INLINE void weft_set_state(weft_fiber *fiber, weft_fiber_state expected,
                                    weft_fiber_state next)
{
    uintptr_t word = weft_load(&fiber->state_word, RELAXED);
    WEFT_ASSERT(weft_word_to_state(word) == expected);
    WEFT_ASSERT(weft_is_valid_transition(expected, next));
    uintptr_t increment = weft_is_waiting_state(next) ? WEFT_TICKET_INCREMENT : 0;
    weft_store(&fiber->state_word, word - expected + next + increment, RELEASE);
}

/* For the owner of an ACTIVE fiber, whose `state_word` no other thread writes. */
static inline void weft_increment_ticket(weft_fiber *fiber)
{
    weft_assert_state(fiber, WEFT_FIBER_ACTIVE);
    weft_store(&fiber->state_word, weft_load(&fiber->state_word, RELAXED) + WEFT_TICKET_INCREMENT,
               RELEASE);
}

/* For any thread, from the waiting state and ticket in `*word`. A failure updates `*word`. */
#define weft_try_set_state(fiber, word, next, order)                           \
    (WEFT_ASSERT(weft_is_waiting_state(weft_word_to_state(*(word))) &&         \
                 weft_is_valid_transition(weft_word_to_state(*(word)), next)), \
     weft_cas(&(fiber)->state_word, word, weft_replace_state(*(word), next), order))

/* Exact, and cheap while `deadline` is far off. */
static inline bool weft_is_deadline_passed(int64_t deadline)
{
    return (WEFT_FIRMWARE ||
            (deadline != WEFT_NEVER && weft_os_get_time_upper_bound() >= deadline)) &&
           weft_os_get_time() >= deadline;
}

#endif

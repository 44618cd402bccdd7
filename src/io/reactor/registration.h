/* A registration is a handle's entry in a reactor's epoll set, for one direction or both. It is
 * edge-triggered, and lasts until the handle moves to another reactor or is closed. A hooked
 * call's may also be one-shot: see unowned_handle.c.
 *
 * The handle's lock guards it, and any thread may remove it. The set does not keep the file open,
 * and an event that was collected before the removal has a stale token: see handle_table.h. */
#ifndef WEFT_IO_REACTOR_REGISTRATION_H
#define WEFT_IO_REACTOR_REGISTRATION_H

#include "io/reactor/reactor.h"

/* A direction mask has the bit `1 << direction` for each. */
constexpr unsigned WEFT_BOTH_DIRECTIONS = (1 << WEFT_DIRECTION_COUNT) - 1;

/* `op` is on the stack of the running task, which is about to wait. */
static inline void weft_io_set_prefetch_hints(weft_io *io, weft_op *op)
{
    weft_store(&io->task_hint, (const char *)weft_arch_get_thread_state()->running, RELAXED);
    weft_store(&io->frame_hint, (const char *)op, RELAXED);
}

/* Calls that need no lock */

/* Posts `events` to their handles, and returns the number that woke a task. */
unsigned weft_dispatch_events(const struct epoll_event *events, int count);

/* For the reactor's thread. Also wakes the waiters, which register again elsewhere. */
void weft_reactor_deregister_all(weft_io_reactor *reactor);

/* Calls that need the handle's lock */

/* Ensures that `direction` gets an event once it is ready, even if it is ready already. */
int weft_io_register(weft_io *io, weft_direction direction);

/* For a `direction` that is not registered, and the calling thread's `reactor` or the shared one.
 */
int weft_reactor_add(weft_io_reactor *reactor, weft_io *io, weft_direction direction);

void weft_io_deregister(weft_io *io, unsigned direction_mask);

/* Deregisters `direction` if it is registered with `reactor`, and wakes its waiters. */
void weft_reactor_evict(const weft_io_reactor *reactor, weft_io *io, weft_direction direction);

/* For a handle without waiters, whose entry may be disarmed or for another open file. Afterwards
 * either only `direction` is registered, and armed as `is_one_shot` says, or nothing is. */
void weft_io_rearm(weft_io *io, weft_direction direction);

#endif

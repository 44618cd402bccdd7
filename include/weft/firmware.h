/* Firmware-only interfaces: the board functions, the arena and stack measurement.
 *
 * There is one scheduler at a time, it has one worker, and only fibers can block. An interrupt
 * handler may call weft_wake, weft_sem_post, weft_event_set, weft_waitgroup_done,
 * weft_chan_try_send, weft_chan_try_recv, weft_chan_close, weft_sched_cancel and
 * weft_sched_stop. */
#ifndef WEFT_FIRMWARE_H
#define WEFT_FIRMWARE_H

#include <weft/coro.h>
#include <weft/scheduler.h>

WEFT_BEGIN_DECLS

/* The board support code must define the next four functions. */

/* Returns monotonic time in nanoseconds, from any epoch. It may be called with interrupts
 * masked. */
int64_t weft_board_now(void);

/* weft_board_mask masks every interrupt whose handler calls weft, and returns the previous mask
 * state, which weft_board_unmask restores. Pairs of calls can nest, and interrupt handlers also
 * make them. */
uintptr_t weft_board_mask(void);
void weft_board_unmask(uintptr_t saved);

/* Waits until an interrupt is pending or until `deadline`, which may be WEFT_NEVER or in the past.
 * It is called with interrupts masked, and must return with them masked. It may return early, and
 * may let the interrupt's handler run before it returns. */
void weft_board_idle(int64_t deadline);

/* Optional. Called on API misuse, an uncaught throw (with its `error`) or a stack overflow. If it
 * returns or is not defined, weft executes a trap instruction. `fiber` is the fiber's name, which
 * may be empty. */
void weft_board_panic(const char *call, const char *problem, int error, const char *fiber);

/* Sets the arena from which weft allocates all its memory. `weft_config.arena` does the same, so
 * this is needed only to create coroutines or channels before a scheduler. Passing the current
 * arena again has no effect. Returns -EBUSY if another arena is in use, or -EINVAL if `memory` is
 * NULL. */
WEFT_API int weft_arena_use(void *memory, size_t size);

/* Stops using the arena, and abandons any objects still allocated in it. Call it before the arena's
 * memory becomes invalid. No scheduler may exist. */
WEFT_API void weft_arena_forget(void);

/* Size an arena as WEFT_ARENA_BASE plus the corresponding macro for each object that exists at the
 * same time. Allocating and freeing objects of different sizes can fragment the arena, so allow
 * extra space in that case. */
#define WEFT_ARENA_BASE 16
#define WEFT_ARENA_FIBER(stack_size) (WEFT_ARENA_STACK(stack_size) + 96 + WEFT_ARENA_BLOCK(28))
#define WEFT_ARENA_LOCALS WEFT_ARENA_BLOCK(32) /* per fiber that sets a fiber-local value */
#define WEFT_ARENA_CORO(stack_size) (WEFT_ARENA_STACK(stack_size) + WEFT_ARENA_BLOCK(72))
#define WEFT_ARENA_CHAN(item_size, capacity) WEFT_ARENA_BLOCK(48 + (item_size) * (capacity))

#define WEFT_ARENA_STACK(size) WEFT_ARENA_BLOCK((size) ? (size) : WEFT_STACK_DEFAULT)
#define WEFT_ARENA_BLOCK(size) (((size_t)(size) + 15) / 8 * 8)

/* Return the high-water mark of the stack in bytes, or 0 once the fiber or coroutine has exited. */
WEFT_API size_t weft_fiber_stack_used(const weft_fiber *fiber);
WEFT_API size_t weft_coro_stack_used(const weft_coro *coro);

/* Returns the high-water mark, in bytes, of a stack from weft_stack_alloc. */
WEFT_API size_t weft_stack_used(weft_stack stack);

WEFT_END_DECLS

#endif

/* Stackful coroutines: functions that suspend themselves and yield values to their resumer. They
 * can nest and do not require a scheduler. A coroutine that runs inside a fiber may block that
 * fiber. */
#ifndef WEFT_CORO_H
#define WEFT_CORO_H

#include <weft/context.h>

WEFT_BEGIN_DECLS

typedef struct weft_coro weft_coro;

/* Creates a coroutine that calls `fn(arg)` when it is first resumed. A `stack_size` of 0 selects
 * the default. Returns -EINVAL if `fn` is NULL or `stack_size` is out of range, or -ENOMEM. */
WEFT_API int weft_coro_new(weft_coro **out, size_t stack_size, weft_fn fn, void *arg);

/* Runs the coroutine. Returns true if it yielded, and false if its function has returned. On entry,
 * `*value` is the result for its pending weft_coro_yield. On return, `*value` is the value that it
 * yielded or returned. `value` may be NULL. An error that the coroutine throws and does not catch
 * is rethrown from this call. */
WEFT_API bool weft_coro_resume(weft_coro *coro, void **value);

/* Suspends the calling coroutine and passes `value` to its resumer. Returns the value passed to the
 * next weft_coro_resume. */
WEFT_API void *weft_coro_yield(void *value);

/* Marks the coroutine as permanently cancelled, which weft_cancelled reports, and resumes it once
 * so that it can clean up. */
WEFT_API void weft_coro_cancel(weft_coro *coro);

/* Frees a coroutine that is not running, whether or not it has finished. It runs no user code. NULL
 * is ignored. */
WEFT_API void weft_coro_free(weft_coro *coro);

/* Sets the coroutine's switch callbacks. Returns -EBUSY if it has already been resumed. */
WEFT_API int weft_coro_set_callbacks(weft_coro *coro, weft_callbacks callbacks);

/* Calls `visit` for the garbage collection roots of a coroutine that is unstarted, suspended in a
 * yield, or finished. weft_fiber_roots covers a running coroutine. */
WEFT_API void weft_coro_roots(weft_coro *coro, weft_roots_fn visit, void *arg);

/* Returns -ECANCELED if the calling coroutine, fiber or scope is cancelled, -ETIMEDOUT if the scope
 * has expired, and otherwise 0. It never switches fibers. CPU-bound loops should poll it. */
WEFT_API int weft_cancelled(void);

WEFT_END_DECLS

#ifndef WEFT_NO_INLINE
#include <weft/detail/coro.h>
#endif

#endif

/* Scopes: deadlines, cancellation and structured concurrency.
 *
 * A scope covers its children, and the calls that its owner, the fiber or thread that opened it,
 * makes until it is closed. Once the scope is cancelled or its deadline expires, the blocking calls
 * that it covers return -ECANCELED or -ETIMEDOUT and have no effect. The main exceptions are
 * weft_join, weft_scope_close, weft_mutex_lock and weft_close, which still wait; the manual's
 * reference page lists them all. Scopes nest, and the earliest deadline applies. A non-worker
 * thread can open a scope, but that scope cannot have children. */
#ifndef WEFT_SCOPE_H
#define WEFT_SCOPE_H

#include <weft/clock.h>
#include <weft/coro.h>
#include <weft/fiber.h>

WEFT_BEGIN_DECLS

/* Open a scope that expires at `deadline`, or after `duration`. WEFT_NEVER means no deadline. */
WEFT_API void weft_scope_open(weft_scope *scope, int64_t deadline);
WEFT_API void weft_scope_open_for(weft_scope *scope, int64_t duration);

/* Opens a scope that ignores outer scopes and cancellation of the fiber. Use it for cleanup that
 * must block. */
WEFT_API void weft_scope_open_shielded(weft_scope *scope, int64_t deadline);

/* Any thread may call the next four functions until weft_scope_close returns. */

/* Sets an earlier or a later deadline. A scope that has already expired remains expired. */
WEFT_API void weft_scope_set_deadline(weft_scope *scope, int64_t deadline);

/* Spawns a detached child, and returns the same errors as weft_spawn. For a child with options or a
 * handle, use `weft_attr.scope`. If a child throws, the scope is cancelled and weft_scope_close
 * returns the error. */
WEFT_API int weft_scope_spawn(weft_scope *scope, weft_fn fn, void *arg);

/* Cancels the calls and the children that the scope covers. */
WEFT_API void weft_scope_cancel(weft_scope *scope);

/* Cancels the scope and records `error` as its result, unless an error is already recorded.
 * `error` must be negative, or 0 to record nothing. */
WEFT_API void weft_scope_fail(weft_scope *scope, int error);

/* Waits for all children, even if the caller is cancelled, and closes the scope. Returns the first
 * error that a child threw or that was passed to weft_scope_fail; otherwise -ETIMEDOUT or
 * -ECANCELED if a covered call returned it; otherwise 0. The owner must close its scopes, innermost
 * first. */
WEFT_API int weft_scope_close(weft_scope *scope);

/* Splits [begin, end) into chunks, calls `body(from, to, arg)` for each, in parallel on all
 * workers, and waits for them. A chunk has `grain` indexes. If `grain` is 0, weft picks a size that
 * gives each worker several chunks, and makes them smaller towards the end of the range.
 * After a throw or a cancellation, no further chunk starts and that error is returned. A non-worker
 * thread runs all the chunks itself. Returns -EINVAL if `body` is NULL or `end` is less than
 * `begin`. */
WEFT_API int weft_parallel_for(size_t begin, size_t end, size_t grain,
                               void (*body)(size_t from, size_t to, void *arg), void *arg);

/* Runs the following block in a scope with a timeout of `duration`, and stores the result of
 * weft_scope_close in `*status` unless `status` is NULL. The scope is closed on every exit from the
 * block. `break` and `continue` exit only the block, not an enclosing loop.
 *
 *     WEFT_WITH_TIMEOUT(50 * WEFT_MS, &status) {
 *         weft_chan_recv(replies, &reply);
 *     } */
#define WEFT_WITH_TIMEOUT(duration, status) \
    WEFT_DETAIL_NUMBER_BLOCK(duration, status, WEFT_DETAIL_BLOCK_ID)

#define WEFT_DETAIL_NUMBER_BLOCK(duration, status, n) \
    WEFT_DETAIL_ALLOW_SHADOWING(WEFT_DETAIL_TIMED_BLOCK(duration, status, n))
#define WEFT_DETAIL_TIMED_BLOCK(duration, status, n)                                      \
    for (weft_timed_block weft_block_##n __attribute__((cleanup(weft_detail_end_block))), \
         *weft_inside_##n = weft_detail_begin_block(&weft_block_##n, duration, status);   \
         weft_inside_##n; weft_inside_##n = NULL)

typedef struct {
    weft_scope scope;
    int *status;
} weft_timed_block;

static inline weft_timed_block *weft_detail_begin_block(weft_timed_block *block, int64_t duration,
                                                        int *status)
{
    block->status = status;
    weft_scope_open_for(&block->scope, duration);
    return block;
}

WEFT_API void weft_detail_end_block(weft_timed_block *block);

WEFT_END_DECLS

#ifndef WEFT_NO_INLINE
#include <weft/detail/scope.h>
#endif

#endif

/* Non-local error handling: try, throw and cleanup handlers. Each fiber and coroutine has its own
 * chain of handlers. They do not require a scheduler. */
#ifndef WEFT_ERROR_H
#define WEFT_ERROR_H

#include <weft/common.h>

WEFT_BEGIN_DECLS

/* Unwinds to the innermost weft_try, which returns `error`, running cleanup handlers and closing
 * scopes on the way. If there is no weft_try, it terminates the coroutine or fiber. `error` must be
 * negative. It does not run C++ destructors or `cleanup` attributes. */
WEFT_API WEFT_NORETURN void weft_throw(int error);

/* Calls `fn(arg)`. If `fn` returns, this stores its value in `*result` and returns 0. If `fn`
 * throws, this returns the error. `result` may be NULL. Returns -EINVAL if `fn` is NULL. */
WEFT_API int weft_try(weft_fn fn, void *arg, void **result);

/* A cleanup handler's storage. Allocate it in the caller's frame, and pop it before that frame
 * returns. */
typedef struct {
    void *opaque[3];
} weft_cleanup;

/* Registers `fn(arg)` to run if a throw unwinds past the caller. The caller's frame is still valid
 * when `fn` runs, and `fn` may block. */
WEFT_API void weft_cleanup_push(weft_cleanup *node, void (*fn)(void *), void *arg);

/* Unregisters the handler, and calls it if `run` is true. */
WEFT_API void weft_cleanup_pop(weft_cleanup *node, bool run);

WEFT_END_DECLS

#endif

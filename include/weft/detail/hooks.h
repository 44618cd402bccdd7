/* What libweft-hooks needs from the library, besides its public calls. */
#ifndef WEFT_DETAIL_HOOKS_H
#define WEFT_DETAIL_HOOKS_H

#include <weft/context.h>
#include <weft/io.h>
#include <weft/metrics.h>

WEFT_BEGIN_DECLS

struct addrinfo;

/* For a thread that is running a fiber. Returns false in a signal handler on the alternate stack,
 * and on any other stack that weft did not allocate for that fiber. */
WEFT_API bool weft_detail_is_on_fiber_stack(void);

/* The stack or segment that the calling fiber is running on. */
WEFT_API weft_stack weft_detail_get_current_stack(void);

/* The address of a pthread mutex that the scheduler locks. Its waiters must block, not park. */
WEFT_API const void *weft_detail_get_global_lock(void);

/* `release(arg)` runs if the fiber's scheduler is freed between the push and the pop. */
typedef struct {
    void *opaque[5];
} weft_detail_teardown_handler;

WEFT_API void weft_detail_push_teardown_handler(weft_detail_teardown_handler *handler,
                                                void (*release)(void *), void *arg);
WEFT_API void weft_detail_pop_teardown_handler(weft_detail_teardown_handler *handler);

WEFT_API void weft_detail_yield_if_budget_exhausted(void);

/* Gets a handle for one call on `fd`, which the handle does not own. `may_cache` lets its epoll
 * entry outlast the call. */
WEFT_API int weft_detail_acquire_handle(weft_io **out, int fd, bool may_cache);

/* Removes an epoll entry that must not outlast the call, while `fd` is still open. It must precede
 * weft_detail_release_handle, which also undoes a weft_io_abort. */
WEFT_API void weft_detail_finish_waiting(weft_io *io);
WEFT_API void weft_detail_release_handle(weft_io *io);

/* Returns 0 once `io` may have become ready since the previous wait, or -EEXIST if the calling
 * thread's epoll set already has its descriptor. `is_write` is the same in each wait of a call, and
 * `*event_count` is for this function to update. */
WEFT_API int weft_detail_wait_until_ready(weft_io *io, bool is_write, unsigned *event_count);

/* Whether a small send should join the worker's batch. `*unbatched_count` is for this
 * function to update. */
WEFT_API bool weft_detail_should_batch(unsigned char *unbatched_count);

/* Sends with MSG_DONTWAIT and MSG_NOSIGNAL. weft_detail_should_batch must have returned true since
 * the fiber last parked. Returns -ERESTART if the send was not attempted. */
WEFT_API ssize_t weft_detail_send_in_batch(weft_io *io, struct iovec *iov, size_t count);

/* A hint, for the execution context of a started fiber. */
WEFT_API bool weft_detail_is_fiber_running(const weft_execution_context *fiber);

/* Names the calling thread, and replaces the CPU affinity and priority that it has inherited. */
WEFT_API void weft_detail_init_service_thread(const char *name);

/* weft_blocking in the pool `pool_id`. Jobs with one `client_id` share WEFT_POOL_THREADS threads.
 */
WEFT_API int weft_detail_run_blocking(weft_pool_id pool_id, uint64_t client_id, weft_fn fn,
                                      void *arg, void **result);

/* Calls `try_reap` until its result is not 0, and returns that result or the scope's error.
 * `try_reap` must not block: it returns a process ID, 0 if there is none yet, or a negative errno
 * value. Between calls this waits for `child` to exit, on a pidfd. If `child` is not positive or no
 * pidfd can be opened, it calls `back_off` instead, which must sleep and return 0 or a negative
 * errno value. `*interval` starts as 0 and is that function's to update. */
WEFT_API pid_t weft_detail_wait_for_child(pid_t child, pid_t (*try_reap)(void *arg), void *arg,
                                          int (*back_off)(int64_t *interval));

/* getaddrinfo on a pool thread. It returns EAI_SYSTEM if it is cancelled. With that result,
 * `*system_error` is a positive errno value. */
WEFT_API int weft_detail_getaddrinfo(const char *host, const char *service,
                                     const struct addrinfo *hints, struct addrinfo **results,
                                     int *system_error);

WEFT_END_DECLS

#endif

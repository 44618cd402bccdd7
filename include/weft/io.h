/* I/O handles for sockets, files, pipes and terminals. Their calls block only the calling fiber.
 *
 * Any fiber or thread may use a handle, and one reader and one writer may use it concurrently.
 * Blocking calls honour the enclosing scope's deadline and cancellation, except as noted for
 * weft_close and weft_blocking. Descriptors that weft creates are close-on-exec, and no call raises
 * SIGPIPE. */
#ifndef WEFT_IO_H
#define WEFT_IO_H

#include <weft/chan.h>

#include <sys/types.h>

WEFT_BEGIN_DECLS

/* Forward declarations, because the system headers would declare names such as `poll` in every
 * program. */
struct iovec;
struct pollfd;

/* A handle owns its file descriptor, so a reused descriptor number can never wake the wrong
 * waiter. */
typedef struct weft_io weft_io;

/* Creates a handle that owns `fd`. On failure, the caller still owns `fd`. A pipe, terminal or
 * connection may be shared with other processes, so weft leaves its blocking mode unchanged. */
WEFT_API int weft_adopt(weft_io **out, int fd);

/* Returns the descriptor, for socket options and address queries. weft never reads ahead on it. */
WEFT_API int weft_fd(const weft_io *io);

/* Wait for at least one byte, or for one datagram, and return the number of bytes read, or 0 at end
 * of stream, which includes a pseudo-terminal whose other side has closed. A file read returns all
 * available bytes, up to the buffer size. A datagram that is larger than the buffer is truncated.
 */
WEFT_API ssize_t weft_read(weft_io *io, void *buffer, size_t size);
WEFT_API ssize_t weft_readv(weft_io *io, const struct iovec *iov, size_t count);

/* Write all the bytes and return their number. The count is short only if an error, a cancellation
 * or a timeout interrupted a partially completed write. */
WEFT_API ssize_t weft_write(weft_io *io, const void *buffer, size_t size);
WEFT_API ssize_t weft_writev(weft_io *io, const struct iovec *iov, size_t count);

/* Creates a select case that is ready once a read or an accept would not block. Its `status` is 0,
 * or the handle's error if it was closed or aborted. A case with a NULL `io` is never ready. */
WEFT_API weft_case weft_case_readable(weft_io *io);

/* Makes the handle's pending and future calls fail with -ESHUTDOWN. It does not free the handle. */
WEFT_API void weft_io_abort(weft_io *io);

/* Closes and frees the handle. Pending calls on it fail with -EBADF, and no call may start
 * afterwards. It waits for any system call, file write or fsync in progress on the handle, even if
 * the caller is cancelled. The handle is freed even if it returns an error. NULL is ignored.
 *
 * If TLS has written to a TCP handle, this discards input until the peer has acknowledged the
 * output. That wait fails on a connection reset, on cancellation or expiry of the scope, or after
 * 10 s without an acknowledgement. */
WEFT_API int weft_close(weft_io *io);

/* Like poll(2), for descriptors that weft does not own. Returns the number of ready descriptors,
 * which is never 0. */
WEFT_API int weft_poll(struct pollfd *fds, size_t count);

#define WEFT_POOL_THREADS 64 /* that one function, host name or file system can occupy */

/* Runs `fn(arg)` on a pool thread, on that thread's own stack, and stores its value in `*result`.
 * `result` may be NULL. Cancellation takes effect only before `fn` starts. Returns 0, the error
 * that `fn` threw, or -EAGAIN if a thread cannot be created. */
WEFT_API int weft_blocking(weft_fn fn, void *arg, void **result);

/* Returns "uring" if the caller uses io_uring as well as epoll, "epoll" if not, or NULL if its I/O
 * cannot be initialized. */
WEFT_API const char *weft_io_backend(void);

WEFT_END_DECLS

#endif

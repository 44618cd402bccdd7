/* What libweft-tls needs from a handle, besides its public calls. */
#ifndef WEFT_DETAIL_IO_H
#define WEFT_DETAIL_IO_H

#include <weft/io.h>

WEFT_BEGIN_DECLS

/* A reference keeps the memory of `io` after weft_close, so that calls on it return -EBADF. */
WEFT_API void weft_detail_io_retain(weft_io *io);
WEFT_API void weft_detail_io_release(weft_io *io);

/* weft_read into `buffer->iov_len` bytes from malloc, which are not allocated while it waits.
 * `buffer->iov_base` must be NULL, and is the caller's to free if the result is positive. */
WEFT_API ssize_t weft_detail_read_allocating(weft_io *io, struct iovec *buffer);

/* Writes as much as `io` accepts without waiting, or returns -EAGAIN. */
WEFT_API ssize_t weft_detail_try_write(weft_io *io, const void *buffer, size_t size);

/* Makes weft_close of a TCP handle discard input until the peer has acknowledged the output, or has
 * acknowledged nothing for `timeout`. A `timeout` of 0 turns that off. It is no error if the last
 * `trailer_size` bytes stay unacknowledged. */
WEFT_API void weft_detail_set_linger(weft_io *io, int64_t timeout, size_t trailer_size);

WEFT_END_DECLS

#endif

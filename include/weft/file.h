/* File I/O. An operation that the page cache can satisfy completes immediately. Any other runs on
 * io_uring or a pool thread, so a slow disk does not block a worker. An operation that has started
 * on the disk runs to completion even if the caller is cancelled. */
#ifndef WEFT_FILE_H
#define WEFT_FILE_H

#include <weft/io.h>

WEFT_BEGIN_DECLS

/* Like open(2). Opening a FIFO for writing waits for a reader. Opening one for reading returns
 * immediately, and the first read waits for a writer. */
WEFT_API int weft_open(weft_io **out, const char *path, int flags, mode_t mode);

/* Like weft_open, but relative to `directory`. Returns -EXDEV if `path`, or a symbolic link in it,
 * resolves outside that directory. */
WEFT_API int weft_open_beneath(weft_io **out, weft_io *directory, const char *path, int flags,
                               mode_t mode);

/* Read or write at `offset`. Any number of these calls may run concurrently on one file. They
 * return -ESPIPE if the handle is not a file. */
WEFT_API ssize_t weft_pread(weft_io *file, void *buffer, size_t size, int64_t offset);
WEFT_API ssize_t weft_pwrite(weft_io *file, const void *buffer, size_t size, int64_t offset);

WEFT_API int weft_fsync(weft_io *file);

/* Writes `size` bytes of `file`, starting at `offset`, to the handle `to`, with the semantics of
 * weft_write. The count is also short if the end of the file is reached. */
WEFT_API ssize_t weft_sendfile(weft_io *to, weft_io *file, int64_t offset, size_t size);

WEFT_END_DECLS

#endif

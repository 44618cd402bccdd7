/* The part of reading and writing that is specific to files. */
#ifndef WEFT_IO_FS_FILE_TRANSFER_H
#define WEFT_IO_FS_FILE_TRANSFER_H

#include "io/io_request.h"

#include <sys/stat.h>

/* A larger copy would stall the worker even if the data is cached. */
constexpr size_t WEFT_MAX_INLINE_COPY_SIZE = 1 << 20;

/* How one direction of a file avoids blocking a worker. The first transfer finds out. */
typedef enum : unsigned char {
    WEFT_FILE_MODE_UNKNOWN,
    WEFT_FILE_MODE_NOWAIT,   /* RWF_NOWAIT has worked */
    WEFT_FILE_MODE_MEMORY,   /* RWF_NOWAIT is unsupported, but tmpfs never waits for a disk */
    WEFT_FILE_MODE_BLOCKING, /* every transfer needs a pool thread */
} weft_file_mode;

/* The `perform` functions for files. */
ssize_t weft_read_from_file(weft_io_request *request);
ssize_t weft_write_to_file(weft_io_request *request);

/* Like weft_request_try, for a request with one of those functions. */
ssize_t weft_try_file_transfer(weft_io_request *request, weft_direction direction);

/* Validates the arguments of a positioned transfer. */
static inline int weft_check_file_offset(const weft_io *file, int64_t offset)
{
    if (!file || offset < 0)
        return -EINVAL;
    return file->flags & WEFT_HANDLE_FILE ? 0 : -ESPIPE;
}

static inline void weft_set_file_identity(weft_io *file, const struct stat *status)
{
    file->device = status->st_dev;
    file->inode = status->st_ino;
}

/* The handle flags for a descriptor other than a socket. */
unsigned weft_get_file_handle_flags(const struct stat *status, int open_flags);

#endif

/* weft_sendfile. sendfile(2) has no RWF_NOWAIT, so it is used only for pages that are known to be
 * cached. */
#include "io/fs/file_transfer.h"
#include "io/fs/page_cache.h"

#include <stdlib.h>
#include <sys/sendfile.h>
#include <weft/file.h>

constexpr size_t BOUNCE_BUFFER_SIZE = 64 << 10;

typedef struct {
    weft_io_request base; /* on the destination */
    weft_io *file;
    size_t size;
} sendfile_request;

static ssize_t call_sendfile(weft_io_request *base)
{
    const sendfile_request *request = (sendfile_request *)base;
    off_t offset = base->offset;
    return weft_os_convert_result(
        sendfile(base->io->fd, request->file->fd, &offset, request->size));
}

/* The destination is pinned already, and this pins the file too. -EINVAL asks for a copy. */
static ssize_t send_from_file(weft_io_request *base)
{
    const sendfile_request *request = (sendfile_request *)base;
    weft_io *file = request->file;
    weft_io_lock(file);
    ssize_t result = file->terminal_error;
    if (!result) {
        weft_io_pin(file);
        weft_io_unlock(file);
        result = weft_is_range_in_state(file->fd, base->offset, request->size, WEFT_PAGES_CACHED)
                     ? weft_request_write_without_sigpipe(base, call_sendfile, request->size)
                     : -EINVAL;
        weft_io_lock(file);
        weft_io_unpin(file);
    }
    weft_io_unlock(file);
    return result;
}

/* For a destination or pages that sendfile would block on, or a file that it rejects. */
static ssize_t send_through_buffer(weft_io *destination, weft_io *file, int64_t offset, size_t size,
                                   bool *is_short_write)
{
    char *buffer = malloc(BOUNCE_BUFFER_SIZE);
    if (!buffer)
        return -ENOMEM;
    weft_teardown_handler teardown;
    weft_push_teardown_handler(&teardown, free, buffer);
    ssize_t read_size = weft_pread(file, buffer, WEFT_MIN(size, BOUNCE_BUFFER_SIZE), offset);
    ssize_t result = read_size > 0 ? weft_write(destination, buffer, (size_t)read_size) : read_size;
    *is_short_write = result < read_size;
    weft_pop_teardown_handler(&teardown);
    free(buffer);
    return result;
}

static ssize_t send_range(weft_io *destination, weft_io *file, int64_t offset, size_t size)
{
    bool can_use_sendfile =
        (destination->flags & (WEFT_HANDLE_SOCKET | WEFT_HANDLE_DATAGRAM | WEFT_HANDLE_BLOCKING)) ==
        WEFT_HANDLE_SOCKET;
    size_t total = 0;
    for (bool is_short_write = false; total < size && !is_short_write;) {
        sendfile_request request = {
            .base = {.io = destination,
                     .perform = send_from_file,
                     .offset = offset + (int64_t)total},
            .file = file,
            .size = WEFT_MIN(size - total, WEFT_MAX_INLINE_COPY_SIZE),
        };
        ssize_t result =
            can_use_sendfile ? weft_request_run(&request.base, WEFT_IO_WRITE) : -EINVAL;
        if (result == -EINVAL) {
            result = send_through_buffer(destination, file, request.base.offset, request.size,
                                         &is_short_write);
        }
        if (result <= 0)
            return total ? (ssize_t)total : result;
        total += (size_t)result;
    }
    return (ssize_t)total;
}

ssize_t weft_sendfile(weft_io *to, weft_io *file, int64_t offset, size_t size)
{
    int error = to ? weft_check_file_offset(file, offset) : -EINVAL;
    if (error)
        return error;
    weft_teardown_handler destination_teardown;
    weft_teardown_handler file_teardown;
    weft_io_retain_with_teardown(to, &destination_teardown);
    weft_io_retain_with_teardown(file, &file_teardown);
    ssize_t result = send_range(to, file, offset, WEFT_MIN(size, (size_t)SSIZE_MAX));
    weft_io_release_with_teardown(&file_teardown);
    weft_io_release_with_teardown(&destination_teardown);
    return result;
}

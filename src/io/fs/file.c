/* Positioned reads and writes, and fsync. */
#include "io/fs/file_transfer.h"
#include "io/read_write.h"

#include <weft/file.h>

static ssize_t transfer_at_offset(weft_io *file, weft_direction direction, void *buffer,
                                  size_t size, int64_t offset)
{
    int error = weft_check_file_offset(file, offset);
    if (error)
        return error;
    return weft_io_transfer(file, direction, &(struct iovec){buffer, size}, 1, offset, nullptr);
}

ssize_t weft_pread(weft_io *file, void *buffer, size_t size, int64_t offset)
{
    return transfer_at_offset(file, WEFT_IO_READ, buffer, size, offset);
}

ssize_t weft_pwrite(weft_io *file, const void *buffer, size_t size, int64_t offset)
{
    return transfer_at_offset(file, WEFT_IO_WRITE, (void *)buffer, size, offset);
}

static ssize_t call_fsync(weft_io_request *request)
{
    return weft_os_convert_result(fsync(request->io->fd));
}

int weft_fsync(weft_io *file)
{
    if (!file)
        return -EINVAL;
    weft_io_request request = {.io = file, .perform = call_fsync};
    int error = weft_io_begin_call(file);
    return (int)weft_io_end_call(file, error ? error : weft_request_try_on_pool_thread(&request));
}

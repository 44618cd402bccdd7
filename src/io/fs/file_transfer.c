/* A file transfer first runs on the worker with RWF_NOWAIT. If it would wait for the disk, it goes
 * to the worker's ring, or else to a pool thread. */
#include "io/fs/file_transfer.h"

#include "io/fs/page_cache.h"
#include "io/uring/batch.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

unsigned weft_get_file_handle_flags(const struct stat *status, int open_flags)
{
    mode_t type = status->st_mode;
    if (!S_ISREG(type) && !S_ISBLK(type) && !S_ISDIR(type))
        return S_ISFIFO(type) ? WEFT_HANDLE_PIPE : S_ISCHR(type) ? WEFT_HANDLE_DEVICE : 0;
    bool is_virtual = S_ISREG(type) && !major(status->st_dev) && !status->st_blocks;
    return WEFT_HANDLE_FILE | (open_flags & O_DIRECT ? WEFT_HANDLE_DIRECT : 0) |
           (open_flags & O_DSYNC ? WEFT_HANDLE_SYNCHRONOUS : 0) |
           (open_flags & O_APPEND ? WEFT_HANDLE_APPEND : 0) |
           (is_virtual ? WEFT_HANDLE_VIRTUAL_FILE : 0) |
           ((open_flags & O_ACCMODE) == O_RDONLY ? 0 : WEFT_HANDLE_WRITABLE_FILE);
}

static weft_file_mode get_mode(const weft_io *file, weft_direction direction)
{
    return weft_load(&file->directions[direction].file_mode, RELAXED);
}

static void set_mode(weft_io *file, weft_direction direction, weft_file_mode mode)
{
    weft_store(&file->directions[direction].file_mode, mode, RELAXED);
}

static ssize_t transfer_with_flags(const weft_io_request *request, weft_direction direction,
                                   int flags)
{
    const struct iovec *iov = request->message.msg_iov;
    int count = (int)request->message.msg_iovlen;
    int fd = request->io->fd;
    if (direction == WEFT_IO_READ)
        return weft_sys_preadv2(fd, iov, count, request->offset, flags);
    if (count == 1 && request->offset >= 0 && !flags)
        return weft_sys_pwrite(fd, iov->iov_base, iov->iov_len, request->offset);
    return weft_os_convert_result(pwritev2(fd, iov, count, request->offset, flags));
}

static bool is_large(const weft_io_request *request)
{
    return weft_message_get_size(&request->message) > WEFT_MAX_INLINE_COPY_SIZE;
}

/* Only tmpfs has seals. Unlike fstatfs, this asks no server. */
static bool is_in_memory(const weft_io *file)
{
    return fcntl(file->fd, F_GET_SEALS) >= 0;
}

/* Linux 5.9 and 5.10 can return 0 for data that is not cached, so an end of file is confirmed.
 *
 * A file system that lacks RWF_NOWAIT refuses a write with EINVAL, as it does a bad argument. So a
 * refusal decides the mode only once the same transfer has succeeded without the flag. */
static ssize_t transfer_with_nowait(weft_io_request *request, weft_direction direction)
{
    weft_io *file = request->io;
    ssize_t result = transfer_with_flags(request, direction, RWF_NOWAIT);
    if (WEFT_LIKELY(result > 0) || result == -EAGAIN) {
        if (WEFT_UNLIKELY(get_mode(file, direction) == WEFT_FILE_MODE_UNKNOWN))
            set_mode(file, direction, WEFT_FILE_MODE_NOWAIT);
        return result > 0 ? result : WEFT_RETRY_ON_POOL_THREAD;
    }
    if (result == -EOPNOTSUPP || result == -EINVAL) {
        if (!is_in_memory(file)) {
            request->was_nowait_refused = true;
            return WEFT_RETRY_ON_POOL_THREAD;
        }
        set_mode(file, direction, WEFT_FILE_MODE_MEMORY);
    } else if (result) {
        return result;
    }
    return transfer_with_flags(request, direction, 0);
}

/* With O_DIRECT or O_SYNC, RWF_NOWAIT still waits for the device. */
static ssize_t transfer_file(weft_io_request *request, weft_direction direction)
{
    weft_file_mode mode = get_mode(request->io, direction);
    unsigned waiting_flags =
        WEFT_HANDLE_DIRECT | (direction == WEFT_IO_WRITE ? WEFT_HANDLE_SYNCHRONOUS : 0);
    if (request->may_block)
        return transfer_with_flags(request, direction, 0);
    if (mode == WEFT_FILE_MODE_BLOCKING || (request->io->flags & waiting_flags) ||
        is_large(request))
        return WEFT_RETRY_ON_POOL_THREAD;
    return mode == WEFT_FILE_MODE_MEMORY ? transfer_with_flags(request, direction, 0)
                                         : transfer_with_nowait(request, direction);
}

ssize_t weft_read_from_file(weft_io_request *request)
{
    return transfer_file(request, WEFT_IO_READ);
}

static int64_t get_write_offset(const weft_io_request *request)
{
    struct stat status;
    int fd = request->io->fd;
    if (request->io->flags & WEFT_HANDLE_APPEND)
        return fstat(fd, &status) == 0 ? status.st_size : -1;
    return request->offset >= 0 ? request->offset : lseek(fd, 0, SEEK_CUR);
}

/* The number of this process's writes that may hold an inode's lock for long, by a hash of the
 * inode. It is atomic. */
static unsigned *get_slow_write_count(const weft_io *file)
{
    static unsigned counts[61];
    return &counts[file->inode % WEFT_ARRAY_LENGTH(counts)];
}

static void end_slow_write(void *count)
{
    weft_fetch_sub((unsigned *)count, 1, RELAXED);
}

/* For a local file system that lacks RWF_NOWAIT for writes, as ext4 does. A write to pages that are
 * dirty already reads nothing, and is not throttled. */
static bool is_to_dirty_pages(const weft_io_request *request)
{
    if (!major(request->io->device) || is_large(request) ||
        (get_mode(request->io, WEFT_IO_WRITE) != WEFT_FILE_MODE_BLOCKING &&
         !request->was_nowait_refused))
        return false;
    int64_t offset = get_write_offset(request);
    return offset >= 0 &&
           weft_is_range_in_state(request->io->fd, offset, weft_message_get_size(&request->message),
                                  WEFT_PAGES_DIRTY);
}

ssize_t weft_write_to_file(weft_io_request *request)
{
    ssize_t result = transfer_file(request, WEFT_IO_WRITE);
    if (result != WEFT_RETRY_ON_POOL_THREAD ||
        !(request->is_to_dirty_pages = is_to_dirty_pages(request)) ||
        weft_load(get_slow_write_count(request->io), RELAXED))
        return result;
    return transfer_with_flags(request, WEFT_IO_WRITE, 0);
}

static ssize_t get_position(weft_io_request *request)
{
    request->offset = lseek(request->io->fd, 0, SEEK_CUR);
    return 0;
}

/* The ring only brings the data into the page cache, and a system call then consumes it. */
static ssize_t read_at_position_in_ring(weft_io_request *request, weft_io_reactor *reactor)
{
    weft_io_request prefetch = {
        .io = request->io, .perform = get_position, .message = request->message};
    weft_request_try_on_current_thread(&prefetch);
    if (prefetch.offset < 0 || weft_request_try_in_ring(&prefetch, reactor, WEFT_RING_READ) < 0 ||
        request->io->terminal_error)
        return WEFT_RING_UNAVAILABLE;
    return weft_request_try_on_current_thread(request);
}

/* The ring gets only what needs no thread: see ring.h. It also updates a file's position without
 * the lock that a system call takes, so it gets no transfer that depends on that. */
static ssize_t transfer_in_ring(weft_io_request *request, weft_direction direction)
{
    const weft_io *file = request->io;
    bool is_read = direction == WEFT_IO_READ;
    bool is_eligible = file->flags & WEFT_HANDLE_DIRECT
                           ? request->offset >= 0
                           : is_read && get_mode(file, direction) == WEFT_FILE_MODE_NOWAIT;
    weft_io_reactor *reactor =
        is_eligible && !is_large(request) ? weft_open_reactor_with_ring() : nullptr;
    if (!reactor)
        return WEFT_RING_UNAVAILABLE;
    if (request->offset < 0)
        return read_at_position_in_ring(request, reactor);
    ssize_t result =
        weft_request_try_in_ring(request, reactor, is_read ? WEFT_RING_READ : WEFT_RING_WRITE);
    bool needs_thread = result == -EAGAIN || result == -EOPNOTSUPP || result == -ECANCELED;
    return needs_thread ? WEFT_RING_UNAVAILABLE : result;
}

static_assert(WEFT_RING_UNAVAILABLE == WEFT_RETRY_ON_POOL_THREAD, "both select the next method");

static ssize_t transfer_off_worker(weft_io_request *request, weft_direction direction)
{
    ssize_t result = transfer_in_ring(request, direction);
    return result == WEFT_RING_UNAVAILABLE ? weft_request_try_on_pool_thread(request) : result;
}

static ssize_t run_slow_write(weft_io_request *request)
{
    unsigned *count = get_slow_write_count(request->io);
    weft_teardown_handler teardown;
    weft_fetch_add(count, 1, RELAXED);
    weft_push_teardown_handler(&teardown, end_slow_write, count);
    ssize_t result = transfer_off_worker(request, WEFT_IO_WRITE);
    weft_pop_teardown_handler(&teardown);
    end_slow_write(count);
    return result;
}

ssize_t weft_try_file_transfer(weft_io_request *request, weft_direction direction)
{
    weft_io *file = request->io;
    ssize_t result = file->flags & WEFT_HANDLE_DIRECT ? WEFT_RETRY_ON_POOL_THREAD
                                                      : weft_request_try_on_current_thread(request);
    if (WEFT_UNLIKELY(result == WEFT_RETRY_ON_POOL_THREAD || result == -EAGAIN)) {
        if (file->terminal_error)
            return file->terminal_error;
        result = direction == WEFT_IO_READ || request->is_to_dirty_pages
                     ? transfer_off_worker(request, direction)
                     : run_slow_write(request);
    }
    if (request->was_nowait_refused && result > 0)
        set_mode(file, direction, WEFT_FILE_MODE_BLOCKING);
    return result;
}

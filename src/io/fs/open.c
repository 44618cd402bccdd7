/* Opening a path. The worker tries a lookup that uses only the kernel's name cache. Unless that
 * succeeds or returns ENOENT, a pool thread repeats it. */
#include "blocking/thread_pool.h"
#include "io/fs/file_transfer.h"
#include "os/memory_checkers.h"

#include <fcntl.h>
#include <weft/file.h>

/* Flags of openat2, for which musl has no header. */
enum : unsigned { RESOLVE_NO_MAGICLINKS = 0x02, RESOLVE_BENEATH = 0x08, RESOLVE_CACHED = 0x20 };

/* The kernel's struct open_how, likewise. */
typedef struct {
    uint64_t flags, mode, resolve;
} weft_open_how;

typedef struct {
    weft_io_request base; /* on the directory; `io` is null for the working directory */
    const char *path;
    int result; /* a descriptor or an error */
    weft_open_how how;
    struct stat status; /* also set after -ENXIO */
} open_request;

static int get_directory_fd(const open_request *request)
{
    return request->base.io ? request->base.io->fd : AT_FDCWD;
}

static int call_openat(const open_request *request, uint64_t resolve_flags)
{
    weft_open_how how = request->how;
    int directory_fd = get_directory_fd(request);
    if (!(how.resolve |= resolve_flags))
        return (int)weft_os_convert_result(
            openat(directory_fd, request->path, (int)how.flags, (mode_t)how.mode));
    return (int)weft_os_convert_result(
        syscall(SYS_openat2, directory_fd, request->path, &how, sizeof how));
}

static void read_status(open_request *request)
{
    request->status = (struct stat){};
    if (request->result >= 0)
        fstat(request->result, &request->status);
    else if (request->result == -ENXIO)
        fstatat(get_directory_fd(request), request->path, &request->status, 0);
}

/* Returns 0 once the result is final. */
static ssize_t open_path(weft_io_request *base)
{
    open_request *request = (open_request *)base;
    int result = base->may_block                     ? call_openat(request, 0)
                 : weft_checker_is_valgrind_active() ? -ENOSYS
                                                     : call_openat(request, RESOLVE_CACHED);
    request->result = result;
    if (!base->may_block && result < 0 && result != -ENOENT)
        return WEFT_RETRY_ON_POOL_THREAD;
    read_status(request);
    return 0;
}

static void *run_open_job(void *request)
{
    return (void *)open_path(request);
}

/* Needs the directory's lock, if there is one. */
static int open_by_any_method(open_request *request)
{
    if (request->base.io)
        return (int)weft_request_try(&request->base);
    if (open_path(&request->base) == 0)
        return 0;
    request->base.may_block = true;
    int error =
        weft_run_blocking(WEFT_FILE_POOL, &(weft_blocking_job){.fn = run_open_job, .arg = request});
    request->base.may_block = false;
    return error == -EAGAIN ? -ENOMEM : error; /* as every file operation does without a thread */
}

static int run_open_request(open_request *request)
{
    weft_io *directory = request->base.io;
    int error = directory ? weft_io_begin_call(directory) : weft_check_cancellation_and_yield();
    if (!error)
        error = open_by_any_method(request);
    return directory ? (int)weft_io_end_call(directory, error) : error;
}

static void close_opened_descriptor(void *arg)
{
    const open_request *request = arg;
    if (request->result >= 0)
        weft_sys_close(request->result);
}

/* Whether a blocking open would have waited. -EAGAIN means a lease on the file, or a rename that
 * raced with RESOLVE_BENEATH. -ENXIO on a FIFO means that it has no reader. */
static bool must_retry(const open_request *request)
{
    return request->result == -EAGAIN ||
           (request->result == -ENXIO && S_ISFIFO(request->status.st_mode));
}

static weft_open_how make_open_how(int flags, mode_t mode, bool is_beneath)
{
    flags |= O_CLOEXEC | (flags & O_PATH ? 0 : O_NONBLOCK | O_NOCTTY | O_LARGEFILE);
    bool may_create = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
    return (weft_open_how){(unsigned)flags, may_create ? mode & 07777 : 0,
                           is_beneath ? RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS : 0};
}

/* A ring takes O_NONBLOCK to mean that the file system honours RWF_NOWAIT, and would otherwise
 * block the worker in an O_DIRECT transfer on one that does not. */
static int create_handle(weft_io **out, const open_request *request, int open_flags)
{
    int fd = request->result;
    unsigned flags = weft_get_file_handle_flags(&request->status, open_flags);
    if (flags & WEFT_HANDLE_DIRECT)
        fcntl(fd, F_SETFL, open_flags & ~O_NONBLOCK);
    if ((flags & WEFT_HANDLE_PIPE) && (open_flags & (O_ACCMODE | O_NONBLOCK)) == O_RDONLY)
        flags |= WEFT_HANDLE_AWAITS_WRITER;
    int error = weft_io_create_or_close(out, fd, flags);
    if (!error)
        weft_set_file_identity(*out, &request->status);
    return error;
}

static int open_handle(weft_io **out, weft_io *directory, const char *path, int flags, mode_t mode)
{
    if (!out || !path)
        return -EINVAL;
    open_request request = {
        .base = {.io = directory, .perform = open_path},
        .path = path,
        .result = -1,
        .how = make_open_how(flags, mode, directory),
    };
    weft_teardown_handler teardown;
    weft_push_teardown_handler(&teardown, close_opened_descriptor, &request);
    int error;
    for (int64_t interval = 0;
         !(error = run_open_request(&request)) && !(flags & O_NONBLOCK) && must_retry(&request);) {
        if ((error = weft_sleep_before_retry(&interval)))
            break;
    }
    weft_pop_teardown_handler(&teardown);
    return error ? error : create_handle(out, &request, flags);
}

int weft_open(weft_io **out, const char *path, int flags, mode_t mode)
{
    return open_handle(out, nullptr, path, flags, mode);
}

int weft_open_beneath(weft_io **out, weft_io *directory, const char *path, int flags, mode_t mode)
{
    if (!directory)
        return -EINVAL;
    weft_teardown_handler teardown;
    weft_io_retain_with_teardown(directory, &teardown);
    int error = open_handle(out, directory, path, flags, mode);
    weft_io_release_with_teardown(&teardown);
    return error;
}

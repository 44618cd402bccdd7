#include "hooks/fd_ref.h"

#include "hooks/hooked_time.h"
#include "os/fork.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

DECLARE_REAL(close)
DECLARE_REAL(poll)

weft_bucket weft_fd_ref_table[];

/* The child of a vfork shares the table's memory, but not the descriptors. */
static pid_t table_owner_pid;

/* A signal handler that closes a descriptor must not wait for a lock that its thread holds. */
static WEFT_THREAD_LOCAL volatile bool holds_bucket_lock;

static void reset_table(void)
{
    memset(weft_fd_ref_table, 0, sizeof weft_fd_ref_table);
    table_owner_pid = getpid();
}

__attribute__((constructor)) static void register_fork_handler(void)
{
    static weft_fork_handler handler = {.reset_child = reset_table};
    table_owner_pid = getpid();
    weft_detail_register_fork_handler(&handler);
}

static void lock_bucket(weft_bucket *bucket)
{
    WEFT_ASSERT(!holds_bucket_lock);
    holds_bucket_lock = true;
    weft_spin_lock(&bucket->lock);
}

static void unlock_bucket(weft_bucket *bucket)
{
    weft_spin_unlock(&bucket->lock);
    holds_bucket_lock = false;
}

bool weft_fd_ref_is_blocking(weft_fd_ref *ref, int timeout_option)
{
    if (ref->deadline)
        return true;
    int fd = weft_fd_ref_get_fd(ref);
    if (fcntl(fd, F_GETFL) & O_NONBLOCK) /* a failure, -1, has that bit set too */
        return false;
    struct timeval timeout = {};
    if (timeout_option)
        getsockopt(fd, SOL_SOCKET, timeout_option, &timeout, &(socklen_t){sizeof timeout});
    ref->deadline = timeout.tv_sec || timeout.tv_usec
                        ? weft_duration_to_deadline(
                              &(struct timespec){timeout.tv_sec, timeout.tv_usec * WEFT_US})
                        : WEFT_NEVER;
    return true;
}

int weft_fd_ref_poll(const weft_fd_ref *ref, int events)
{
    struct pollfd entry = {weft_fd_ref_get_fd(ref), (short)events, 0};
    return REAL(poll)(&entry, 1, 0) > 0 ? entry.revents : 0;
}

static bool is_standard_stream(const weft_fd_ref *ref, bool is_write)
{
    struct stat status, other;
    if (fstat(weft_fd_ref_get_fd(ref), &status) != 0)
        return false;
    for (int fd = is_write ? STDOUT_FILENO : STDIN_FILENO;
         fd <= (is_write ? STDERR_FILENO : STDIN_FILENO); fd++) {
        if (fstat(fd, &other) == 0 && other.st_dev == status.st_dev &&
            other.st_ino == status.st_ino)
            return true;
    }
    return false;
}

static int duplicate_fd(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static void adopt_duplicate(weft_fd_ref *ref, int duplicate)
{
    weft_assert_locked(&ref->bucket->lock);
    WEFT_ASSERT(!ref->owns_fd);
    weft_store(&ref->fd, duplicate, RELAXED);
    ref->owns_fd = true;
}

/* The handle leaves its epoll set while a close of `fd` can still find the reference. */
static void unregister_ref(void *arg)
{
    weft_fd_ref *ref = arg;
    if (ref->handle)
        weft_detail_finish_waiting(ref->handle);
    lock_bucket(ref->bucket);
    weft_bucket_remove(ref->bucket, &ref->link);
    unlock_bucket(ref->bucket);
    if (ref->handle)
        weft_detail_release_handle(ref->handle);
    if (ref->owns_fd && ref->fd >= 0)
        REAL(close)(ref->fd);
}

void weft_fd_ref_release_slow(weft_fd_ref *ref)
{
    weft_detail_pop_teardown_handler(&ref->teardown);
    unregister_ref(ref);
}

static int wait_until_readable(void *arg)
{
    weft_fd_ref *ref = arg;
    return weft_detail_wait_until_ready(ref->handle, false, &ref->event_count);
}

static int wait_until_writable(void *arg)
{
    weft_fd_ref *ref = arg;
    return weft_detail_wait_until_ready(ref->handle, true, &ref->event_count);
}

void weft_fd_ref_register(weft_fd_ref *ref)
{
    if (weft_fd_ref_has_parked(ref))
        return;
    ref->bucket = weft_fd_ref_get_bucket(ref->fd);
    weft_detail_push_teardown_handler(&ref->teardown, unregister_ref, ref);
    lock_bucket(ref->bucket);
    weft_bucket_add(ref->bucket, &ref->link);
    unlock_bucket(ref->bucket);
}

/* The handle is aborted if `fd` was replaced meanwhile. */
static int acquire_handle(weft_fd_ref *ref)
{
    bool is_first_attempt = !weft_fd_ref_has_parked(ref);
    weft_io *handle = nullptr;
    int fd = weft_fd_ref_get_fd(ref);
    weft_fd_ref_register(ref);
    int error = weft_detail_acquire_handle(&handle, fd, is_first_attempt);
    lock_bucket(ref->bucket);
    ref->handle = handle;
    if (ref->fd != fd)
        weft_io_abort(handle);
    unlock_bucket(ref->bucket);
    return error;
}

ssize_t weft_fd_ref_send_in_batch(weft_fd_ref *ref, const struct msghdr *message)
{
    if (!ref->handle && acquire_handle(ref) != 0)
        return -ERESTART;
    return weft_detail_send_in_batch(ref->handle, message->msg_iov, message->msg_iovlen);
}

typedef struct {
    weft_fd_ref *ref;
    bool is_write;
    int64_t *interval;
} wait_arguments;

static int run_wait(int (*wait_fn)(void *), wait_arguments arguments)
{
    weft_fd_ref *ref = arguments.ref;
    if (ref->is_shielded_if_standard && !ref->is_shielded)
        ref->is_shielded = is_standard_stream(ref, arguments.is_write);
    ref->is_shielded_if_standard = false;
    return ref->is_shielded ? weft_hook_run_shielded(wait_fn, &arguments) : wait_fn(&arguments);
}

static int sleep_before_retry(void *arg)
{
    const wait_arguments *arguments = arg;
    return weft_hook_back_off(arguments->interval, arguments->ref->deadline);
}

int weft_fd_ref_back_off(weft_fd_ref *ref, int64_t *interval)
{
    weft_fd_ref_register(ref);
    return run_wait(sleep_before_retry, (wait_arguments){ref, .interval = interval});
}

static int wait_for_event(void *arg)
{
    const wait_arguments *arguments = arg;
    weft_fd_ref *ref = arguments->ref;
    int error = ref->handle ? 0 : acquire_handle(ref);
    if (!error)
        error = weft_hook_wait_until(
            ref->deadline, arguments->is_write ? wait_until_writable : wait_until_readable, ref);
    if (error != -EEXIST && error != -ESHUTDOWN)
        return error;

    weft_detail_finish_waiting(ref->handle);
    lock_bucket(ref->bucket);
    weft_io *handle = ref->handle;
    ref->handle = nullptr;
    /* An epoll set accepts each descriptor once. -EEXIST means that another waiter has added `fd`,
     * so the next wait uses a duplicate. */
    int duplicate = error == -EEXIST && !ref->owns_fd ? duplicate_fd(ref->fd) : -1;
    if (duplicate >= 0)
        adopt_duplicate(ref, duplicate);
    unlock_bucket(ref->bucket);
    weft_detail_release_handle(handle);
    return error == -EEXIST && duplicate < 0
               ? weft_hook_back_off(&(int64_t){WEFT_MS}, ref->deadline)
               : 0;
}

int weft_fd_ref_wait(weft_fd_ref *ref, bool is_write)
{
    return run_wait(wait_for_event, (wait_arguments){ref, .is_write = is_write});
}

/* If no descriptor is available for a duplicate, that call continues with -1 and fails. */
void weft_duplicate_for_waiters_slow(int fd)
{
    if (holds_bucket_lock || getpid() != table_owner_pid)
        return;
    int saved_errno = errno;
    weft_bucket *bucket = weft_fd_ref_get_bucket(fd);
    lock_bucket(bucket);
    WEFT_LIST_FOR_EACH (link, &bucket->entries) {
        weft_fd_ref *ref = (weft_fd_ref *)link;
        if (ref->fd == fd && !ref->owns_fd) {
            adopt_duplicate(ref, duplicate_fd(fd));
            weft_io_abort(ref->handle);
        }
    }
    unlock_bucket(bucket);
    errno = saved_errno;
}

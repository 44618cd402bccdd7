/* Files. */
#include "sockets.h"

#include "io/fs/page_cache.h"

#include <dlfcn.h>
#include <glob.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#ifdef WEFT_URING
#include <liburing.h>
#endif

static bool disk_is_slow, is_nowait_broken, should_cancel_next_read;
static weft_event disk_may_answer;
static weft_sem disk_requests;

static void wait_for_disk(void)
{
    if (LOAD(disk_is_slow)) {
        CHECK(!weft_self());
        weft_sem_post(&disk_requests);
        CHECK_OK(weft_event_wait(&disk_may_answer));
    }
}

/* These replace the C library's. */
int fsync(int fd)
{
    wait_for_disk();
    return fdatasync(fd);
}

ssize_t preadv64v2(int fp, const struct iovec *iovec, int count, off64_t offset, int flags)
{
    if (LOAD(disk_is_slow) && (flags & RWF_NOWAIT)) {
        errno = EAGAIN;
        return -1;
    }
    if (LOAD(is_nowait_broken) && (flags & RWF_NOWAIT))
        return 0;
    wait_for_disk();
    ssize_t (*real_preadv)(int, const struct iovec *, int, off64_t, int) =
        dlsym(RTLD_NEXT, "preadv64v2");
    if (LOAD(should_cancel_next_read) &&
        weft_self()) { /* after one page, as if no more is cached */
        STORE(should_cancel_next_read, false);
        weft_cancel(weft_self());
        return real_preadv(fp, &(struct iovec){iovec->iov_base, 4096}, 1, offset, 0);
    }
    return real_preadv(fp, iovec, count, offset, flags);
}

/* With 64-bit glibc, weft makes that call through syscall. */
long __real_syscall(long number, ...);
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
#if defined(__GLIBC__) && defined(__LP64__)
    if (number == SYS_preadv2)
        return preadv64v2((int)a, (const struct iovec *)b, (int)c, d, (int)f);
#endif
    return __real_syscall(number, a, b, c, d, e, f);
}

enum { FILE_SIZE = (3 << 20) + 123 };

static weft_io *open_file(const char *path, int flags)
{
    weft_io *file;
    CHECK_OK(weft_open(&file, path, flags, 0600));
    return file;
}

static weft_io *create_patterned_file(const char *path)
{
    static char contents[FILE_SIZE];
    fill_pattern(contents, FILE_SIZE, 0);
    weft_io *file = open_file(path, O_CREAT | O_TRUNC | O_RDWR);
    CHECK_EQ(weft_pwrite(file, contents + 100, FILE_SIZE - 100, 100), FILE_SIZE - 100);
    CHECK_EQ(weft_pwrite(file, contents, 100, 0), 100);
    CHECK_OK(weft_fsync(file));
    return file;
}

static void evict_from_page_cache(weft_io *file, off_t from)
{
    CHECK_OK(posix_fadvise(weft_fd(file), from, 0, POSIX_FADV_DONTNEED));
}

static weft_io *shared_file;

static void *read_at_index(void *index)
{
    char buffer[20000];
    size_t offset = (size_t)index * 30011;
    CHECK_EQ(weft_pread(shared_file, buffer, sizeof buffer, (int64_t)offset), sizeof buffer);
    check_pattern(buffer, sizeof buffer, offset);
    return nullptr;
}

static void check_read_back(const char *path)
{
    static char contents[FILE_SIZE + 1];
    shared_file = create_patterned_file(path);
    for (off_t cached_size = 0; cached_size < 100000; cached_size += 40960) {
        evict_from_page_cache(shared_file, cached_size);
        spawn_and_sum(100, read_at_index);
    }
    CHECK_EQ(weft_pread(shared_file, contents, sizeof contents, 0), FILE_SIZE);
    CHECK_EQ(weft_pread(shared_file, contents, 100, FILE_SIZE - 7), 7);
    CHECK_EQ(weft_pread(shared_file, contents, 100, (int64_t)1 << 40), 0);
    CHECK_EQ(weft_pread(shared_file, contents, 1, -1), -EINVAL);
    evict_from_page_cache(shared_file, 8192);
    CHECK_EQ(drain_pattern(shared_file), FILE_SIZE);
    CHECK_OK(weft_close(shared_file));
}

PARALLEL_TEST(file_reads_back_cached_and_uncached)
{
    check_read_back(get_temporary_path("file"));
}

FIBER_TEST(tmpfs_file_reads_back)
{
    char path[64];
    snprintf(path, sizeof path, "/dev/shm/weft-test-%d", getpid());
    if (access("/dev/shm", W_OK) != 0)
        skip("there is no /dev/shm");
    check_read_back(path);
    CHECK_OK(unlink(path));
}

TEST(non_worker_thread_can_use_files)
{
    weft_io *file = open_file(get_temporary_path("file"), O_CREAT | O_WRONLY | O_APPEND);
    send_text(file, "one ");
    send_text(file, "two");
    CHECK_EQ(read_one_byte(file), -EBADF);
    CHECK_OK(weft_close(file));
    file = adopt_descriptor(open(get_temporary_path("file"), O_RDONLY));
    expect_text(file, "one two");
    CHECK_OK(weft_close(file));
}

FIBER_TEST(open_returns_system_errors)
{
    weft_io *io;
    struct stat status;
    CHECK_EQ(weft_open(&io, get_temporary_path("missing"), O_RDONLY, 0), -ENOENT);
    CHECK_EQ(weft_open(&io, get_temporary_path(""), O_WRONLY, 0), -EISDIR);
    CHECK_EQ(weft_open(&io, nullptr, O_RDONLY, 0), -EINVAL);
    CHECK_OK(weft_close(open_file(get_temporary_path("new"), O_CREAT | O_EXCL | O_WRONLY)));
    CHECK(stat(get_temporary_path("new"), &status) == 0 && (status.st_mode & 0777) == 0600);
    CHECK_EQ(weft_open(&io, get_temporary_path("new"), O_CREAT | O_EXCL | O_WRONLY, 0600), -EEXIST);
    io = open_file("/dev/full", O_WRONLY);
    CHECK_EQ(weft_write(io, "x", 1), -ENOSPC);
    CHECK_OK(weft_close(io));
}

FIBER_TEST(open_beneath_rejects_paths_outside_directory)
{
    if (is_under_valgrind())
        skip("valgrind lacks openat2");
    CHECK_OK(mkdir(get_temporary_path("root"), 0700));
    CHECK_OK(weft_close(open_file(get_temporary_path("secret"), O_CREAT | O_WRONLY)));
    CHECK_OK(symlink("../secret", get_temporary_path("root/out")));
    CHECK_OK(symlink("inside", get_temporary_path("root/in")));
    weft_io *root = open_file(get_temporary_path("root"), O_RDONLY | O_DIRECTORY);
    weft_io *io;
    int error = weft_open_beneath(&io, root, "inside", O_CREAT | O_WRONLY, 0600);
    if (error == -ENOSYS && is_emulated())
        skip("the emulator lacks openat2");
    CHECK(error == 0 && weft_close(io) == 0);
    CHECK(weft_open_beneath(&io, root, "in", O_RDONLY, 0) == 0 && weft_close(io) == 0);
    CHECK_EQ(weft_open_beneath(&io, root, "out", O_RDONLY, 0), -EXDEV);
    CHECK_EQ(weft_open_beneath(&io, root, "../secret", O_RDONLY, 0), -EXDEV);
    CHECK_EQ(weft_open_beneath(&io, root, get_temporary_path("secret"), O_RDONLY, 0), -EXDEV);
    CHECK_OK(weft_close(root));
}

static void *sync_file(void *file)
{
    return as_pointer(weft_fsync(file));
}

static void *close_handle(void *io)
{
    return as_pointer(weft_close(io));
}

static void use_slow_disk(void)
{
    shared_file = create_patterned_file(get_temporary_path("file"));
    STORE(disk_is_slow, true);
    weft_fiber *fibers[] = {spawn(read_at_index, nullptr), spawn(sync_file, shared_file), nullptr};
    CHECK(weft_sem_wait(&disk_requests) == 0 && weft_sem_wait(&disk_requests) == 0);
    weft_cancel(fibers[0]);
    fibers[2] = spawn_parked(close_handle, shared_file);
    connection pair = connect_tcp();
    exchange_small_messages(pair);
    disconnect(pair);
    for (size_t i = 0; i < 3; i++)
        CHECK(!weft_done(fibers[i]));
    weft_event_set(&disk_may_answer);
    for (size_t i = 0; i < 3; i++)
        CHECK_OK(join(fibers[i]));
}

/* The replacements that simulate the slow disk cannot intercept a ring. */
TEST(slow_disk_does_not_block_worker_and_delays_close)
{
    setenv("WEFT_IO", "epoll", 1);
    run_body(1, false, use_slow_disk);
}

static void *read_first_part(void *)
{
    static char contents[100000];
    return as_pointer(weft_pread(shared_file, contents, sizeof contents, 0));
}

static void cancel_partial_read(void)
{
    shared_file = create_patterned_file(get_temporary_path("file"));
    STORE(should_cancel_next_read, true);
    CHECK_EQ(join(spawn(read_first_part, nullptr)), 100000);
    CHECK(!LOAD(should_cancel_next_read));
    CHECK_OK(weft_close(shared_file));
}

TEST(cancellation_does_not_shorten_file_read)
{
    run_body(1, false, cancel_partial_read);
}

static uint64_t count_parks_in_cached_reads(weft_io *file)
{
    char byte;
    CHECK_EQ(weft_pread(file, &byte, 1, 0), 1);
    uint64_t before = count_parks();
    for (int i = 0; i < 100; i++)
        CHECK_EQ(weft_pread(file, &byte, 1, 0), 1);
    return count_parks() - before;
}

FIBER_TEST(invalid_read_does_not_disable_cached_reads)
{
    weft_io *file = create_patterned_file(get_temporary_path("file"));
    weft_io *other = open_file(get_temporary_path("file"), O_RDONLY);
    uint64_t expected_count = count_parks_in_cached_reads(other);
    for (int i = 0; i < 2; i++) { /* as the first read, and as a later one */
        CHECK_EQ(weft_pread(file, (char[64]){}, 64, INT64_MAX), -EINVAL);
        CHECK_EQ(count_parks_in_cached_reads(file), expected_count);
    }
    disconnect((connection){file, other});
}

FIBER_TEST(writes_to_dirty_pages_do_not_park)
{
    weft_io *file = open_file(get_temporary_path("file"), O_CREAT | O_WRONLY);
    send_text(file, "x");
    struct stat status;
    CHECK_OK(fstat(weft_fd(file), &status));
    if (!major(status.st_dev) || !weft_is_range_in_state(weft_fd(file), 0, 1, WEFT_PAGES_CACHED))
        skip("there is no block device, or no cachestat");
    uint64_t before = count_parks();
    for (int i = 0; i < 100; i++)
        send_text(file, "x");
    CHECK(count_parks() - before < 10); /* each writeback of the page adds one */
    CHECK_OK(weft_close(file));
}

static void *write_large_block(void *file)
{
    static char block[2 << 20];
    return as_pointer(weft_pwrite(file, block, sizeof block, 0));
}

FIBER_TEST(write_leaves_worker_while_another_handle_may_hold_inode_lock)
{
    weft_io *file = open_file(get_temporary_path("file"), O_CREAT | O_WRONLY);
    weft_io *other = open_file(get_temporary_path("file"), O_WRONLY);
    uint64_t before = count_parks();
    send_text(file, "x");
    if (count_parks() == before)
        skip("the file system has non-blocking writes");
    before = count_parks();
    weft_fiber *writer = spawn(write_large_block, other);
    while (count_parks() == before)
        weft_yield();
    before = count_parks();
    send_text(file, "x");
    CHECK(count_parks() > before || weft_done(writer));
    CHECK_EQ(join(writer), 2 << 20);
    disconnect((connection){file, other});
}

FIBER_TEST(large_device_read_leaves_worker)
{
    static char buffer[2 << 20];
    weft_io *device = open_file("/dev/zero", O_RDONLY);
    uint64_t before = count_parks();
    CHECK_EQ(weft_read(device, buffer, sizeof buffer), sizeof buffer);
    CHECK(count_parks() > before);
    CHECK_OK(weft_close(device));
}

FIBER_TEST(zero_from_nowait_read_is_not_taken_as_end_of_file)
{
    weft_io *file = create_patterned_file(get_temporary_path("file"));
    STORE(is_nowait_broken, true);
    CHECK_EQ(drain_pattern(file), FILE_SIZE);
    CHECK_OK(weft_close(file));
}

static void *read_direct_block(void *index)
{
    char *block = aligned_alloc(4096, 4096);
    size_t offset = (size_t)index % 700 * 4096;
    ssize_t result = weft_pread(shared_file, block, 4096, (int64_t)offset);
    if (result > 0)
        check_pattern(block, 4096, offset);
    free(block);
    return as_pointer(result);
}

static void open_direct_file(void)
{
    const char *path = get_temporary_path("file");
    CHECK_OK(weft_close(create_patterned_file(path)));
    if (weft_open(&shared_file, path, O_RDONLY | O_DIRECT, 0) == -EINVAL)
        skip("the file system has no O_DIRECT");
}

/* More requests than the submission queue or the completion queue holds. */
PARALLEL_TEST(concurrent_direct_reads_return_their_blocks)
{
    long count = scale_count(3000);
    open_direct_file();
    CHECK_EQ(spawn_and_sum(count, read_direct_block), count * 4096);
    CHECK_OK(weft_close(shared_file));
}

FIBER_TEST(close_by_another_thread_fails_queued_reads_and_completes_submitted_ones)
{
    open_direct_file();
    weft_fiber *readers[50];
    for (long i = 0; i < 50; i++) {
        readers[i] = spawn(read_direct_block, as_pointer(i));
        weft_yield();
    }
    CHECK_OK(join_thread(start_thread(close_handle, shared_file))); /* blocks the worker */
    for (long i = 0; i < 50; i++) {
        long result = join(readers[i]);
        CHECK(result == 4096 || result == -EBADF);
    }
}

static void close_shared_file(void)
{
    CHECK_OK(weft_close(shared_file));
}

static void *sync_until_closed(void *)
{
    while (!weft_cancelled() && weft_fsync(shared_file) == 0)
        continue;
    return nullptr;
}

FIBER_TEST(nested_scheduler_can_close_file_with_request_in_flight)
{
    shared_file = create_patterned_file(get_temporary_path("file"));
    weft_fiber *fiber = spawn(sync_until_closed, nullptr);
    CHECK_OK(weft_sleep(5 * WEFT_MS));
    weft_cancel(fiber); /* so that it starts no call after the close */
    run_body(1, false, close_shared_file);
    join(fiber);
}

static void *create_files_forever(void *)
{
    for (weft_io *file;; weft_close(file))
        file = open_file(get_temporary_path("created"), O_CREAT | O_RDONLY);
    return nullptr;
}

TEST(sched_free_completes_file_requests_and_closes_their_results)
{
    shared_file = create_patterned_file(get_temporary_path("file"));
    int descriptor_count = count_descriptors();
    weft_sched *sched = create_scheduler(1);
    CHECK_OK(weft_sched_start(sched));
    spawn_in(sched, sync_until_closed, nullptr);
    spawn_in(sched, create_files_forever, nullptr);
    CHECK_OK(weft_sleep(20 * WEFT_MS));
    weft_sched_free(sched);
    CHECK_EQ(count_descriptors(), descriptor_count);
    CHECK_OK(weft_close(shared_file));
}

static uint64_t count_pool_jobs(void)
{
    weft_pool_metrics metrics;
    CHECK_OK(weft_get_pool_metrics(WEFT_FILE_POOL, &metrics));
    return metrics.completion_count;
}

/* Over every ring of the process. */
static long count_ring_submissions(void)
{
    glob_t paths;
    CHECK_OK(glob("/proc/self/fdinfo/*", 0, nullptr, &paths));
    long count = 0;
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        FILE *file = fopen(paths.gl_pathv[i], "r"); /* null for glob's own descriptor */
        for (char line[256]; file && fgets(line, sizeof line, file);)
            count += strncmp(line, "SqTail:", 7) == 0 ? strtol(line + 7, nullptr, 10) : 0;
        CHECK(!file || fclose(file) == 0);
    }
    globfree(&paths);
    return count;
}

FIBER_TEST(ring_replaces_thread_pool_for_disk_transfers)
{
    if (!has_ring())
        skip("there is no ring");
    struct stat status;
    CHECK_OK(stat(get_temporary_path(""), &status));
    if (!major(status.st_dev))
        skip("the temporary directory is not on a block device");
    weft_io *buffered_file = shared_file = create_patterned_file(get_temporary_path("file"));
    uint64_t job_count = count_pool_jobs();
    evict_from_page_cache(shared_file, 0);
    spawn_and_sum(100, read_at_index);
    evict_from_page_cache(shared_file, 0);
    CHECK_EQ(read_one_byte(shared_file), 1);
    CHECK_EQ(count_pool_jobs(), job_count);

    /* A direct transfer needs a thread whenever other processes have filled the device's queue. */
    evict_from_page_cache(shared_file, 0);
    shared_file = open_file(get_temporary_path("file"), O_RDWR | O_DIRECT);
    job_count = count_pool_jobs();
    long submission_count = count_ring_submissions();
    for (long i = 0; i < 100; i++)
        CHECK_EQ(read_direct_block(as_pointer(i)), 4096);
    CHECK_EQ(count_ring_submissions() - submission_count, 100);
    CHECK(count_pool_jobs() - job_count < 100);
    disconnect((connection){shared_file, buffered_file});
}

static bool should_stop_writing;

static void *write_and_sync(void *index)
{
    alignas(4096) static const char block[4096];
    weft_io *file;
    int flags = O_TMPFILE | O_RDWR | ((long)index % 2 ? O_DIRECT : 0);
    int error = weft_open(&file, get_temporary_path(""), flags, 0600);
    if (error == -EOPNOTSUPP || error == -EINVAL)
        skip("the temporary directory lacks O_TMPFILE or O_DIRECT");
    CHECK_OK(error);
    for (int64_t offset = 0; !should_stop_writing; offset += 4096) {
        CHECK_EQ(weft_pwrite(file, block, sizeof block, offset), sizeof block);
        CHECK_OK(weft_fsync(file));
    }
    return as_pointer(weft_close(file));
}

/* The kernel does not restart a receive that has a timeout. */
FIBER_TEST(disk_operations_interrupt_no_blocking_call_of_another_fiber)
{
    int sockets[2];
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
    struct timeval timeout = {.tv_usec = 1000};
    CHECK_OK(setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout));
    weft_scope scope;
    weft_scope_open(&scope, WEFT_NEVER);
    for (long i = 0; i < 16; i++)
        CHECK_OK(weft_scope_spawn(&scope, write_and_sync, as_pointer(i)));
    for (int i = 0; i < 100; i++) {
        CHECK_OK(weft_sleep(100 * WEFT_US));
        CHECK_EQ(recv(sockets[0], &(char){}, 1, 0), -1);
        CHECK_EQ(errno, EAGAIN);
    }
    should_stop_writing = true;
    CHECK_OK(weft_scope_close(&scope));
    CHECK(close(sockets[0]) == 0 && close(sockets[1]) == 0);
}

static void *write_records(void *)
{
    for (int i = 0; i < 20; i++)
        send_text(shared_file, "0123456789");
    return nullptr;
}

PARALLEL_TEST(concurrent_writes_at_file_position_do_not_overlap)
{
    for (int flags = 0; flags <= O_APPEND; flags += O_APPEND) {
        shared_file = open_file(get_temporary_path("file"), O_CREAT | O_TRUNC | O_WRONLY | flags);
        spawn_and_sum(16, write_records);
        struct stat status;
        CHECK_OK(fstat(weft_fd(shared_file), &status));
        CHECK_EQ(status.st_size, 16 * 20 * 10);
        CHECK_OK(weft_close(shared_file));
    }
}

/* Only some file systems make weft's own ring start a kernel thread. */
static void *start_kernel_thread_and_deadlock(void *)
{
    if (!has_ring())
        skip("there is no ring");
#ifdef WEFT_URING
    static struct io_uring ring;
    CHECK_OK(io_uring_queue_init(1, &ring, 0));
    struct io_uring_sqe *entry = io_uring_get_sqe(&ring);
    io_uring_prep_nop(entry);
    entry->flags = IOSQE_ASYNC;
    CHECK_EQ(io_uring_submit_and_wait(&ring, 1), 1);
#endif
    return as_pointer(weft_event_wait(&(weft_event){}));
}

TEST(deadlock_detection_ignores_kernel_threads_of_ring)
{
    skip_if_tool_has_threads();
    CHECK_EQ(
        weft_run(&(weft_config){.workers = 1}, start_kernel_thread_and_deadlock, nullptr, nullptr),
        -EDEADLK);
}

FIBER_TEST(sendfile_of_cached_file_of_another_user_needs_no_thread)
{
    if (geteuid() != 0)
        skip("changing the user needs root");
    weft_io *file = adopt_descriptor(open("/proc/self/exe", O_RDONLY));
    if (count_parks_in_cached_reads(file))
        skip("the file system has no RWF_NOWAIT");
    connection pair = connect_tcp();
    CHECK_OK(seteuid(65534));
    CHECK_EQ(weft_sendfile(pair.local, file, 1, 3), 3);
    CHECK_OK(seteuid(0));
    expect_text(pair.remote, "ELF");
    CHECK_EQ(count_threads_named("weft-pool"), 0);
    disconnect(pair);
    CHECK_OK(weft_close(file));
}

static void send_whole_file(connection pair, weft_io *file)
{
    weft_fiber *reader = spawn(drain_pattern, pair.remote);
    CHECK_EQ(weft_sendfile(pair.local, file, 0, 1000), 1000);
    evict_from_page_cache(file, 500 << 12);
    CHECK_EQ(weft_sendfile(pair.local, file, 1000, SIZE_MAX), FILE_SIZE - 1000);
    CHECK_EQ(weft_sendfile(pair.local, file, FILE_SIZE, 10), 0);
    CHECK_OK(weft_close(pair.local));
    CHECK_EQ(join(reader), FILE_SIZE);
    CHECK_OK(weft_close(pair.remote));
}

FIBER_TEST(sendfile_writes_to_sockets_and_pipes)
{
    weft_io *file = create_patterned_file(get_temporary_path("file"));
    send_whole_file(connect_tcp(), file);
    connection pair;
    CHECK_OK(weft_pipe(&pair.remote, &pair.local));
    send_whole_file(pair, file);
    int fds[2];
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
    send_whole_file((connection){adopt_descriptor(fds[0]), adopt_descriptor(fds[1])}, file);
    CHECK_OK(weft_close(file));
}

FIBER_TEST(sendfile_times_out_and_raises_no_sigpipe)
{
    weft_io *file = create_patterned_file(get_temporary_path("file"));
    connection pair = connect_pair("unix", get_temporary_path("socket"));
    ssize_t sent;
    WEFT_WITH_TIMEOUT (is_instrumented() ? WEFT_SEC : 100 * WEFT_MS, nullptr)
        sent = weft_sendfile(pair.local, file, 0, FILE_SIZE);
    CHECK(sent > 0 && sent < FILE_SIZE);
    CHECK_OK(weft_close(pair.remote));
    CHECK_EQ(weft_sendfile(pair.local, file, 0, FILE_SIZE), -EPIPE);
    disconnect((connection){pair.local, file});
}

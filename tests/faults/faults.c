/* Fails each of the library's allocations and system calls in turn, first singly and then three
 * consecutive calls at a time. The linker's --wrap redirects those calls here. Every run must
 * terminate, lose no items or bytes, and leak no memory or descriptors. */
#include "sockets.h"

#include <netdb.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static long call_count, first_failing_call, failing_call_count, live_allocation_count;
static const char *last_failed_name = "nothing";

static bool should_fail(const char *name)
{
    long number = ADD(call_count, 1) - LOAD(first_failing_call);
    bool is_selected = LOAD(failing_call_count) && number >= 0 && number < LOAD(failing_call_count);
    if (is_selected)
        STORE(last_failed_name, name);
    return is_selected;
}

/* Each wrapped function takes at most six arguments, all word-sized. */
#define FAULT(name, failure, error, allocation_count)                  \
    long __real_##name(long, long, long, long, long, long);            \
    long __wrap_##name(long a, long b, long c, long d, long e, long f) \
    {                                                                  \
        if (should_fail(#name))                                        \
            return errno = (error), (failure);                         \
        ADD(live_allocation_count, allocation_count);                  \
        return __real_##name(a, b, c, d, e, f);                        \
    }
#define ALLOCATOR(name) FAULT(name, 0, ENOMEM, 1)
#define CALL(name, error) FAULT(name, -1, error, 0)
#define RETURNING(name, result) FAULT(name, result, errno, 0)

/* tests/CMakeLists.txt derives its --wrap options from these lines. */
ALLOCATOR(malloc)
ALLOCATOR(calloc)
ALLOCATOR(aligned_alloc)
CALL(mmap64, ENOMEM)
CALL(mprotect, ENOMEM)
CALL(madvise, EAGAIN)
CALL(eventfd, EMFILE)
CALL(epoll_create1, EMFILE)
CALL(epoll_ctl, ENOMEM)
CALL(socket, EMFILE)
CALL(bind, ENOMEM)
CALL(listen, ENOMEM)
CALL(connect, ENOBUFS)
CALL(accept4, ENFILE)
CALL(setsockopt, ENOMEM)
CALL(getsockopt, ENOMEM)
CALL(getsockname, ENOBUFS)
CALL(pipe2, EMFILE)
CALL(open64, EMFILE)
CALL(openat64, EMFILE)
CALL(fstat64, ENOMEM)
CALL(poll, ENOMEM)
CALL(recv, ENOMEM)
CALL(send, ENOBUFS)
CALL(readv, EIO)
CALL(writev, EIO)
CALL(preadv64v2, EIO)
CALL(pwritev64v2, ENOSPC)
CALL(fsync, EIO)
CALL(sendfile64, EIO)
RETURNING(pthread_create, EAGAIN)
RETURNING(getaddrinfo, EAI_MEMORY)
#ifdef WEFT_URING
RETURNING(io_uring_queue_init_params, -ENOMEM)
RETURNING(io_uring_submit_and_get_events, -EAGAIN)
#endif

/* Where os/syscall.h bypasses the C library's wrappers, those calls arrive through syscall(2). */
static const struct {
    long number;
    const char *name;
    int error;
} raw_calls[] = {
    {SYS_connect, "connect", ENOBUFS}, {SYS_accept4, "accept4", ENFILE},
    {SYS_recvfrom, "recv", ENOMEM},    {SYS_sendto, "send", ENOBUFS},
    {SYS_readv, "readv", EIO},         {SYS_writev, "writev", EIO},
    {SYS_preadv2, "preadv2", EIO},     {SYS_pwrite64, "pwrite", ENOSPC},
#ifdef SYS_poll
    {SYS_poll, "poll", ENOMEM},
#else
    {SYS_ppoll, "poll", ENOMEM},
#endif
};

long __real_syscall(long number, ...);
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    for (size_t i = 0; i < sizeof raw_calls / sizeof raw_calls[0]; i++) {
        if (raw_calls[i].number == number && should_fail(raw_calls[i].name))
            return errno = raw_calls[i].error, -1;
    }
    return __real_syscall(number, a, b, c, d, e, f);
}

void __real_free(void *memory);
void __wrap_free(void *memory)
{
    ADD(live_allocation_count, memory ? -1 : 0);
    __real_free(memory);
}

static long error_count, sent_sum, received_sum;
static char file_path[200];

static bool record_result(long result)
{
    ADD(error_count, result < 0);
    return result >= 0;
}

static void *produce_items(void *chan)
{
    static weft_key key;
    if (key || record_result(weft_key_new(&key, nullptr)))
        record_result(weft_local_set(key, chan));
    for (long i = 1; i <= 3; i++) {
        CHECK_OK(weft_chan_send(chan, &i));
        ADD(sent_sum, i);
    }
    return nullptr;
}

static void *consume_items(void *chan)
{
    weft_case cases[20];
    long item;
    for (int i = 0; i < 20; i++)
        cases[i] = weft_case_recv(chan, &item);
    for (int index;
         (index = weft_select(cases, 20)) < 0 ? !record_result(index) : cases[index].status == 0;)
        received_sum += index < 0 ? 0 : item;
    return nullptr;
}

static void add_range_size(size_t from, size_t to, void *total)
{
    ADD(*(size_t *)total, to - from);
}

/* Each yield tries to make fibers of the pending tasks. */
static void *compute_fibonacci(void *arg)
{
    long index = (long)arg;
    if (index < 2) {
        weft_yield();
        return arg;
    }
    weft_task task;
    weft_task_spawn(&task, compute_fibonacci, as_pointer(index - 1));
    long second = (long)compute_fibonacci(as_pointer(index - 2));
    return as_pointer((long)weft_task_join(&task) + second);
}

/* No error may reach the tasks' joins. Their fibers inherit a stack size that is too large to be
 * cached, so each needs a mapping. */
static void use_tasks(void)
{
    weft_fiber *spawner;
    if (record_result(weft_spawn_with(&spawner, &(weft_attr){.stack_size = 4 << 20},
                                      compute_fibonacci, as_pointer(3))))
        CHECK_EQ(join(spawner), 2);
}

static void use_fibers(void)
{
    weft_chan *chan;
    weft_fiber *consumer, *producer;
    if (!record_result(weft_chan_new(&chan, sizeof(long), 1)))
        return;
    if (record_result(weft_spawn(&consumer, consume_items, chan))) {
        for (size_t size = 0; size <= 4 << 20; size += 2 << 20) {
            if (record_result(weft_spawn_with(&producer,
                                              &(weft_attr){.name = "producer", .stack_size = size},
                                              produce_items, chan)))
                join(producer);
        }
        weft_chan_close(chan);
        join(consumer);
    }
    weft_chan_free(chan);
    weft_coro *coro;
    if (record_result(weft_coro_new(&coro, 64 << 10, return_argument, nullptr))) {
        weft_coro_resume(coro, nullptr);
        weft_coro_free(coro);
    }
    size_t total = 0;
    CHECK(!record_result(weft_parallel_for(0, 100, 10, add_range_size, &total)) || total == 100);
    record_result(weft_blocking(return_argument, nullptr, nullptr));
}

static void *echo_and_close(void *io)
{
    char buffer[100];
    for (ssize_t size; record_result(size = weft_read(io, buffer, sizeof buffer)) && size &&
                       record_result(weft_write(io, buffer, (size_t)size));)
        continue;
    weft_close(io);
    return nullptr;
}

static void exchange_messages(weft_io *client, weft_io *file)
{
    char buffer[8];
    for (size_t i = 0; i < 5; i++) {
        fill_pattern(buffer, sizeof buffer, i == 4 ? 0 : i);
        ssize_t size =
            i == 4 && file ? weft_sendfile(client, file, 0, 8) : weft_write(client, buffer, 8);
        if (!record_result(size) ||
            !record_result(weft_poll(&(struct pollfd){weft_fd(client), POLLOUT, 0}, 1)) ||
            !record_result(size = weft_read(client, buffer, sizeof buffer)) || !size)
            return;
        check_pattern(buffer, (size_t)size, i == 4 ? 0 : i);
    }
}

static void use_sockets(weft_io *file)
{
    weft_io *listener, *client, *server;
    weft_address local_address;
    char address[32];
    if (!record_result(weft_listen(&listener, "tcp", "127.0.0.1:0")))
        return;
    if (record_result(weft_local_address(listener, &local_address)) &&
        snprintf(address, sizeof address, "localhost:%d", weft_address_port(&local_address)) &&
        record_result(weft_dial(&client, "tcp4", address))) {
        if (record_result(weft_accept(listener, &server))) {
            if (record_result(weft_spawn(nullptr, echo_and_close, server)))
                exchange_messages(client, file);
            else
                weft_close(server);
        }
        weft_close(client);
    }
    weft_close(listener);
}

static void use_pipes(void)
{
    weft_io *read_end, *write_end, *signals;
    char byte;
    if (record_result(weft_pipe(&read_end, &write_end))) {
        WEFT_WITH_TIMEOUT (WEFT_MS, nullptr)
            CHECK(weft_poll(&(struct pollfd){weft_fd(read_end), POLLIN, 0}, 1) < 0);
        if (record_result(weft_write(write_end, "a", 1)) &&
            record_result(weft_read(read_end, &byte, 1)))
            CHECK_EQ(byte, 'a');
        weft_close(read_end), weft_close(write_end);
    }
    if (record_result(weft_signals_open(&signals, (int[]){SIGUSR1}, 1))) {
        raise(SIGUSR1);
        record_result(weft_signal_wait(signals));
        weft_close(signals);
    }
}

static void *use_all_features(void *unused)
{
    use_fibers();
    use_tasks();
    use_pipes();
    weft_io *file = nullptr;
    char bytes[8];
    fill_pattern(bytes, sizeof bytes, 0);
    bool is_written = record_result(weft_open(&file, file_path, O_RDWR | O_CREAT, 0600)) &&
                      record_result(weft_pwrite(file, bytes, 8, 0)) &&
                      record_result(weft_fsync(file)) &&
                      record_result(weft_pread(file, bytes, 8, 0));
    check_pattern(bytes, sizeof bytes, 0);
    use_sockets(is_written ? file : nullptr);
    weft_close(file);
    return unused;
}

static void run_workload(void)
{
    record_result(weft_run(&(weft_config){.workers = 2}, use_all_features, nullptr, nullptr));
    CHECK_EQ(received_sum, sent_sum);
}

static long failure_offset, failure_count;

/* Runs without faults precede and follow, so that one-time allocations do not count as leaks. */
static void run_with_faults(void)
{
    alarm(60);
    run_workload();
    CHECK_EQ(error_count, 0);
    long expected_allocation_count = LOAD(live_allocation_count);
    int descriptor_count = count_descriptors();
    STORE(first_failing_call, LOAD(call_count) + failure_offset);
    STORE(failing_call_count, failure_count);
    run_workload();
    bool was_reached = LOAD(call_count) >= first_failing_call;
    STORE(failing_call_count, 0);
    fprintf(stderr, "%s failed\n", LOAD(last_failed_name));
    error_count = 0;
    run_workload();
    CHECK_EQ(error_count, 0);
    CHECK_EQ(count_descriptors(), descriptor_count);
    CHECK_EQ(LOAD(live_allocation_count), expected_allocation_count);
    _exit(was_reached ? 0 : 3);
}

static void fail_each_call(void)
{
    snprintf(file_path, sizeof file_path, "%s", get_temporary_path("file"));
    for (failure_count = 1; failure_count <= 3; failure_count += 2) {
        int status = 0;
        for (failure_offset = 1; status == 0; failure_offset++) {
            const char *output = run_child(run_with_faults, &status);
            if (status && (!WIFEXITED(status) || WEXITSTATUS(status) != 3))
                fail(__FILE__, __LINE__, "%ld from call %ld: status %#x; %s", failure_count,
                     failure_offset, status, output);
        }
        printf("%ld calls, %ld at a time\n", failure_offset - 2, failure_count);
        CHECK(failure_offset > 60);
    }
}

/* With WEFT_IO=uring, failing to create a ring is an error. Without it, weft falls back to epoll.
 */
TEST(each_failed_call_is_handled_without_leaks)
{
    skip_if_instrumented();
    fail_each_call();
}

TEST(each_failed_call_is_handled_with_mprotect_guards_and_default_backend)
{
    skip_if_instrumented();
    setenv("WEFT_GUARD", "mprotect", 1);
    unsetenv("WEFT_IO");
    fail_each_call();
}

static int limited_resource;
static rlim_t limit;

/* Fibers that lack a stack wait for one, so a run may not end until the limit is removed. */
static void remove_limit(int number)
{
    (void)number;
    struct rlimit limits;
    getrlimit(limited_resource, &limits); /* NOLINT(bugprone-signal-handler) */
    limits.rlim_cur = limits.rlim_max;
    setrlimit(limited_resource, &limits); /* NOLINT(bugprone-signal-handler) */
    signal(SIGALRM, SIG_DFL);
    alarm(60);
}

static void run_within_limit(void)
{
    if (limited_resource == RLIMIT_NPROC && geteuid() == 0) /* root has no such limit */
        CHECK_OK(setuid(54321));
    struct rlimit limits;
    getrlimit(limited_resource, &limits);
    limits.rlim_cur =
        limit + (limited_resource == RLIMIT_AS ? (rlim_t)read_status_field("VmSize:") : 0);
    signal(SIGALRM, remove_limit);
    ualarm(100000, 0);
    CHECK_OK(setrlimit(limited_resource, &limits));
    run_workload();
}

TEST(low_resource_limits_return_errors)
{
    skip_if_instrumented();
    static const struct {
        int resource;
        rlim_t step, maximum;
    } ranges[] = {{RLIMIT_NOFILE, 1, 20}, {RLIMIT_NPROC, 1, 8}, {RLIMIT_AS, 1500 << 10, 64 << 20}};
    snprintf(file_path, sizeof file_path, "%s", get_temporary_path("file"));
    for (size_t i = 0; i < 3; i++) {
        limited_resource = ranges[i].resource;
        for (limit = 0; limit <= ranges[i].maximum; limit += ranges[i].step) {
            int status;
            const char *output = run_child(run_within_limit, &status);
            if (status)
                fail(__FILE__, __LINE__, "limit %d at %ld: status %#x; %s", limited_resource,
                     (long)limit, status, output);
        }
    }
}

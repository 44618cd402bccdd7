#include "sockets.h"

#include <dirent.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <time.h>
#include <weft/debug.h>

static void *get_backend_name(void *)
{
    return (void *)weft_io_backend();
}

__attribute__((constructor)) static void check_backend(void)
{
    const char *forced = getenv("WEFT_IO");
    void *selected;
    if (!forced)
        return;
    CHECK_OK(weft_run(&(weft_config){.workers = 1}, get_backend_name, nullptr, &selected));
    if (!selected && strcmp(forced, "uring") == 0)
        skip("io_uring is unavailable in this kernel or sandbox");
    CHECK(selected && strcmp(selected, forced) == 0);
}

weft_io *open_listener(const char *network, const char *address)
{
    weft_io *io;
    CHECK_OK(weft_listen(&io, network, address));
    return io;
}

__attribute__((noinline)) static const char *
format_address(weft_io *io, int (*get_address)(weft_io *, weft_address *))
{
    static thread_local char text[WEFT_ADDRESS_MAX];
    weft_address address;
    CHECK_OK(get_address(io, &address));
    CHECK(weft_address_format(&address, text, sizeof text) >= 0);
    return text;
}

const char *get_local_address(weft_io *io)
{
    return format_address(io, weft_local_address);
}

const char *get_peer_address(weft_io *io)
{
    return format_address(io, weft_peer_address);
}

weft_io *dial_listener(weft_io *listener, const char *network)
{
    weft_io *io;
    char address[WEFT_ADDRESS_MAX];
    snprintf(address, sizeof address, "%s", get_local_address(listener));
    CHECK_OK(weft_dial(&io, network, address));
    return io;
}

weft_io *accept_connection(weft_io *listener)
{
    weft_io *io;
    CHECK_OK(weft_accept(listener, &io));
    return io;
}

weft_io *adopt_descriptor(int fd)
{
    weft_io *io;
    CHECK_OK(weft_adopt(&io, fd));
    return io;
}

connection connect_pair(const char *network, const char *address)
{
    weft_io *listener = open_listener(network, address);
    connection pair = {.remote = dial_listener(listener, network)};
    pair.local = accept_connection(listener);
    CHECK_OK(weft_close(listener));
    return pair;
}

connection connect_tcp(void)
{
    return connect_pair("tcp", "127.0.0.1:0");
}

void disconnect(connection pair)
{
    CHECK_OK(weft_close(pair.local));
    CHECK_OK(weft_close(pair.remote));
}

void close_with_reset(weft_io *io)
{
    struct linger zero_timeout = {1, 0};
    CHECK_OK(setsockopt(weft_fd(io), SOL_SOCKET, SO_LINGER, &zero_timeout, sizeof zero_timeout));
    CHECK_OK(weft_close(io));
}

void skip_without_ipv6(void)
{
    weft_io *io;
    int error = weft_listen(&io, "tcp", "[::1]:0");
    if (error == -EADDRNOTAVAIL || error == -EAFNOSUPPORT)
        skip("this machine has no IPv6 loopback");
    CHECK_OK(error);
    CHECK_OK(weft_close(io));
}

void send_text(weft_io *io, const char *text)
{
    CHECK_EQ(weft_write(io, text, strlen(text)), strlen(text));
}

void expect_text(weft_io *io, const char *text)
{
    char actual[256] = "";
    for (size_t length = 0; length < strlen(text);) {
        ssize_t size = weft_read(io, actual + length, strlen(text) - length);
        CHECK(size > 0);
        length += (size_t)size;
    }
    CHECK(strcmp(actual, text) == 0);
}

static void *reply_after_delay(void *io)
{
    CHECK_OK(weft_sleep(200 * WEFT_US));
    send_text(io, "w");
    return nullptr;
}

void exchange_small_messages(connection pair)
{
    for (int i = 0; i < 6; i++) {
        weft_fiber *replier = spawn(reply_after_delay, pair.remote);
        expect_text(pair.local, "w");
        join(replier);
    }
}

unsigned char get_pattern_byte(size_t offset)
{
    return (unsigned char)(offset ^ (offset >> 8) * 31 ^ (offset >> 16) * 17);
}

void fill_pattern(void *buffer, size_t size, size_t offset)
{
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)buffer)[i] = get_pattern_byte(offset + i);
}

void check_pattern(const void *buffer, size_t size, size_t offset)
{
    for (size_t i = 0; i < size; i++) {
        if (((const unsigned char *)buffer)[i] != get_pattern_byte(offset + i))
            fail(__FILE__, __LINE__, "byte %zu of the stream is %d, expected %d", offset + i,
                 ((const unsigned char *)buffer)[i], get_pattern_byte(offset + i));
    }
}

void *read_one_byte(void *io)
{
    char byte;
    return as_pointer(weft_read(io, &byte, 1));
}

void *select_readable(void *io)
{
    return as_pointer(weft_select((weft_case[]){weft_case_readable(io)}, 1));
}

void *accept_and_discard(void *listener)
{
    weft_io *io = nullptr;
    int error = weft_accept(listener, &io);
    CHECK_OK(weft_close(io));
    return as_pointer(error);
}

void *drain_pattern(void *io)
{
    char buffer[10000];
    size_t total = 0;
    ssize_t size;
    for (; (size = weft_read(io, buffer, sizeof buffer)) > 0; total += (size_t)size)
        check_pattern(buffer, (size_t)size, total);
    CHECK_OK(size);
    return as_pointer((long)total);
}

void *echo_until_eof(void *io)
{
    char buffer[4096];
    for (ssize_t size; (size = weft_read(io, buffer, sizeof buffer)) > 0;)
        CHECK_EQ(weft_write(io, buffer, (size_t)size), size);
    CHECK_OK(weft_close(io));
    return nullptr;
}

weft_fiber *spawn_parked(weft_fn fn, void *arg)
{
    weft_fiber *fiber = spawn(fn, arg);
    wait_until_parked(weft_sched_self(), fiber);
    return fiber;
}

uint64_t count_parks(void)
{
    weft_counters counters;
    weft_stats(weft_sched_self(), &counters);
    return counters.parks;
}

/* Excludes the descriptors of reactors, which workers create lazily. */
int count_descriptors(void)
{
    /* glibc's malloc opens this briefly, in a worker that may still be starting. */
    static const char cpu_list_path[] = "/sys/devices/system/cpu/online";
    DIR *directory = opendir("/proc/self/fd");
    CHECK(directory);
    int directory_fd = dirfd(directory);
    CHECK(directory_fd >= 0);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        char target[64] = "";
        count += readlinkat(directory_fd, entry->d_name, target, sizeof target - 1) > 0 &&
                 !strstr(target, "[eventfd]") && !strstr(target, "[eventpoll]") &&
                 !strstr(target, "[io_uring]") && strcmp(target, cpu_list_path) != 0;
    }
    closedir(directory);
    return count;
}

static char temporary_directory[] = "/tmp/weft-test-XXXXXX";

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_temporary_directory(void)
{
    nftw(temporary_directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *get_temporary_path(const char *name)
{
    static char paths[8][128];
    static unsigned call_count;
    if (!call_count)
        CHECK(mkdtemp(temporary_directory) && atexit(remove_temporary_directory) == 0);
    char *path = paths[call_count++ % 8];
    snprintf(path, sizeof paths[0], "%s/%s", temporary_directory, name);
    return path;
}

int count_threads_named(const char *name)
{
    glob_t paths;
    CHECK_OK(glob("/proc/self/task/*/comm", 0, nullptr, &paths));
    int count = 0;
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        char text[32] = "";
        FILE *file = fopen(paths.gl_pathv[i], "r");
        if (!file)
            continue;
        count += fscanf(file, "%31s", text) == 1 && strcmp(text, name) == 0;
        fclose(file);
    }
    globfree(&paths);
    return count;
}

static int64_t get_cpu_time(void)
{
    struct timespec time;
    CHECK_OK(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time));
    return time.tv_sec * WEFT_SEC + time.tv_nsec;
}

void check_stays_idle(void)
{
    int64_t before = get_cpu_time();
    CHECK_OK(weft_sleep(500 * WEFT_MS));
    CHECK(is_instrumented() || get_cpu_time() - before < 50 * WEFT_MS);
}

bool has_ring(void)
{
    return strcmp(weft_io_backend(), "uring") == 0;
}

enum { BATCHING_FIBER_COUNT = 4 };
static weft_fiber *batching_fibers[BATCHING_FIBER_COUNT];

static void *send_to_self_until_cancelled(void *)
{
    int fds[2];
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
    connection pair = {adopt_descriptor(fds[0]), adopt_descriptor(fds[1])};
    while (weft_write(pair.remote, "x", 1) == 1 && (long)read_one_byte(pair.local) == 1)
        continue;
    disconnect(pair);
    return nullptr;
}

/* A handle starts a batch after 128 transfers, and the other fibers then sustain it. */
void start_batching(void)
{
    for (int i = 0; i < BATCHING_FIBER_COUNT; i++)
        batching_fibers[i] =
            spawn_on((unsigned)weft_worker_id(), send_to_self_until_cancelled, nullptr);
    for (int i = 0; i < 200; i++)
        weft_yield();
}

void stop_batching(void)
{
    for (int i = 0; i < BATCHING_FIBER_COUNT; i++) {
        weft_cancel(batching_fibers[i]);
        join(batching_fibers[i]);
    }
}

void set_descriptor_limit(rlim_t count)
{
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    limit.rlim_cur = count;
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
}

rlim_t forbid_descriptors(void)
{
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    set_descriptor_limit(1); /* poll rejects more descriptors than the limit */
    return limit.rlim_cur;
}

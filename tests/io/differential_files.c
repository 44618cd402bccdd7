/* Files give the same bytes and errors through weft as through blocking system calls. */
#include "differential.h"

enum { BLOCK_SIZE = 4096, MAX_SIZE = (1 << 20) + 2 * BLOCK_SIZE };

static alignas(BLOCK_SIZE) char buffer[MAX_SIZE];

static const int file_flags[] = {O_RDWR,   O_RDWR | O_APPEND, O_RDWR | O_DSYNC,
                                 O_RDONLY, O_WRONLY,          O_RDWR | O_DIRECT};
enum { DIRECT_VARIANT = 5, TMPFS_VARIANT = 6 };

/* For O_DIRECT it is nearly always a whole number of blocks. */
static size_t choose_size(trace *run, unsigned limit)
{
    size_t size = 1 + choose_below(run, limit);
    return run->variant == DIRECT_VARIANT && choose_below(run, 8)
               ? (size + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE
               : size;
}

static ssize_t transfer_at_offset(endpoint file, bool is_write, size_t size, int64_t offset)
{
    if (file.io)
        return is_write ? weft_pwrite(file.io, buffer, size, offset)
                        : weft_pread(file.io, buffer, size, offset);
    return convert_result(is_write ? pwrite(file.fd, buffer, size, offset)
                                   : pread(file.fd, buffer, size, offset));
}

static void run_file_step(trace *run, endpoint file)
{
    size_t size = choose_below(run, 20) ? choose_size(run, 3 * BLOCK_SIZE) : MAX_SIZE;
    int64_t offset = choose_below(run, 20) ? (int64_t)choose_size(run, 100000) : INT64_MAX - 1;
    size_t split = run->variant == DIRECT_VARIANT ? 0 : choose_below(run, 2) * size / 3;
    unsigned step = choose_below(run, 7);
    bool is_write = step < 2;
    if (is_write)
        fill_pattern(buffer, size, run->entry_count);
    if (step == 6) {
        record_value(run, "fsync", file.io ? weft_fsync(file.io) : convert_result(fsync(file.fd)));
        CHECK_OK(posix_fadvise(file.fd, offset % 100000, 0, POSIX_FADV_DONTNEED));
        return;
    }
    ssize_t result = step % 2 ? transfer_at_offset(file, is_write, size, offset)
                              : transfer_bytes(file, is_write, buffer, size, split);
    record_input(run, is_write ? "write" : "read", buffer, result);
    record_value(run, "position", (long)lseek(file.fd, 0, SEEK_CUR));
}

static void run_file_sequence(trace *run)
{
    char path[256];
    if (run->variant == TMPFS_VARIANT)
        snprintf(path, sizeof path, "/dev/shm/weft-test-%d", getpid());
    else
        snprintf(path, sizeof path, "%s", get_temporary_path("file"));
    int fd = open(path, O_CREAT | O_TRUNC | O_RDWR, 0600);
    fill_pattern(buffer, 60000, 0);
    CHECK_EQ(write(fd, buffer, 60000), 60000);
    int flags = file_flags[run->variant % TMPFS_VARIANT];
    endpoint file = run->seed / 2 % 2 ? open_endpoint(run, path, flags)
                                      : wrap_descriptor(run, open(path, flags));
    for (int i = 0; i < 30; i++)
        run_file_step(run, file);
    record_value(run, "close", close_endpoint(file));
    record_input(run, "contents", buffer, pread(fd, buffer, MAX_SIZE, 0));
    CHECK(close(fd) == 0 && unlink(path) == 0);
}

static long get_seed_count(void)
{
    return is_instrumented() ? 2 : 8;
}

FIBER_TEST(buffered_files_match_system_calls)
{
    for (unsigned variant = 0; variant < DIRECT_VARIANT; variant++)
        compare_sequences(run_file_sequence, variant, get_seed_count());
}

FIBER_TEST(direct_files_match_system_calls)
{
    int fd = open(get_temporary_path("file"), O_CREAT | O_RDWR | O_DIRECT, 0600);
    if (fd < 0 || close(fd) != 0)
        skip("the file system has no O_DIRECT");
    compare_sequences(run_file_sequence, DIRECT_VARIANT, get_seed_count());
}

FIBER_TEST(tmpfs_files_match_system_calls)
{
    if (access("/dev/shm", W_OK) != 0)
        skip("there is no /dev/shm");
    compare_sequences(run_file_sequence, TMPFS_VARIANT, get_seed_count());
}

static const char *const proc_paths[] = {"/proc/self/limits", "/proc/filesystems",
                                         "/proc/sys/kernel/ostype", "/proc/kallsyms"};

/* weft_read fills its buffer, whereas one system call gives a page at most. */
static void run_proc_sequence(trace *run)
{
    endpoint file = open_endpoint(run, proc_paths[run->variant], O_RDONLY);
    for (int i = 0; i < 8; i++) {
        size_t size = 1 + choose_below(run, choose_below(run, 2) ? 300 : 20000);
        ssize_t total = transfer_bytes(file, false, buffer, size, 0);
        for (ssize_t count = total; !file.io && count > 0 && (size_t)total < size; total += count)
            CHECK((count = read(file.fd, buffer + total, size - (size_t)total)) >= 0);
        record_input(run, "read", buffer, total);
    }
    record_value(run, "write", transfer_bytes(file, true, buffer, 1, 0));
    record_value(run, "close", close_endpoint(file));
}

FIBER_TEST(proc_files_match_system_calls)
{
    for (unsigned variant = 0; variant < 4; variant++) {
        if (access(proc_paths[variant], R_OK) == 0)
            compare_sequences(run_proc_sequence, variant, get_seed_count());
    }
}

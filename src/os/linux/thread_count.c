/* Counts the threads that might still wake a fiber, for deadlock detection.
 *
 * Any thread may update `idle_thread_state`. A reader loads it before and after it reads the
 * kernel's thread count, and discards the result if the two differ, as with a sequence lock. */
#include "base/atomic.h"
#include "os/linux/linux.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The idle thread count is in the low half, and a sequence number in the high half. */
static unsigned idle_thread_state;
static constexpr unsigned SEQUENCE_INCREMENT = 1 << 16;

static bool may_have_kernel_threads; /* atomic */

/* Returns 0 if /proc is unavailable. */
static unsigned read_thread_count(void)
{
    static const char label[] = "\nThreads:";
    char text[4096];
    if (!weft_linux_read_text_file("/proc/self/status", text, sizeof text))
        return 0;
    const char *field = strstr(text, label);
    return field ? (unsigned)strtoul(field + strlen(label), nullptr, 10) : 0;
}

void weft_os_add_idle_thread_count(int delta)
{
    weft_fetch_add(&idle_thread_state, SEQUENCE_INCREMENT + (unsigned)delta, SEQ_CST);
}

void weft_os_expect_kernel_threads(void)
{
    weft_store(&may_have_kernel_threads, true, RELAXED);
}

/* Reads a thread's status line into `text`. Returns the end of its name there, or null. */
static const char *read_thread_status(const char *thread_id, char *text, size_t size)
{
    char path[320];
    snprintf(path, sizeof path, "/proc/self/task/%s/stat", thread_id);
    return weft_linux_read_text_file(path, text, size) ? strrchr(text, ')') : nullptr;
}

/* The state is the first field after the thread's name. */
bool weft_os_is_thread_blocked(unsigned id)
{
    char thread_id[16], text[64];
    snprintf(thread_id, sizeof thread_id, "%u", id);
    const char *field = read_thread_status(thread_id, text, sizeof text);
    return field && (strncmp(field, ") S", 3) == 0 || strncmp(field, ") D", 3) == 0);
}

/* The flags are the seventh field after the thread's name. */
static bool is_io_uring_thread(const char *thread_id)
{
    constexpr unsigned long PF_IO_WORKER = 0x10;
    char text[256];
    const char *field = read_thread_status(thread_id, text, sizeof text);
    for (int i = 0; field && i < 7; i++)
        field = strchr(field + 1, ' ');
    return field && (strtoul(field, nullptr, 10) & PF_IO_WORKER);
}

/* Stops early, with too low a count, after more than `other_limit` other threads. */
static unsigned count_io_uring_threads(unsigned other_limit)
{
    DIR *directory = opendir("/proc/self/task");
    if (!directory)
        return 0;
    unsigned count = 0;
    unsigned other_count = 0;
    for (const struct dirent *entry; other_count <= other_limit && (entry = readdir(directory));) {
        if (*entry->d_name != '.')
            ++*(is_io_uring_thread(entry->d_name) ? &count : &other_count);
    }
    closedir(directory);
    return count;
}

bool weft_os_has_active_thread_count(unsigned count)
{
    unsigned state = weft_load(&idle_thread_state, SEQ_CST);
    unsigned expected_count = count + state % SEQUENCE_INCREMENT;
    unsigned thread_count = read_thread_count();
    if (thread_count > expected_count && weft_load(&may_have_kernel_threads, RELAXED))
        thread_count -= count_io_uring_threads(expected_count);
    return thread_count == expected_count && weft_load(&idle_thread_state, SEQ_CST) == state;
}

static void reset_idle_thread_count(void)
{
    weft_store(&idle_thread_state, 0, RELAXED);
}

__attribute__((constructor)) static void register_fork_handler(void)
{
    static weft_fork_handler handler = {.reset_child = reset_idle_thread_count};
    weft_os_register_fork_handler(&handler);
}

#include "debug/trace_file.h"

#include "base/assert.h"
#include "base/atomic.h"
#include "os/os.h"
#include "os/syscall.h"

#include <fcntl.h>

constexpr uintptr_t MAX_FILE_SIZE = 1 << 30;

/* Constant once the file is open. */
static int trace_fd = -1;
static pid_t writer_process_id;

/* Atomic. */
static uintptr_t appended_size;
static bool is_sealed;

static void write_all(const char *text, size_t size)
{
    int saved_errno = errno;
    while (size && getpid() == writer_process_id) {
        ssize_t written_size = weft_sys_write(trace_fd, text, size);
        if (written_size == -EINTR)
            continue;
        if (written_size < 0)
            break;
        text += written_size;
        size -= (size_t)written_size;
    }
    errno = saved_errno;
}

int weft_trace_file_open(const char *path)
{
    static const char header[] =
        "[{\"ph\":\"M\",\"pid\":0,\"name\":\"process_name\",\"args\":{\"name\":\"weft\"}}";
    trace_fd = weft_os_move_above_stdio(weft_os_convert_result(
        open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666)));
    if (trace_fd < 0)
        return trace_fd;
    writer_process_id = getpid();
    write_all(header, sizeof header - 1);
    return 0;
}

void weft_trace_file_append(const char *events, size_t size)
{
    if (!size || weft_load(&is_sealed, RELAXED) ||
        weft_load(&appended_size, RELAXED) > MAX_FILE_SIZE)
        return;
    write_all(events, size);
    if (weft_fetch_add(&appended_size, size, RELAXED) + size > MAX_FILE_SIZE)
        weft_warn_once(&(unsigned){}, "the trace has reached 1 GiB, and ends there", nullptr);
}

void weft_trace_file_seal(void)
{
    weft_store(&is_sealed, true, RELAXED);
}

void weft_trace_file_finish(void)
{
    static const char footer[] = "\n]\n";
    WEFT_ASSERT(weft_load(&is_sealed, RELAXED));
    write_all(footer, sizeof footer - 1);
}

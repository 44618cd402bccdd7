/* The common stdio calls, so that a fiber parks while another has the stream locked. Each takes the
 * stream's recursive lock around the real call, which then cannot block on it.
 *
 * They are weak, since a program may define its own getline or putchar. */
#include "hooks/lock_wait.h"
#include "io/retry_interval.h"

#include <stdarg.h>
#include <stdio.h>

HOOK_FILE(stdio);
DECLARE_REAL(flockfile)
DECLARE_REAL(funlockfile)

/* A call that is not hooked wakes no fiber when it unlocks, so the waiters also poll. */
constexpr int64_t MIN_POLL_INTERVAL = WEFT_MS;
constexpr int64_t MAX_POLL_INTERVAL = 500 * WEFT_MS;

typedef struct {
    weft_address_waiter base;
    FILE *stream;
} stream_waiter;

static bool try_lock_stream(weft_address_waiter *waiter)
{
    return ftrylockfile(((stream_waiter *)waiter)->stream) == 0;
}

WEFT_NOINLINE static void lock_stream_slow(FILE *stream)
{
    if (!weft_hook_can_park()) {
        REAL(flockfile)(stream);
        return;
    }
    stream_waiter waiter = {{.address = stream,
                             .table = WEFT_LOCK_TABLE,
                             .reason = WEFT_WAIT_STREAM,
                             .try_acquire = try_lock_stream},
                            stream};
    int64_t interval = 0;
    do {
        interval = weft_increase_interval(interval, MIN_POLL_INTERVAL, MAX_POLL_INTERVAL);
    } while (!weft_park_until_acquired(&waiter.base, weft_after(interval)));
}

#define STDIO_API WEFT_API __attribute__((weak))

STDIO_API void flockfile(FILE *stream)
{
    if (!weft_hook_is_in_fiber())
        REAL(flockfile)(stream);
    else if (WEFT_UNLIKELY(ftrylockfile(stream) != 0))
        lock_stream_slow(stream);
}

STDIO_API void funlockfile(FILE *stream)
{
    REAL(funlockfile)(stream);
    weft_wake_fibers(WEFT_LOCK_TABLE, stream, 1);
}

typedef struct {
    FILE *stream;
    bool is_locked;
} stream_call;

static inline stream_call begin_call(FILE *stream)
{
    bool must_lock = weft_hook_is_in_fiber() && stream && !(stream->_flags & _IO_USER_LOCK);
    if (must_lock && WEFT_UNLIKELY(ftrylockfile(stream) != 0))
        lock_stream_slow(stream);
    return (stream_call){stream, must_lock};
}

static inline void end_call(const stream_call *call)
{
    if (call->is_locked)
        REAL(funlockfile)(call->stream);
    weft_wake_fibers(WEFT_LOCK_TABLE, call->stream, 1);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators and argument lists
/* A cookie function may throw. The hook has another name in C, so that it does not conflict with an
 * inline definition in <stdio.h>. */
#define STDIO_HOOK(type, name, locked_stream, parameters, arguments)                     \
    DECLARE_REAL(name)                                                                   \
    STDIO_API type hook_##name parameters __asm__(#name);                                \
    type hook_##name parameters                                                          \
    {                                                                                    \
        __attribute__((cleanup(end_call))) stream_call call = begin_call(locked_stream); \
        return ((typeof(hook_##name) *)REAL_ADDRESS(name))arguments;                     \
    }

/* `call` passes on the variable arguments, as `list`. */
#define VARIADIC_HOOK(name, parameters, call)            \
    STDIO_API int hook_##name parameters __asm__(#name); \
    int hook_##name parameters                           \
    {                                                    \
        va_list list;                                    \
        va_start(list, format);                          \
        int result = hook_##call;                        \
        va_end(list);                                    \
        return result;                                   \
    }
// NOLINTEND(bugprone-macro-parentheses)

STDIO_HOOK(int, vfprintf, stream, (FILE * stream, const char *format, va_list list),
           (stream, format, list))
STDIO_HOOK(int, vprintf, stdout, (const char *format, va_list list), (format, list))
STDIO_HOOK(int, __vfprintf_chk, stream, (FILE * stream, int flag, const char *format, va_list list),
           (stream, flag, format, list))
STDIO_HOOK(int, __vprintf_chk, stdout, (int flag, const char *format, va_list list),
           (flag, format, list))
VARIADIC_HOOK(fprintf, (FILE * stream, const char *format, ...), vfprintf(stream, format, list))
VARIADIC_HOOK(printf, (const char *format, ...), vprintf(format, list))
VARIADIC_HOOK(__fprintf_chk, (FILE * stream, int flag, const char *format, ...),
              __vfprintf_chk(stream, flag, format, list))
VARIADIC_HOOK(__printf_chk, (int flag, const char *format, ...), __vprintf_chk(flag, format, list))

STDIO_HOOK(int, fputs, stream, (const char *text, FILE *stream), (text, stream))
STDIO_HOOK(int, puts, stdout, (const char *text), (text))
STDIO_HOOK(int, fputc, stream, (int byte, FILE *stream), (byte, stream))
STDIO_HOOK(int, putc, stream, (int byte, FILE *stream), (byte, stream))
STDIO_HOOK(int, putchar, stdout, (int byte), (byte))
STDIO_HOOK(size_t, fwrite, stream, (const void *buffer, size_t size, size_t count, FILE *stream),
           (buffer, size, count, stream))
STDIO_HOOK(int, fflush, stream, (FILE * stream), (stream))

STDIO_HOOK(char *, fgets, stream, (char *buffer, int size, FILE *stream), (buffer, size, stream))
STDIO_HOOK(char *, __fgets_chk, stream, (char *buffer, size_t buffer_size, int size, FILE *stream),
           (buffer, buffer_size, size, stream))
STDIO_HOOK(size_t, fread, stream, (void *buffer, size_t size, size_t count, FILE *stream),
           (buffer, size, count, stream))
STDIO_HOOK(size_t, __fread_chk, stream,
           (void *buffer, size_t buffer_size, size_t size, size_t count, FILE *stream),
           (buffer, buffer_size, size, count, stream))
STDIO_HOOK(int, fgetc, stream, (FILE * stream), (stream))
STDIO_HOOK(int, getc, stream, (FILE * stream), (stream))
STDIO_HOOK(int, getchar, stdin, (void), ())
STDIO_HOOK(ssize_t, getline, stream, (char **line, size_t *capacity, FILE *stream),
           (line, capacity, stream))
STDIO_HOOK(ssize_t, getdelim, stream, (char **line, size_t *capacity, int delimiter, FILE *stream),
           (line, capacity, delimiter, stream))
STDIO_HOOK(ssize_t, __getdelim, stream,
           (char **line, size_t *capacity, int delimiter, FILE *stream),
           (line, capacity, delimiter, stream))

STDIO_HOOK(int, ungetc, stream, (int byte, FILE *stream), (byte, stream))

/* `prefix` selects the version of the C standard. */
#define SCANF_HOOKS(prefix)                                                                     \
    STDIO_HOOK(int, prefix##vfscanf, stream, (FILE * stream, const char *format, va_list list), \
               (stream, format, list))                                                          \
    VARIADIC_HOOK(prefix##fscanf, (FILE * stream, const char *format, ...),                     \
                  prefix##vfscanf(stream, format, list))                                        \
    VARIADIC_HOOK(prefix##scanf, (const char *format, ...), prefix##vfscanf(stdin, format, list))

SCANF_HOOKS(__isoc99_)
#if __GLIBC_PREREQ(2, 38)
SCANF_HOOKS(__isoc23_)
#endif

STDIO_HOOK(void, perror, stderr, (const char *text), (text))
STDIO_HOOK(int, feof, stream, (FILE * stream), (stream))
STDIO_HOOK(int, ferror, stream, (FILE * stream), (stream))
STDIO_HOOK(void, clearerr, stream, (FILE * stream), (stream))
STDIO_HOOK(void, rewind, stream, (FILE * stream), (stream))
STDIO_HOOK(long, ftell, stream, (FILE * stream), (stream))
STDIO_HOOK(long, ftello, stream, (FILE * stream), (stream))
STDIO_HOOK(long, ftello64, stream, (FILE * stream), (stream))
STDIO_HOOK(int, fseek, stream, (FILE * stream, long offset, int origin), (stream, offset, origin))
STDIO_HOOK(int, fseeko, stream, (FILE * stream, long offset, int origin), (stream, offset, origin))
STDIO_HOOK(int, fseeko64, stream, (FILE * stream, long offset, int origin),
           (stream, offset, origin))
STDIO_HOOK(int, setvbuf, stream, (FILE * stream, char *buffer, int mode, size_t size),
           (stream, buffer, mode, size))

/* Futex calls that are made through syscall(2), as std::future, std::atomic and Rust make them. */
#include "hooks/caller_kind.h"
#include "hooks/hooked_time.h"
#include "hooks/lock_wait.h"
#include "hooks/proxy_thread.h"
#include "os/linux/linux.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

HOOK_FILE(futex);
DECLARE_REAL(syscall)

typedef struct {
    unsigned *word;
    int operation;
    unsigned value;
    const struct timespec *timeout; /* or a second count */
    unsigned *second_word;
    unsigned bitset; /* or another value */
} futex_call;

static long call_kernel(const futex_call *call)
{
    return REAL(syscall)(SYS_futex, call->word, (long)call->operation, (long)call->value,
                         call->timeout, call->second_word, (long)call->bitset);
}

/* Whether the page of `word` is known to be private and anonymous. Callers omit FUTEX_PRIVATE_FLAG
 * for such words too, as libstdc++ does for every std::future. */
static bool is_in_private_page(const unsigned *word)
{
    constexpr uint64_t IS_PRESENT = 1ULL << 63;
    constexpr uint64_t IS_FILE_OR_SHARED = 1ULL << 61;
    uint64_t entry = 0;
    int fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    REAL(syscall)(SYS_pread64, (long)fd, &entry, sizeof entry,
                  (uintptr_t)word / (uintptr_t)getpagesize() * sizeof entry);
    REAL(syscall)(SYS_close, (long)fd);
    return (entry & (IS_PRESENT | IS_FILE_OR_SHARED)) == IS_PRESENT;
}

static long run_wait(weft_proxy_call *call)
{
    return weft_from_libc_result(call_kernel(&(futex_call){
        call->objects[0], (int)call->values[0], (unsigned)call->values[1],
        weft_get_proxy_timeout(call), nullptr, (unsigned)(uintptr_t)call->objects[1]}));
}

/* Returns 0 or a negative errno value. */
static long wait_in_fiber(const futex_call *call, bool is_relative, bool is_private)
{
    bool matches_any = is_relative || call->bitset == FUTEX_BITSET_MATCH_ANY;
    if (weft_load(call->word, RELAXED) != call->value)
        return -EAGAIN;
    clockid_t clock = call->operation & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    if (!matches_any || !(is_private || is_in_private_page(call->word))) {
        weft_proxy_call request = {.run = run_wait,
                                   .objects = {call->word, (void *)(uintptr_t)call->bitset},
                                   .values = {call->operation, call->value}};
        weft_set_proxy_timeout(&request, clock, call->timeout);
        return weft_run_on_proxy_thread(&request);
    }
    int64_t deadline = is_relative || !call->timeout
                           ? weft_duration_to_deadline(call->timeout)
                           : weft_absolute_time_to_deadline(clock, call->timeout);
    weft_address_wait_result result =
        weft_park_on_word(call->word, call->value, WEFT_WAIT_FUTEX, deadline);
    return result == WEFT_ADDRESS_WOKEN      ? 0
           : result == WEFT_ADDRESS_ACQUIRED ? -EAGAIN
                                             : -ETIMEDOUT;
}

static long wait_on_futex(const futex_call *call, bool is_relative, const void *caller)
{
    weft_caller_kind caller_kind = weft_classify_caller(caller);
    if (!weft_hook_can_park() || caller_kind >= WEFT_CALLER_MAY_BE_ALLOCATOR || !call->word ||
        (uintptr_t)call->word % sizeof *call->word ||
        (call->timeout && !weft_is_valid_duration(call->timeout)))
        return call_kernel(call);
    int saved_errno = errno;
    long result = wait_in_fiber(call, is_relative,
                                call->operation & FUTEX_PRIVATE_FLAG ||
                                    caller_kind == WEFT_CALLER_IS_CXX_LIBRARY);
    errno = saved_errno;
    return weft_to_libc_result(result);
}

/* The caller's change to the word may be a plain store, hence the fence. As in the kernel, a count
 * below 1 means 1. */
static long wake_futex(futex_call *call)
{
    unsigned max_count = (unsigned)WEFT_MAX((int)call->value, 1);
    weft_arch_fence();
    unsigned fiber_count = weft_wake_fibers(WEFT_EVENT_TABLE, call->word, max_count);
    if (fiber_count == max_count)
        return fiber_count;
    call->value = max_count - fiber_count;
    long result = call_kernel(call);
    return result < 0 ? result : result + fiber_count;
}

/* Fibers are woken instead of requeued, which is a spurious wake-up to them. */
static long wake_two_futexes(const futex_call *call)
{
    long result = call_kernel(call);
    if (result < 0)
        return result;
    weft_arch_fence();
    return result + weft_wake_fibers(WEFT_EVENT_TABLE, call->word, UINT_MAX) +
           weft_wake_fibers(WEFT_EVENT_TABLE, call->second_word, UINT_MAX);
}

WEFT_NOINLINE static long call_futex(futex_call *call, const void *caller)
{
    bool is_from_runtime = call->bitset == WEFT_FUTEX_BITSET;
    switch (call->operation & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
        return wait_on_futex(call, true, caller);
    case FUTEX_WAIT_BITSET:
        return is_from_runtime ? call_kernel(call) : wait_on_futex(call, false, caller);
    case FUTEX_WAKE:
        return wake_futex(call);
    case FUTEX_WAKE_BITSET:
        return is_from_runtime ? call_kernel(call) : wake_futex(call);
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
    case FUTEX_WAKE_OP:
        return wake_two_futexes(call);
    default:
        return call_kernel(call);
    }
}

/* Like the real function, it reads six arguments however many were passed. */
WEFT_API long syscall(long number, ...)
{
    va_list list;
    va_start(list, number);
    long arguments[6];
#pragma GCC unroll 6
    for (size_t i = 0; i < WEFT_ARRAY_LENGTH(arguments); i++)
        arguments[i] = va_arg(list, long);
    va_end(list);
    if (number != SYS_futex)
        return REAL(syscall)(number, arguments[0], arguments[1], arguments[2], arguments[3],
                             arguments[4], arguments[5]);
    return call_futex(&(futex_call){(unsigned *)arguments[0], (int)arguments[1],
                                    (unsigned)arguments[2], (struct timespec *)arguments[3],
                                    (unsigned *)arguments[4], (unsigned)arguments[5]},
                      __builtin_return_address(0));
}

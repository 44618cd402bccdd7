#include "os/futex.h"

#include "os/linux/linux.h"

#include <limits.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <weft/clock.h>

enum : int { FUTEX_WAIT_BITSET_PRIVATE = 137, FUTEX_WAKE_BITSET_PRIVATE = 138 };

/* A 32-bit system has a second system call for a 64-bit time_t. */
#ifdef SYS_futex_time64
#define FUTEX_SYSCALL (sizeof(time_t) > sizeof(long) ? SYS_futex_time64 : SYS_futex)
#else
#define FUTEX_SYSCALL SYS_futex
#endif

bool weft_os_futex_wait_in_real_time(unsigned *word, unsigned expected, int64_t deadline)
{
    struct timespec timeout = {(time_t)WEFT_MIN(deadline / WEFT_SEC, INT32_MAX),
                               (long)(deadline % WEFT_SEC)};
    int saved_errno = errno;
    bool has_expired =
        syscall(FUTEX_SYSCALL, word, FUTEX_WAIT_BITSET_PRIVATE, expected,
                deadline == WEFT_NEVER ? nullptr : &timeout, nullptr, WEFT_FUTEX_BITSET) != 0 &&
        errno == ETIMEDOUT;
    errno = saved_errno;
    return !has_expired;
}

bool weft_os_futex_wait(unsigned *word, unsigned expected, int64_t deadline)
{
    if (deadline <= 0)
        return false;
    if (weft_os_futex_wait_in_real_time(
            word, expected,
            deadline == WEFT_NEVER ? deadline : weft_linux_get_real_deadline(deadline)))
        return true;
    weft_os_advance_virtual_clock(deadline);
    return false;
}

/* The kernel uses a private futex's address only as a key, so this cannot fail or set errno. */
void weft_os_futex_wake(unsigned *word)
{
    syscall(FUTEX_SYSCALL, word, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, nullptr, nullptr,
            WEFT_FUTEX_BITSET);
}

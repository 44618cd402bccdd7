#include "hooks/lock_wait.h"

#include "os/linux/linux.h"
#include "sync/mutex_state.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

DECLARE_REAL(pthread_mutex_trylock)

weft_address_wait_result weft_park_on_address(weft_address_waiter *waiter, int64_t deadline)
{
    weft_execution_context *self = weft_hook_get_running_context();
    int saved_errno = errno;
    weft_disable_migration(self);
    weft_address_wait_result result = weft_detail_wait_on_address(waiter, deadline);
    weft_enable_migration(self);
    errno = saved_errno;
    return result;
}

bool weft_park_until_acquired(weft_address_waiter *waiter, int64_t deadline)
{
    for (unsigned loss_count = 0;; loss_count++) {
        waiter->is_retry = loss_count;
        waiter->needs_handoff |= waiter->release && loss_count >= WEFT_LOSSES_BEFORE_HANDOFF;
        weft_address_wait_result result = weft_park_on_address(waiter, deadline);
        if (result != WEFT_ADDRESS_WOKEN)
            return result == WEFT_ADDRESS_ACQUIRED;
    }
}

unsigned weft_wake_fibers_slow(weft_address_table table, const void *address, unsigned max_count)
{
    int saved_errno = errno;
    unsigned count = weft_detail_wake_address(table, address, max_count, !weft_hook_can_park());
    errno = saved_errno;
    return count;
}

typedef struct {
    weft_address_waiter base;
    unsigned expected;
} word_waiter;

static bool has_word_changed(weft_address_waiter *waiter)
{
    return weft_load((const unsigned *)waiter->address, RELAXED) !=
           ((word_waiter *)waiter)->expected;
}

weft_address_wait_result weft_park_on_word(const unsigned *word, unsigned expected,
                                           weft_wait_reason reason, int64_t deadline)
{
    word_waiter waiter = {{.address = word, .reason = reason, .try_acquire = has_word_changed},
                          expected};
    return weft_park_on_address(&waiter.base, deadline);
}

static void call_futex(unsigned *word, long operation, unsigned value)
{
    int saved_errno = errno;
    syscall(SYS_futex, word, operation, (long)value, nullptr, nullptr, (long)WEFT_FUTEX_BITSET);
    errno = saved_errno;
}

void weft_wait_on_word(unsigned *word, unsigned expected, weft_wait_reason reason)
{
    if (weft_hook_can_park())
        weft_park_on_word(word, expected, reason, WEFT_NEVER);
    else
        call_futex(word, FUTEX_WAIT_BITSET_PRIVATE, expected);
}

void weft_wake_word(unsigned *word)
{
    call_futex(word, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX);
    weft_wake_fibers(WEFT_EVENT_TABLE, word, UINT_MAX);
}

int weft_get_lock_owner_id(void)
{
    pthread_mutex_t sample = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    REAL(pthread_mutex_trylock)(&sample);
    return sample.__data.__owner;
}

#include "base/spinlock.h"

#include "base/arch_interface.h"
#include "base/backoff.h"

static constexpr unsigned SPIN_ROUND_COUNT = 12; /* before the waiter starts to yield */
static constexpr unsigned MAX_PAUSE_COUNT = 64;

#ifdef WEFT_ASSERTIONS
/* Not inline, so that no fiber's frame holds the address of a thread-local. */
WEFT_NOINLINE unsigned weft_detail_get_lock_token(void)
{
    static unsigned last_token;
    static WEFT_THREAD_LOCAL unsigned token;
    if (!token)
        token = weft_fetch_add(&last_token, 1, RELAXED) + 1;
    return token;
}

bool weft_detail_is_locked_by_caller(const weft_spinlock *lock)
{
    return weft_load(&lock->owner, RELAXED) == weft_detail_get_lock_token();
}
#endif

/* `pause_count` doubles, so that a busy owner can relock many times without losing the cache line.
 */
void weft_detail_spin_lock_slow(weft_spinlock *lock)
{
    WEFT_ASSERT(!weft_detail_is_locked_by_caller(lock));
    unsigned pause_count = 2;
    for (unsigned round = 0; weft_load(&lock->owner, RELAXED) || !weft_spin_trylock(lock);
         round++) {
        if (round >= SPIN_ROUND_COUNT) {
            weft_back_off(round - SPIN_ROUND_COUNT);
            continue;
        }
        for (unsigned i = 0; i < pause_count; i++)
            weft_arch_relax();
        pause_count = WEFT_MIN(pause_count * 2, MAX_PAUSE_COUNT);
    }
}

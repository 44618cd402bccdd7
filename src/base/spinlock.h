/* The lock for short critical sections that never switch context. A zeroed lock is unlocked.
 * Locking has acquire order, and unlocking has release order.
 *
 * The _irq calls protect data that an interrupt handler may also access. On firmware they mask
 * interrupts, and the other calls do nothing. */
#ifndef WEFT_BASE_SPINLOCK_H
#define WEFT_BASE_SPINLOCK_H

#include "base/assert.h"
#include "base/atomic.h"
#include "base/os_interface.h"

#if WEFT_FIRMWARE

typedef struct {
} weft_spinlock;

#define weft_spin_lock(lock) ((void)(lock))
#define weft_spin_trylock(lock) ((void)(lock), true)
#define weft_spin_unlock(lock) ((void)(lock))
#define weft_assert_locked(lock) ((void)(lock))
#define weft_spin_lock_irq(lock) ((void)(lock), weft_os_mask_interrupts())
#define weft_spin_trylock_irq(lock) (weft_spin_lock_irq(lock), true)
#define weft_spin_unlock_irq(lock) ((void)(lock), weft_os_unmask_interrupts())

#else

typedef struct {
    unsigned owner; /* 0 if unlocked. Otherwise 1, or with assertions the owner's lock token */
} weft_spinlock;

/* Exported, so that libweft-hooks can use these locks. */
WEFT_API void weft_detail_spin_lock_slow(weft_spinlock *lock);

/* Not 0, and unique to the calling thread. Defined only with assertions. */
WEFT_API unsigned weft_detail_get_lock_token(void);

/* Defined only with assertions. It is not inline, so that a check adds little to its caller's
 * frame.
 */
WEFT_API bool weft_detail_is_locked_by_caller(const weft_spinlock *lock);

#define weft_assert_locked(lock) WEFT_ASSERT(weft_detail_is_locked_by_caller(lock))

[[nodiscard]] static inline bool weft_spin_trylock(weft_spinlock *lock)
{
#ifdef WEFT_ASSERTIONS
    unsigned expected = 0;
    return weft_cas(&lock->owner, &expected, weft_detail_get_lock_token(), ACQUIRE);
#else
    return !weft_exchange(&lock->owner, 1, ACQUIRE);
#endif
}

static inline void weft_spin_lock(weft_spinlock *lock)
{
    if (WEFT_UNLIKELY(!weft_spin_trylock(lock)))
        weft_detail_spin_lock_slow(lock);
}

static inline void weft_spin_unlock(weft_spinlock *lock)
{
    weft_assert_locked(lock);
    weft_store(&lock->owner, 0, RELEASE);
}

#define weft_spin_lock_irq weft_spin_lock
#define weft_spin_trylock_irq weft_spin_trylock
#define weft_spin_unlock_irq weft_spin_unlock

#endif

#endif

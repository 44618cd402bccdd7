#include "sched/multi_thread/biased_lock.h"

#include "os/barrier.h"

#include <weft/clock.h>

/* A forced barrier interrupts every CPU that is running the process, so each one multiplies the
 * number of maintenance runs before the owner takes the bias again. */
constexpr unsigned MIN_BIAS_DELAY = 4;
constexpr unsigned MAX_PENALTY = 1 << 16;
constexpr unsigned PENALTY_FACTOR = 16;

/* About what a forced barrier costs. */
constexpr int64_t ACKNOWLEDGEMENT_TIMEOUT = 3 * WEFT_US;

static bool is_unbiased(const unsigned *state)
{
    return weft_load(state, ACQUIRE) == WEFT_UNBIASED;
}

static bool is_owner(const weft_bias *bias)
{
    return bias->owner == weft_arch_get_thread_state();
}

static unsigned get_bias_delay(const weft_bias *bias)
{
    return MIN_BIAS_DELAY + weft_load(&bias->penalty, RELAXED);
}

void weft_release_bias(weft_bias *bias)
{
    weft_assert_bias_owner(bias);
    WEFT_ASSERT(!weft_bias_is_in_section(bias));
    if (weft_load(&bias->state, RELAXED) != WEFT_UNBIASED)
        weft_store(&bias->state, WEFT_UNBIASED, RELEASE);
}

static void try_take_bias(weft_bias *bias, weft_spinlock *lock)
{
    bias->unbiased_run_count = 0;
    if (!weft_os_has_fast_barrier() || !weft_spin_trylock(lock))
        return;
    bias->owner_thread_id = weft_os_get_thread_id();
    weft_store(&bias->penalty, weft_load(&bias->penalty, RELAXED) / 2, RELAXED);
    weft_store(&bias->state, WEFT_BIASED, RELAXED);
    weft_spin_unlock(lock);
    weft_arch_fence();
}

void weft_update_bias(weft_bias *bias, weft_spinlock *lock)
{
    weft_assert_bias_owner(bias);
    unsigned state = weft_load(&bias->state, RELAXED);
    if (state == WEFT_REVOKING)
        weft_release_bias(bias);
    else if (state == WEFT_UNBIASED && ++bias->unbiased_run_count >= get_bias_delay(bias))
        try_take_bias(bias, lock);
}

static bool spin_for_acknowledgement(const unsigned *state)
{
    for (int64_t deadline = weft_os_get_real_time() + ACKNOWLEDGEMENT_TIMEOUT; !is_unbiased(state);
         weft_arch_relax()) {
        if (weft_os_get_real_time() >= deadline)
            return false;
    }
    return true;
}

bool weft_request_revocation(unsigned *state)
{
    if (is_unbiased(state))
        return false;
    weft_cas(state, &(unsigned){WEFT_BIASED}, WEFT_REVOKING, RELAXED);
    return !spin_for_acknowledgement(state);
}

bool weft_force_owner_barrier(const unsigned *state, unsigned owner_thread_id)
{
    for (unsigned attempt = 0; !weft_os_force_barrier(owner_thread_id);) {
        if (is_unbiased(state))
            return false;
        weft_back_off(attempt++);
    }
    return true;
}

void weft_lock_and_revoke_bias(weft_bias *bias, weft_spinlock *lock)
{
    if (is_owner(bias))
        weft_release_bias(bias); /* the lock's holder may be waiting for that */
    weft_spin_lock(lock);
    if (!weft_request_revocation(&bias->state))
        return;
    unsigned penalty = PENALTY_FACTOR * get_bias_delay(bias);
    weft_store(&bias->penalty, WEFT_MIN(penalty, MAX_PENALTY), RELAXED);
    if (!weft_force_owner_barrier(&bias->state, bias->owner_thread_id))
        return;
    for (unsigned attempt = 0; weft_load(&bias->is_in_section, ACQUIRE);)
        weft_back_off(attempt++);
    weft_store(&bias->state, WEFT_UNBIASED, RELEASE);
}

void weft_revoke_bias(weft_bias *bias, weft_spinlock *lock)
{
    if (!is_owner(bias) && !is_unbiased(&bias->state)) {
        weft_lock_and_revoke_bias(bias, lock);
        weft_spin_unlock(lock);
    }
}

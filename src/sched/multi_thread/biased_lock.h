/* A bias for a spin lock. A busy worker whose lock no other thread has needed for a while takes the
 * bias. It then uses its steal queue without the lock, claims its own fibers with a plain store,
 * and parks them without a fence. So another thread must revoke the bias before it touches that
 * queue or cancels one of those fibers.
 *
 *      owner                               revoker, holding the lock
 *   1. store `is_in_section`            1. change `state` from BIASED to REVOKING
 *   2. load `state`; if it is not       2. wait briefly for the owner's release of UNBIASED
 *      BIASED, take the lock instead    3. failing that, force a barrier on the owner's thread,
 *   3. the critical section                acquire `is_in_section` until it is false, and release
 *   4. release `is_in_section`             UNBIASED
 *
 * The forced barrier stands in for the fence that the owner omits between its steps 1 and 2. If the
 * system refuses it, the revoker waits until the owner acknowledges or its thread leaves the CPU.
 *
 * The owner takes the bias under the lock, and then fences. A canceller fences before it loads
 * `state`, so either it sees the bias or the owner sees its `cancel_state`. biased_lock.pml models
 * this protocol. */
#ifndef WEFT_SCHED_MULTI_THREAD_BIASED_LOCK_H
#define WEFT_SCHED_MULTI_THREAD_BIASED_LOCK_H

#include "base/spinlock.h"
#include "context/thread_state.h"

typedef enum : unsigned {
    WEFT_UNBIASED,
    WEFT_BIASED = WEFT_DETAIL_BIASED,
    WEFT_REVOKING
} weft_bias_state;

typedef struct {
    /* Rarely written. */
    WEFT_CACHE_ALIGNED unsigned state; /* atomic */
    unsigned penalty;                  /* atomic; in maintenance runs; written under the lock */
    unsigned owner_thread_id;          /* the lock */
    const weft_thread_state *owner;    /* constant */

    /* Written only by the owner. */
    WEFT_CACHE_ALIGNED bool is_in_section; /* atomic */
    unsigned unbiased_run_count;
} weft_bias;

/* Any thread may call these four. */

/* A revoker's first two steps, and then its barrier. Each returns false if the bias has ended. */
[[nodiscard]] bool weft_request_revocation(unsigned *state);
[[nodiscard]] bool weft_force_owner_barrier(const unsigned *state, unsigned owner_thread_id);

/* Takes `lock`, and revokes the bias. */
void weft_lock_and_revoke_bias(weft_bias *bias, weft_spinlock *lock);

/* For a canceller, after its fence. */
void weft_revoke_bias(weft_bias *bias, weft_spinlock *lock);

/* The rest are for the owner. */

#define weft_assert_bias_owner(bias) WEFT_ASSERT((bias)->owner == weft_arch_get_thread_state())

static inline bool weft_is_biased(const weft_bias *bias)
{
    weft_compiler_fence();
    bool is_biased = weft_load(&bias->state, RELAXED) == WEFT_BIASED;
    weft_compiler_fence();
    return WEFT_LIKELY(is_biased);
}

static inline bool weft_bias_is_in_section(const weft_bias *bias)
{
    return weft_load(&bias->is_in_section, RELAXED);
}

static inline void weft_bias_end_section(weft_bias *bias)
{
    weft_assert_bias_owner(bias);
    WEFT_ASSERT(weft_bias_is_in_section(bias));
    weft_store(&bias->is_in_section, false, RELEASE);
}

/* If true, the bias lasts until weft_bias_end_section. A section must not wait for anything. */
[[nodiscard]] static inline bool weft_bias_begin_section(weft_bias *bias)
{
    weft_assert_bias_owner(bias);
    WEFT_ASSERT(!weft_bias_is_in_section(bias));
    weft_store(&bias->is_in_section, true, RELAXED);
    if (weft_is_biased(bias))
        return true;
    weft_bias_end_section(bias);
    return false;
}

/* At each maintenance: acknowledges a revocation, or takes the bias when that is due. */
void weft_update_bias(weft_bias *bias, weft_spinlock *lock);

void weft_release_bias(weft_bias *bias);

#endif

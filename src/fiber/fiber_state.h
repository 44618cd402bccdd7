/* The fiber state machine.
 *
 *              spawn               bind a stack           return or throw
 *     FREE ───────────▶ UNSTARTED ─────────────▶ ACTIVE ─────────────────▶ FINISHED ──▶ FREE
 *                                                │    ▲
 *                                   prepare_wait │    │ unpark
 *                                                ▼    │
 *                 INTERRUPTIBLE ◀──▶ UNINTERRUPTIBLE ──▶ WAKING
 *                        └──────────────── claim ───────▶
 *
 * `state_word` holds the state in its low bits, and above them a ticket that each wait increments,
 * so that a waker from an earlier wait cannot match it.
 *
 * In the two waiting states any thread may change the word, by compare-and-swap, unless a wait has
 * only one possible waker. Otherwise the fiber has one owner, which uses weft_set_state. Each
 * change is a release or a read-modify-write, and pairs with the acquire in weft_get_state. */
#ifndef WEFT_FIBER_FIBER_STATE_H
#define WEFT_FIBER_FIBER_STATE_H

#include "base/assert.h"

typedef enum : unsigned {
    WEFT_FIBER_FREE,            /* in a cache, a slab or the arena */
    WEFT_FIBER_FINISHED,        /* has exited, and something still refers to it */
    WEFT_FIBER_ABANDONED,       /* weft_sched_free came before its exit */
    WEFT_FIBER_UNSTARTED,       /* queued, or waiting for a stack */
    WEFT_FIBER_ACTIVE,          /* running, queued to run, or in a direct join */
    WEFT_FIBER_WAKING,          /* one waker has claimed it, and owns it until the unpark */
    WEFT_FIBER_UNINTERRUPTIBLE, /* waiting; cancellation cannot claim it */
    WEFT_FIBER_INTERRUPTIBLE,   /* waiting */
} weft_fiber_state;

constexpr uintptr_t WEFT_STATE_MASK = 7;
constexpr uintptr_t WEFT_TICKET_INCREMENT = 8;

static inline bool weft_is_valid_transition(weft_fiber_state from, weft_fiber_state to)
{
#define TO(state) (1 << WEFT_FIBER_##state)
    static const unsigned char next_states[] = {
        [WEFT_FIBER_FREE] = TO(UNSTARTED),
        [WEFT_FIBER_UNSTARTED] = TO(ACTIVE) | TO(ABANDONED),
        /* FREE: the exit of a direct join's target. WAKING: its joiner, if the target migrated. */
        [WEFT_FIBER_ACTIVE] = TO(INTERRUPTIBLE) | TO(UNINTERRUPTIBLE) | TO(FINISHED) | TO(FREE) |
                              TO(WAKING) | TO(ABANDONED),
        [WEFT_FIBER_INTERRUPTIBLE] = TO(WAKING) | TO(UNINTERRUPTIBLE),
        [WEFT_FIBER_UNINTERRUPTIBLE] = TO(WAKING) | TO(INTERRUPTIBLE),
        [WEFT_FIBER_WAKING] = TO(ACTIVE) | TO(ABANDONED),
        [WEFT_FIBER_FINISHED] = TO(FREE),
        [WEFT_FIBER_ABANDONED] = 0,
    };
#undef TO
    return next_states[from] >> to & 1;
}

static inline weft_fiber_state weft_word_to_state(uintptr_t word)
{
    return (weft_fiber_state)(word & WEFT_STATE_MASK);
}

/* Keeps the ticket. */
static inline uintptr_t weft_replace_state(uintptr_t word, weft_fiber_state state)
{
    return (word & ~WEFT_STATE_MASK) | state;
}

/* Spawned, and neither finished nor abandoned. */
static inline bool weft_is_live_state(weft_fiber_state state)
{
    return state >= WEFT_FIBER_UNSTARTED;
}

/* Live, with a stack and a context. */
static inline bool weft_is_started_state(weft_fiber_state state)
{
    return state >= WEFT_FIBER_ACTIVE;
}

static inline bool weft_is_waiting_state(weft_fiber_state state)
{
    return state >= WEFT_FIBER_UNINTERRUPTIBLE;
}

#endif

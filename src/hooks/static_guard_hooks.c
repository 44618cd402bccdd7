/* The guards of C++'s function-local statics. The C++ libraries' own functions take a second fiber
 * on one system thread for recursion. These use the same encoding of the guard word. */
#include "hooks/lock_wait.h"

HOOK_FILE(static_guard);

enum : unsigned { GUARD_DONE = 1, GUARD_PENDING = 1 << 8, GUARD_HAS_WAITERS = 1 << 16 };

/* Waits while another caller initialises. Returns true if the caller must initialise. The acquire
 * operations pair with the release in release_guard. */
WEFT_API __attribute__((weak)) int __cxa_guard_acquire(unsigned *guard)
{
    unsigned state;
    while (!((state = weft_load(guard, ACQUIRE)) & GUARD_DONE)) {
        if (!weft_cas(guard, &state, state ? state | GUARD_HAS_WAITERS : GUARD_PENDING, ACQUIRE))
            continue;
        if (!state)
            break;
        weft_wait_on_word(guard, state | GUARD_HAS_WAITERS, WEFT_WAIT_ONCE);
    }
    return !state;
}

static void release_guard(unsigned *guard, unsigned new_state)
{
    if (weft_exchange(guard, new_state, RELEASE) & GUARD_HAS_WAITERS)
        weft_wake_word(guard);
}

WEFT_API __attribute__((weak)) void __cxa_guard_release(unsigned *guard)
{
    release_guard(guard, GUARD_DONE);
}

WEFT_API __attribute__((weak)) void __cxa_guard_abort(unsigned *guard)
{
    release_guard(guard, 0);
}

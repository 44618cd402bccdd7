/* sigaction and signal. A signal handler must not park the fiber that it interrupts, so every
 * handler gets SA_ONSTACK, and weft_hook_can_park detects the alternate stack.
 *
 * These are weak because the library for growable stacks defines versions that also do this. */
#include "hooks/hook.h"

#include <signal.h>

HOOK_FILE(signal);
DECLARE_REAL(sigaction)
DECLARE_REAL(signal)
DECLARE_REAL(__sysv_signal)

WEFT_API __attribute__((weak)) int sigaction(int number, const struct sigaction *action,
                                             struct sigaction *old_action)
{
    if (!action || action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN)
        return REAL(sigaction)(number, action, old_action);
    struct sigaction onstack_action = *action;
    onstack_action.sa_flags |= SA_ONSTACK;
    return REAL(sigaction)(number, &onstack_action, old_action);
}

/* Reinstalls the handler through the sigaction hook. Returns `old_handler`. */
static sighandler_t add_onstack_flag(int number, sighandler_t old_handler)
{
    struct sigaction action;
    if (old_handler != SIG_ERR && sigaction(number, nullptr, &action) == 0)
        sigaction(number, &action, nullptr);
    return old_handler;
}

WEFT_API __attribute__((weak)) sighandler_t signal(int number, sighandler_t handler)
{
    return add_onstack_flag(number, REAL(signal)(number, handler));
}

WEFT_API __attribute__((weak)) sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return add_onstack_flag(number, REAL(__sysv_signal)(number, handler));
}

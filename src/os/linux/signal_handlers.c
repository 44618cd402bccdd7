/* Each entry of `internal_handlers` is a relaxed atomic that is written once. The kernel orders
 * that write before any query that returns the handler. */
#include "os/signal_handlers.h"

#include "base/assert.h"
#include "base/atomic.h"

#include <signal.h>

static weft_os_signal_handler internal_handlers[4];

void weft_os_register_internal_signal_handler(weft_os_signal_handler handler)
{
    for (size_t i = 0;; i++) {
        WEFT_ASSERT(i < WEFT_ARRAY_LENGTH(internal_handlers));
        weft_os_signal_handler existing = nullptr;
        if (weft_cas(&internal_handlers[i], &existing, handler, RELAXED) || existing == handler)
            return;
    }
}

static bool is_internal_handler(weft_os_signal_handler handler)
{
    for (size_t i = 0; i < WEFT_ARRAY_LENGTH(internal_handlers); i++) {
        if (weft_load(&internal_handlers[i], RELAXED) == handler)
            return true;
    }
    return false;
}

/* Crash reporters, sanitizers and profilers handle these. */
static bool is_caused_by_running_code(int number)
{
    switch (number) {
    case SIGABRT:
    case SIGBUS:
    case SIGFPE:
    case SIGILL:
    case SIGPIPE:
    case SIGPROF:
    case SIGSEGV:
    case SIGSYS:
    case SIGTRAP:
    case SIGVTALRM:
    case SIGXCPU:
    case SIGXFSZ:
        return true;
    default:
        return false;
    }
}

bool weft_os_has_asynchronous_signal_handler(void)
{
    int saved_errno = errno; /* sigaction rejects the signals that the C library reserves */
    bool has_handler = false;
    for (int number = 1; !has_handler && number < NSIG; number++) {
        struct sigaction action;
        has_handler = !is_caused_by_running_code(number) &&
                      sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_DFL &&
                      action.sa_handler != SIG_IGN &&
                      !is_internal_handler((weft_os_signal_handler)action.sa_handler);
    }
    errno = saved_errno;
    return has_handler;
}

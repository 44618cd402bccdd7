/* The signal mask and the locale of a virtual thread: see thread_state_hooks.h. */
#include "hooks/thread_state_hooks.h"

#include "hooks/hook.h"

#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

HOOK_FILE(thread_state);
DECLARE_REAL(pthread_sigmask)
DECLARE_REAL(syscall)
DECLARE_REAL(uselocale)

/* The bits of weft_virtual_thread's `changed_state`. */
enum : unsigned char { HAS_OWN_MASK = 1, HAS_OWN_LOCALE = 2 };

constexpr uint64_t SIGPIPE_BIT = 1 << (SIGPIPE - 1);

/* With HAS_OWN_MASK: the carrier's mask while the fiber runs, and its own while it does not. */
static WEFT_THREAD_LOCAL uint64_t other_mask;
static WEFT_THREAD_LOCAL bool has_pending_sigpipe;

static WEFT_THREAD_LOCAL weft_virtual_thread *own_virtual_thread;

void weft_init_thread_state(weft_virtual_thread *thread)
{
    own_virtual_thread = thread;
}

weft_virtual_thread *weft_get_running_virtual_thread(void)
{
    return weft_detail_carrier_offset && weft_hook_can_park() ? own_virtual_thread : nullptr;
}

static void swap_masks(void)
{
    uint64_t mask = other_mask;
    REAL(syscall)(SYS_rt_sigprocmask, (long)SIG_SETMASK, &mask, &other_mask, sizeof mask);
}

/* A library blocks SIGPIPE, writes, and then discards the signal. It may park in between. */
void weft_leave_thread_state(weft_virtual_thread *thread, bool is_exit)
{
    int saved_errno = errno;
    if (thread->changed_state & HAS_OWN_MASK) {
        has_pending_sigpipe = !(other_mask & SIGPIPE_BIT) &&
                              REAL(syscall)(SYS_rt_sigtimedwait, &(uint64_t){SIGPIPE_BIT}, nullptr,
                                            &(struct timespec){}, sizeof other_mask) == SIGPIPE;
        swap_masks();
    }
    if (is_exit) {
        REAL(uselocale)(LC_GLOBAL_LOCALE);
        thread->changed_state = 0;
    }
    errno = saved_errno;
}

void weft_enter_thread_state(const weft_virtual_thread *thread)
{
    if (!(thread->changed_state & HAS_OWN_MASK))
        return;
    swap_masks();
    if (has_pending_sigpipe)
        raise(SIGPIPE);
}

/* The signals that a program can block. glibc reserves 32 and 33. */
static uint64_t get_blockable_signals(const sigset_t *set)
{
    uint64_t bits;
    memcpy(&bits, set, sizeof bits);
    return bits & ~(1ULL << (SIGKILL - 1) | 1ULL << (SIGSTOP - 1) | 3ULL << 31);
}

static void track_mask_change(weft_virtual_thread *thread, int how, uint64_t signals,
                              uint64_t old_mask)
{
    if (!(thread->changed_state & HAS_OWN_MASK))
        other_mask = old_mask;
    uint64_t mask = how == SIG_BLOCK     ? old_mask | signals
                    : how == SIG_UNBLOCK ? old_mask & ~signals
                                         : signals;
    thread->changed_state &= ~HAS_OWN_MASK;
    thread->changed_state |= mask != other_mask ? HAS_OWN_MASK : 0;
}

WEFT_API int pthread_sigmask(int how, const sigset_t *set, sigset_t *old_set)
{
    weft_virtual_thread *thread = set ? weft_get_running_virtual_thread() : nullptr;
    if (!thread)
        return REAL(pthread_sigmask)(how, set, old_set);
    sigset_t own_old_set;
    old_set = old_set ? old_set : &own_old_set;
    uint64_t signals = get_blockable_signals(set);
    int error = REAL(pthread_sigmask)(how, set, old_set);
    if (!error)
        track_mask_change(thread, how, signals, get_blockable_signals(old_set));
    return error;
}

WEFT_API int sigprocmask(int how, const sigset_t *set, sigset_t *old_set)
{
    return (int)weft_to_libc_result(-pthread_sigmask(how, set, old_set));
}

WEFT_API locale_t uselocale(locale_t locale)
{
    weft_virtual_thread *thread = locale ? weft_get_running_virtual_thread() : nullptr;
    if (thread) {
        thread->changed_state &= ~HAS_OWN_LOCALE;
        thread->changed_state |= locale != LC_GLOBAL_LOCALE ? HAS_OWN_LOCALE : 0;
    }
    return REAL(uselocale)(locale);
}

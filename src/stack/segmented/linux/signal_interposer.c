/* A signal frame would put kilobytes on whichever segment it interrupts. So this file interposes,
 * for the whole process, on the calls that install handlers: each handler runs on the thread's
 * alternate stack, with no stack limit. Queries return the handlers and flags that the program set.
 *
 * A handler is stored, with a release, before the system call that enables its delivery. That pairs
 * with the acquire in dispatch_signal. */
#include "stack/segmented/signal_interposer.h"

#include "arch/split_stack.h"
#include "os/linux/linux.h"

#include <setjmp.h>
#include <signal.h>

/* Weak, since a static program may define the same name, as it may one of the C library's. */
#define WEAK_INTERPOSER WEFT_API __attribute__((weak))

#define ADDED_FLAGS (SA_ONSTACK | SA_SIGINFO)

typedef void (*signal_handler_fn)(int, siginfo_t *, void *);

int __sigaction(int number, const struct sigaction *action, struct sigaction *old);

/* What the program set for each signal. Every field is atomic. */
static struct {
    signal_handler_fn handler;
    int flags;
    bool interrupts_calls; /* siginterrupt's setting, which `signal` applies */
} signal_dispositions[NSIG];
static bool is_sigaction_interposed;

static bool is_valid_signal(int number)
{
    return number > 0 && number < NSIG;
}

static void restore_stack_limit(char *const *limit)
{
    weft_arch_set_stack_limit(*limit);
}

/* A handler that takes one argument ignores the other two. It may also throw an exception. */
static void dispatch_signal(int number, siginfo_t *info, void *machine_context)
{
    /* NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): restore_stack_limit reads it */
    [[gnu::cleanup(restore_stack_limit)]] char *limit = weft_arch_get_stack_limit();
    weft_arch_set_stack_limit((char *)nullptr);
    weft_load(&signal_dispositions[number].handler, ACQUIRE)(number, info, machine_context);
}

WEFT_API int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    weft_store(&is_sigaction_interposed, true, RELAXED);
    if (!is_valid_signal(number))
        return __sigaction(number, action, old);
    signal_handler_fn handler = weft_load(&signal_dispositions[number].handler, RELAXED);
    int flags = weft_load(&signal_dispositions[number].flags, RELAXED);
    struct sigaction wrapped_action;
    if (action && action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN &&
        action->sa_sigaction != dispatch_signal) {
        weft_store(&signal_dispositions[number].flags, action->sa_flags, RELAXED);
        weft_store(&signal_dispositions[number].handler, action->sa_sigaction, RELEASE);
        wrapped_action = *action;
        wrapped_action.sa_sigaction = dispatch_signal;
        wrapped_action.sa_flags |= ADDED_FLAGS;
        action = &wrapped_action;
    }
    if (__sigaction(number, action, old) != 0)
        return -1;
    if (!old)
        return 0;
    /* SA_RESETHAND resets the handler, but leaves the flags. */
    if (old->sa_sigaction == dispatch_signal ||
        (old->sa_handler == SIG_DFL && old->sa_flags & flags & (int)SA_RESETHAND))
        old->sa_flags &= ~ADDED_FLAGS | flags;
    if (old->sa_sigaction == dispatch_signal)
        old->sa_sigaction = handler;
    return 0;
}

static sighandler_t install_handler(int number, struct sigaction action)
{
    struct sigaction old;
    if (action.sa_handler == SIG_ERR) {
        errno = EINVAL;
        return SIG_ERR;
    }
    return sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

WEAK_INTERPOSER sighandler_t signal(int number, sighandler_t handler)
{
    struct sigaction action = {.sa_handler = handler};
    sigaddset(&action.sa_mask, number);
    if (is_valid_signal(number) &&
        !weft_load(&signal_dispositions[number].interrupts_calls, RELAXED))
        action.sa_flags = SA_RESTART;
    return install_handler(number, action);
}

WEAK_INTERPOSER int siginterrupt(int number, int interrupts)
{
    struct sigaction action;
    if (sigaction(number, nullptr, &action) != 0 || !is_valid_signal(number))
        return -1;
    weft_store(&signal_dispositions[number].interrupts_calls, interrupts != 0, RELAXED);
    action.sa_flags = interrupts ? action.sa_flags & ~SA_RESTART : action.sa_flags | SA_RESTART;
    return sigaction(number, &action, nullptr);
}

/* `signal` resolves to this in a file that is compiled as strict ISO C. */
WEFT_API sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return install_handler(
        number,
        (struct sigaction){.sa_handler = handler, .sa_flags = (int)(SA_RESETHAND | SA_NODEFER)});
}

#define DEFINE_WEAK_ALIAS(name, original) \
    __asm__(".weak " #name "\n.type " #name ", %function\n.set " #name ", " #original)

DEFINE_WEAK_ALIAS(bsd_signal, signal);
DEFINE_WEAK_ALIAS(ssignal, signal);
DEFINE_WEAK_ALIAS(sysv_signal, __sysv_signal);

WEAK_INTERPOSER sighandler_t sigset(int number, sighandler_t handler)
{
    sigset_t signal_set, previous_mask;
    struct sigaction old;
    sigemptyset(&signal_set);
    if (sigaddset(&signal_set, number) != 0 || sigaction(number, nullptr, &old) != 0 ||
        (handler != SIG_HOLD &&
         install_handler(number, (struct sigaction){.sa_handler = handler}) == SIG_ERR) ||
        sigprocmask(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &signal_set, &previous_mask) !=
            0)
        return SIG_ERR;
    return sigismember(&previous_mask, number) ? SIG_HOLD : old.sa_handler;
}

/* Handlers that did not request the alternate stack run there too, so it must be large, and a
 * thread that has run fibers must always have one. So weft's own stack substitutes for one that is
 * too small or disabled. Queries return the stack that the program set, which it may then free. */
WEFT_API int sigaltstack(const stack_t *stack, stack_t *old)
{
    static WEFT_THREAD_LOCAL stack_t thread_replaced_stack; /* its size is 0 if there is none */
    stack_t *replaced_stack = &WEFT_CARRIER_LOCAL(thread_replaced_stack);
    stack_t requested = stack ? *stack : (stack_t){}; /* `old` may be the same object */
    bool needs_substitute =
        stack && (stack->ss_flags & SS_DISABLE ? weft_linux_has_fault_handler()
                                               : stack->ss_size < WEFT_SIGNAL_STACK_SIZE);
    if (weft_linux_sigaltstack(needs_substitute ? nullptr : stack, old) != 0 ||
        (needs_substitute && weft_linux_install_signal_stack() != 0))
        return -1;
    if (old && replaced_stack->ss_size) {
        old->ss_sp = replaced_stack->ss_sp;
        old->ss_size = replaced_stack->ss_size;
    }
    if (stack)
        *replaced_stack =
            needs_substitute && !(requested.ss_flags & SS_DISABLE) ? requested : (stack_t){};
    return 0;
}

/* glibc's version aborts on a jump to a lower address, but an older segment may be at one. */
WEFT_API WEFT_NORETURN void __longjmp_chk(sigjmp_buf environment, int value);
WEFT_NORETURN void unchecked_longjmp(sigjmp_buf environment, int value) __asm__("siglongjmp");

void __longjmp_chk(sigjmp_buf environment, int value)
{
    unchecked_longjmp(environment, value);
}

/* The dynamic linker resolves sigaction to the C library's if weft was loaded after that. */
bool weft_is_signal_interposer_active(void)
{
    int (*volatile resolved_sigaction)(int, const struct sigaction *, struct sigaction *) =
        sigaction;
    resolved_sigaction(SIGSEGV, nullptr, nullptr);
    return weft_load(&is_sigaction_interposed, RELAXED);
}

/* The SIGSEGV handler and the alternate signal stacks that it runs on. The handler is installed
 * once, under pthread_once, and `previous_action` is read-only from then on. Each thread owns its
 * signal stack. */
#include "base/atomic.h"
#include "os/linux/linux.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool (*fault_reporter)(uintptr_t address);
static struct sigaction previous_action; /* the program's, for SIGSEGV */
static pthread_key_t signal_stack_key;
static int key_creation_error;
static WEFT_THREAD_LOCAL bool has_fault_handler;

void weft_os_raise_segfault(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGSEGV);
    signal(SIGSEGV, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    raise(SIGSEGV);
    abort();
}

static void handle_segfault(int signal_number, siginfo_t *info, void *user_context)
{
    bool is_user_sent = info->si_code <= 0; /* by kill or raise, and not by a fault */
    bool is_reported =
        !is_user_sent && weft_load(&fault_reporter, RELAXED)((uintptr_t)info->si_addr);
    if (is_user_sent && previous_action.sa_handler == SIG_IGN)
        return;
    if (is_reported || previous_action.sa_handler == SIG_DFL ||
        previous_action.sa_handler == SIG_IGN) {
        /* Returning repeats the fault, so a core file shows the faulting instruction. */
        signal(signal_number, SIG_DFL);
        if (is_user_sent)
            raise(signal_number);
    } else if (previous_action.sa_flags & SA_SIGINFO) {
        previous_action.sa_sigaction(signal_number, info, user_context);
    } else {
        previous_action.sa_handler(signal_number);
    }
}

int weft_linux_sigaltstack(const stack_t *stack, stack_t *old_stack)
{
#ifdef WEFT_GROWABLE
    return (int)syscall(SYS_sigaltstack, stack, old_stack);
#else
    return sigaltstack(stack, old_stack);
#endif
}

static void free_signal_stack(void *memory)
{
    stack_t current;
    if (weft_linux_sigaltstack(nullptr, &current) == 0 && current.ss_sp == memory)
        weft_linux_sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, nullptr);
    free(memory);
}

static void create_signal_stack_key(void)
{
    key_creation_error = pthread_key_create(&signal_stack_key, free_signal_stack);
}

/* Returns the calling thread's signal stack, allocated on first use, or a null pointer. */
static void *get_signal_stack(void *)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_signal_stack_key);
    if (key_creation_error)
        return nullptr;
    void *memory = pthread_getspecific(signal_stack_key);
    if (memory)
        return memory;
    memory = malloc(WEFT_SIGNAL_STACK_SIZE);
    if (memory && pthread_setspecific(signal_stack_key, memory) != 0) {
        free(memory);
        return nullptr;
    }
    return memory;
}

int weft_linux_install_signal_stack(void)
{
    stack_t stack = {.ss_sp = weft_detail_call_on_carrier(get_signal_stack, nullptr),
                     .ss_size = WEFT_SIGNAL_STACK_SIZE};
    if (!stack.ss_sp) {
        errno = ENOMEM;
        return -1;
    }
    return weft_linux_sigaltstack(&stack, nullptr);
}

bool weft_linux_has_fault_handler(void)
{
    return WEFT_CARRIER_LOCAL(has_fault_handler);
}

static void install_segfault_action(void)
{
    sigaction(SIGSEGV, nullptr, &previous_action);
    /* The program's mask and flags still apply to the faults that are forwarded to it. */
    struct sigaction action = previous_action;
    action.sa_sigaction = handle_segfault;
    action.sa_flags |= SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGSEGV, &action, nullptr);
}

int weft_os_install_fault_handler(bool (*report_fault)(uintptr_t address))
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (weft_linux_has_fault_handler())
        return 0;
    weft_store(&fault_reporter, report_fault, RELAXED);
    pthread_once(&once, install_segfault_action);
    stack_t stack;
    bool has_signal_stack =
        weft_linux_sigaltstack(nullptr, &stack) == 0 && !(stack.ss_flags & SS_DISABLE);
    if (!has_signal_stack && weft_linux_install_signal_stack() != 0)
        return -ENOMEM;
    WEFT_CARRIER_LOCAL(has_fault_handler) = true;
    return 0;
}

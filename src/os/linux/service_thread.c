/* The global lock guards `defaults`. */
#include "os/service_thread.h"

#include "os/fork.h"
#include "os/thread.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    cpu_set_t cpus;
    struct { /* the first version of the kernel's struct sched_attr */
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t deadline_parameters[3];
    } attributes;
} scheduling_state;

static scheduling_state defaults;

static_assert(sizeof(sigset_t) <= sizeof(weft_os_call_state){}.signal_mask, "sigset_t must fit");

/* A part that cannot be read is zero. */
static void read_scheduling_state(scheduling_state *state)
{
    *state = (scheduling_state){};
    sched_getaffinity(0, sizeof state->cpus, &state->cpus);
    syscall(SYS_sched_getattr, 0L, &state->attributes, sizeof state->attributes, 0L);
}

void weft_os_record_service_thread_defaults(void)
{
    int saved_errno = errno;
    weft_os_acquire_global_lock();
    read_scheduling_state(&defaults);
    weft_os_release_global_lock();
    errno = saved_errno;
}

/* Blocking a signal that a fault raises would kill the process without running its handler. */
static void block_asynchronous_signals(sigset_t *saved_mask)
{
    static const int fault_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t mask;
    sigfillset(&mask);
    for (size_t i = 0; i < WEFT_ARRAY_LENGTH(fault_signals); i++)
        sigdelset(&mask, fault_signals[i]);
    pthread_sigmask(SIG_SETMASK, &mask, saved_mask);
}

int weft_os_start_service_thread(weft_fn fn, void *arg)
{
    sigset_t saved_mask;
    weft_os_thread thread;
    block_asynchronous_signals(&saved_mask);
    int error = weft_os_start_thread(&thread, fn, arg);
    pthread_sigmask(SIG_SETMASK, &saved_mask, nullptr);
    return error ? error : -pthread_detach((pthread_t)thread);
}

/* It sets only what differs, because a sandbox may kill a process for these calls. */
void weft_os_init_service_thread(const char *name)
{
    weft_os_name_thread(name);
    scheduling_state inherited;
    read_scheduling_state(&inherited);
    weft_os_acquire_global_lock();
    scheduling_state expected = defaults;
    weft_os_release_global_lock();
    if (CPU_COUNT(&expected.cpus) && !CPU_EQUAL(&expected.cpus, &inherited.cpus))
        sched_setaffinity(0, sizeof expected.cpus, &expected.cpus);
    if (expected.attributes.size && (expected.attributes.policy != inherited.attributes.policy ||
                                     expected.attributes.nice != inherited.attributes.nice ||
                                     expected.attributes.priority != inherited.attributes.priority))
        syscall(SYS_sched_setattr, 0L, &expected.attributes, 0L);
}

/* PR_SET_PDEATHSIG refers to the thread that forked, and not to its process. */
bool weft_os_thread_has_children(void)
{
    siginfo_t info;
    return syscall(SYS_waitid, (long)P_ALL, 0L, &info,
                   (long)(WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD | __WALL), 0L) == 0;
}

void weft_os_save_call_state(weft_os_call_state *state)
{
    pthread_sigmask(SIG_BLOCK, nullptr, (sigset_t *)state->signal_mask);
    weft_arch_save_modes(&state->fp_modes);
}

void weft_os_enter_call_state(const weft_os_call_state *state)
{
    pthread_sigmask(SIG_SETMASK, (const sigset_t *)state->signal_mask, nullptr);
    weft_arch_load_modes(&state->fp_modes);
}

void weft_os_leave_call_state(void)
{
    block_asynchronous_signals(nullptr);
}

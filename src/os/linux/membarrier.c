/* `has_membarrier` is a relaxed atomic, and orders nothing. */
#include "os/barrier.h"

#include "arch/arch.h"
#include "base/atomic.h"

#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* From <linux/membarrier.h>, which musl's toolchains lack. */
constexpr int PRIVATE_EXPEDITED = 1 << 3;
constexpr int REGISTER_PRIVATE_EXPEDITED = 1 << 4;

static bool has_membarrier;

/* Registration takes milliseconds once the process has threads. */
__attribute__((constructor)) static void register_for_membarrier(void)
{
    int saved_errno = errno;
    weft_store(&has_membarrier, syscall(SYS_membarrier, REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0,
               RELAXED);
    errno = saved_errno;
}

bool weft_os_has_fast_barrier(void)
{
    return weft_load(&has_membarrier, RELAXED);
}

/* Runs the caller on each CPU that the thread may use. The thread was then either switched out on
 * that CPU, which is a full fence, or not running on it. */
static bool preempt_thread(pid_t thread_id)
{
    cpu_set_t original_cpus, target_cpus;
    if (sched_getaffinity(0, sizeof original_cpus, &original_cpus) != 0 ||
        sched_getaffinity(thread_id, sizeof target_cpus, &target_cpus) != 0)
        return false;
    bool has_visited_all = true;
    for (unsigned cpu = 0; has_visited_all && cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &target_cpus))
            continue;
        cpu_set_t single_cpu = {};
        CPU_SET(cpu, &single_cpu);
        has_visited_all = sched_setaffinity(0, sizeof single_cpu, &single_cpu) == 0;
    }
    sched_setaffinity(0, sizeof original_cpus, &original_cpus);
    return has_visited_all;
}

/* A thread's CPU clock counts nanoseconds, so it reads the same twice only if the thread has been
 * switched out. That was a full fence, and switching it in again is another. */
static bool is_thread_switched_out(unsigned thread_id)
{
    constexpr unsigned THREAD_CPU_CLOCK = 6; /* the kernel's CPUCLOCK_PERTHREAD | CPUCLOCK_SCHED */
    clockid_t clock_id = (clockid_t)(~thread_id << 3 | THREAD_CPU_CLOCK);
    struct timespec first, second;
    return clock_gettime(clock_id, &first) == 0 && clock_gettime(clock_id, &second) == 0 &&
           first.tv_sec == second.tv_sec && first.tv_nsec == second.tv_nsec;
}

/* A program may enter a sandbox that denies membarrier after a worker has relied on it. */
bool weft_os_force_barrier(unsigned thread_id)
{
    int saved_errno = errno;
    bool has_succeeded = syscall(SYS_membarrier, PRIVATE_EXPEDITED, 0, 0) == 0;
    if (!has_succeeded) {
        weft_store(&has_membarrier, false, RELAXED);
        weft_arch_fence();
        has_succeeded = thread_id == (unsigned)syscall(SYS_gettid) ||
                        is_thread_switched_out(thread_id) || preempt_thread((pid_t)thread_id);
        weft_arch_fence();
    }
    errno = saved_errno;
    return has_succeeded;
}

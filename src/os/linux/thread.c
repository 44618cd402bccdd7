#include "os/thread.h"

#include "os/linux/linux.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

int weft_os_start_thread(weft_os_thread *out, weft_fn fn, void *arg)
{
    pthread_t thread;
    weft_linux_suspend_binding();
    int error = pthread_create(&thread, nullptr, fn, arg);
    weft_linux_resume_binding();
    if (!error)
        *out = (weft_os_thread)thread;
    return -error;
}

/* The hook for pthread_join would park. A null time means no timeout. */
void weft_os_join_thread(weft_os_thread thread)
{
    pthread_timedjoin_np((pthread_t)thread, nullptr, nullptr);
}

bool weft_os_try_join_thread(weft_os_thread thread)
{
    return pthread_tryjoin_np((pthread_t)thread, nullptr) == 0;
}

weft_os_thread weft_os_get_current_thread(void)
{
    return (weft_os_thread)pthread_self();
}

static WEFT_THREAD_LOCAL unsigned thread_id; /* 0 until first read */

unsigned weft_os_get_thread_id(void)
{
    unsigned *id = &WEFT_CARRIER_LOCAL(thread_id);
    return *id ? *id : (*id = (unsigned)syscall(SYS_gettid));
}

WEFT_NOINLINE int weft_os_save_errno(void)
{
    return errno;
}

WEFT_NOINLINE void weft_os_restore_errno(int saved_errno)
{
    errno = saved_errno;
}

void weft_os_name_thread(const char *name)
{
    pthread_setname_np(pthread_self(), name);
}

/* The hook for sched_yield would switch fibers. */
void weft_os_yield_thread(void)
{
    syscall(SYS_sched_yield);
}

void weft_os_sleep_thread(int64_t duration)
{
    unsigned never_woken = 0;
    weft_os_futex_wait(&never_woken, 0, weft_os_get_time() + duration);
}

static void reset_thread_id(void)
{
    WEFT_CARRIER_LOCAL(thread_id) = 0;
}

__attribute__((constructor)) static void register_fork_handler(void)
{
    static weft_fork_handler handler = {.reset_child = reset_thread_id};
    weft_os_register_fork_handler(&handler);
}

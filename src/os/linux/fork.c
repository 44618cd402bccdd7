/* The library's only pthread_atfork handlers, and the global lock that they hold across fork.
 *
 * The handler list only grows. A handler is appended with a release compare-and-swap, because a
 * library may be loaded while another thread forks. The child reads the list with acquire loads. */
#include "os/fork.h"

#include "base/assert.h"
#include "base/atomic.h"
#include "os/thread_pointer.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
#include <weft/detail/hooks.h>

unsigned weft_fork_generation;

static pthread_mutex_t global_lock = PTHREAD_MUTEX_INITIALIZER;
static weft_fork_handler *first_handler;
static pid_t forking_pid; /* atomic; written under the global lock, and 0 except during a fork */

const void *weft_detail_get_global_lock(void)
{
    return &global_lock;
}

void weft_os_acquire_global_lock(void)
{
    pthread_mutex_lock(&global_lock);
}

void weft_os_release_global_lock(void)
{
    pthread_mutex_unlock(&global_lock);
}

void weft_detail_register_fork_handler(weft_fork_handler *handler)
{
    WEFT_ASSERT(handler->reset_child && !handler->next);
    weft_fork_handler **link = &first_handler;
    for (;;) {
        weft_fork_handler *registered = nullptr;
        if (weft_cas(link, &registered, handler, RELEASE))
            return;
        WEFT_ASSERT(registered != handler);
        link = &registered->next;
    }
}

void weft_os_exit_child(void)
{
    WEFT_ASSERT(weft_fork_generation > 0);
    exit(EXIT_SUCCESS);
}

bool weft_os_is_child_awaiting_reset(void)
{
    pid_t pid = weft_load(&forking_pid, RELAXED);
    return pid && pid != getpid();
}

static void begin_fork(void)
{
    weft_os_acquire_global_lock();
    weft_store(&forking_pid, getpid(), RELAXED);
}

static void end_fork_in_parent(void)
{
    weft_store(&forking_pid, 0, RELAXED);
    weft_os_release_global_lock();
}

/* If a virtual thread forked, its descriptor becomes that of the child's system thread. */
static void run_child_handlers(void)
{
    weft_fork_generation++;
    weft_os_release_global_lock();
    for (weft_fork_handler *handler = weft_load(&first_handler, ACQUIRE); handler;
         handler = weft_load(&handler->next, ACQUIRE))
        handler->reset_child();
    weft_detail_carrier_offset = 0;
    forking_pid = 0;
}

__attribute__((constructor)) static void install_atfork_handlers(void)
{
    pthread_atfork(begin_fork, end_fork_in_parent, run_child_handlers);
}

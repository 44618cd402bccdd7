/* Creating reactors, and deciding whether a worker uses a ring. */
#include "io/reactor/reactor.h"

#include "os/memory_checkers.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/eventfd.h>

typedef enum : int { RING_IF_AVAILABLE, RING_DISABLED, RING_REQUIRED } ring_setting;

/* Parses WEFT_IO, and returns a ring_setting or an error. valgrind cannot see what a ring writes.
 */
static int read_ring_setting(void)
{
    static unsigned has_warned;
    const char *text = getenv("WEFT_IO");
    if (!text || !*text)
        return weft_checker_is_valgrind_active() ? RING_DISABLED : RING_IF_AVAILABLE;
    if (strcasecmp(text, "epoll") == 0)
        return RING_DISABLED;
    if (strcasecmp(text, "uring") != 0 && strcasecmp(text, "io_uring") != 0) {
        weft_warn_once(&has_warned, "WEFT_IO must be uring or epoll, not ", text);
        return -EINVAL;
    }
    if (WEFT_HAS_RING)
        return RING_REQUIRED;
    weft_warn_once(&has_warned, "WEFT_IO requires io_uring, but weft was built without liburing",
                   nullptr);
    return -ENOSYS;
}

static int open_descriptors(weft_io_reactor *reactor)
{
    int result = reactor->epoll_fd =
        weft_os_move_above_stdio(weft_os_convert_result(epoll_create1(EPOLL_CLOEXEC)));
    if (result >= 0)
        result = reactor->wakeup_fd = weft_os_move_above_stdio(
            weft_os_convert_result(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)));
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.u64 = WEFT_WAKEUP_TOKEN};
    return result < 0 ? result
                      : (int)weft_os_convert_result(epoll_ctl(reactor->epoll_fd, EPOLL_CTL_ADD,
                                                              reactor->wakeup_fd, &event));
}

/* A ring is otherwise opened on first use, so that a program that needs none has none. */
static int open_required_ring(weft_io_reactor *reactor)
{
    static unsigned has_warned;
    int error = weft_get_thread_ring(&reactor->ring);
    if (error && !weft_is_descriptor_limit_error(error))
        weft_warn_once(&has_warned, "WEFT_IO requires io_uring, but its setup failed with ",
                       strerror(-error));
    return error;
}

static int create_reactor(weft_io_reactor **out, weft_worker *worker)
{
    int setting = read_ring_setting();
    if (setting < 0)
        return setting;
    weft_io_reactor *reactor = weft_os_alloc_zeroed(sizeof *reactor);
    if (!reactor)
        return -ENOMEM;
    reactor->base.ops = &weft_event_loop_ops;
    reactor->worker = worker;
    reactor->fork_generation = weft_fork_generation;
    reactor->wakeup_fd = -1;
    reactor->is_ring_unavailable = setting == RING_DISABLED;
    int error = open_descriptors(reactor);
    if (!error && worker && setting == RING_REQUIRED)
        error = open_required_ring(reactor);
    if (error)
        weft_event_loop_ops.free(&reactor->base);
    else
        *out = reactor;
    return error;
}

static void *run_shared_reactor(void *base)
{
    weft_os_init_service_thread("weft-reactor");
    weft_os_add_idle_thread_count(1);
    for (;;) {
        weft_event_loop_ops.wait(base, WEFT_NEVER);
        weft_event_loop_ops.poll(base);
    }
    return nullptr;
}

static int start_shared_reactor(weft_io_reactor **out)
{
    int error = create_reactor(out, nullptr);
    if (!error && (error = weft_os_start_service_thread(run_shared_reactor, &(*out)->base)))
        weft_event_loop_ops.free(&(*out)->base);
    return error == -EAGAIN ? -ENOMEM : error; /* to a select, -EAGAIN means "registered" */
}

int weft_open_shared_reactor(weft_io_reactor **out)
{
    static weft_io_reactor *shared_reactor; /* atomic; written under the global lock */
    if ((*out = weft_load(&shared_reactor, ACQUIRE)) &&
        (*out)->fork_generation == weft_fork_generation)
        return 0;
    int error = 0;
    weft_os_acquire_global_lock();
    if (shared_reactor != *out)
        *out = shared_reactor;
    else if (!(error = start_shared_reactor(out)))
        weft_store(&shared_reactor, *out, RELEASE);
    weft_os_release_global_lock();
    return error;
}

/* A worker that an external loop drives never blocks in a reactor. A spare one could never close
 * its descriptors, since another thread may be about to wake it. */
static bool can_own_reactor(const weft_worker *worker)
{
    return worker && !weft_is_spare(worker) && !weft_is_driven_by_external_loop(worker);
}

int weft_open_current_reactor(weft_io_reactor **out)
{
    weft_worker *worker = weft_get_current_worker();
    if (!can_own_reactor(worker))
        return weft_open_shared_reactor(out);
    if (WEFT_LIKELY(*out = weft_get_worker_reactor()))
        return 0;
    int error = create_reactor(out, worker);
    if (!error)
        weft_store(&worker->io.reactor, &(*out)->base, RELEASE);
    return error;
}

weft_io_reactor *weft_open_reactor_with_ring(void)
{
    weft_io_reactor *reactor;
    if (!can_own_reactor(weft_get_current_worker()) || weft_open_current_reactor(&reactor) != 0)
        return nullptr;
    if (!reactor->ring && !reactor->is_ring_unavailable) {
        int error = weft_get_thread_ring(&reactor->ring);
        reactor->is_ring_unavailable = error && !weft_is_descriptor_limit_error(error);
    }
    return reactor->ring && !reactor->is_ring_unavailable ? reactor : nullptr;
}

int weft_check_reactor_backend(void)
{
    weft_io_reactor *reactor;
    int result = can_own_reactor(weft_get_current_worker()) ? weft_open_current_reactor(&reactor)
                                                            : read_ring_setting();
    return result > 0 || weft_is_descriptor_limit_error(result) ? 0 : result;
}

const char *weft_io_backend(void)
{
    weft_io_reactor *reactor;
    if (weft_open_current_reactor(&reactor) != 0)
        return nullptr;
    return weft_open_reactor_with_ring() ? "uring" : "epoll";
}

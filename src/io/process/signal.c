/* Signals, by the self-pipe technique: the handler writes the signal's number to each subscriber's
 * pipe. That works on whichever thread the kernel picks, and unlike signalfd it needs no signal to
 * be blocked.
 *
 * The global lock serialises changes to `subscribers`. The handler takes no lock:
 *
 * 1. The handler increments `active_handler_count`, and then reads `owner_pid`.
 * 2. A close clears `owner_pid`, and then waits until `active_handler_count` is 0.
 *
 * All four accesses are sequentially consistent, so no handler writes to a closed pipe. */
#include "base/backoff.h"
#include "io/handle.h"
#include "os/fork.h"

#include <fcntl.h>
#include <signal.h>
#include <weft/process.h>

/* PENDING means that the number is in the pipe, so further deliveries are coalesced. */
enum : unsigned { UNSUBSCRIBED, SUBSCRIBED, PENDING };

typedef struct {
    pid_t owner_pid; /* atomic. The slot is free in any other process, such as a forked child */
    int write_fd;
    unsigned states[NSIG]; /* atomic */
} signal_subscriber;

static signal_subscriber subscribers[WEFT_SIGNAL_HANDLES];
static struct sigaction previous_actions[NSIG];
static unsigned active_handler_count;

static bool is_subscribed(signal_subscriber *subscriber, pid_t pid, int number)
{
    return weft_load(&subscriber->owner_pid, SEQ_CST) == pid &&
           weft_load(&subscriber->states[number], RELAXED) != UNSUBSCRIBED;
}

static void notify_subscriber(signal_subscriber *subscriber, int number)
{
    unsigned char byte = (unsigned char)number;
    if (weft_exchange(&subscriber->states[number], PENDING, ACQ_REL) == SUBSCRIBED &&
        weft_sys_write(subscriber->write_fd, &byte, 1) != 1)
        weft_store(&subscriber->states[number], SUBSCRIBED, RELAXED);
}

static void handle_signal(int number)
{
    int saved_errno = errno;
    pid_t pid = getpid();
    bool has_subscriber = false;
    weft_fetch_add(&active_handler_count, 1, SEQ_CST);
    for (size_t i = 0; i < WEFT_SIGNAL_HANDLES; i++) {
        if (is_subscribed(&subscribers[i], pid, number)) {
            has_subscriber = true;
            notify_subscriber(&subscribers[i], number);
        }
    }
    if (!has_subscriber) { /* a forked child, which gets the previous action instead */
        sigaction(number, &previous_actions[number], nullptr);
        raise(number);
    }
    weft_fetch_sub(&active_handler_count, 1, SEQ_CST);
    errno = saved_errno;
}

static void reset_active_handler_count(void)
{
    active_handler_count = 0;
}

__attribute__((constructor)) static void register_fork_handler(void)
{
    static weft_fork_handler handler = {.reset_child = reset_active_handler_count};
    weft_os_register_fork_handler(&handler);
}

static bool is_handler_installed(int number)
{
    struct sigaction action;
    return sigaction(number, nullptr, &action) == 0 && action.sa_handler == handle_signal;
}

static bool has_other_subscriber(const signal_subscriber *self, pid_t pid, int number)
{
    for (size_t i = 0; i < WEFT_SIGNAL_HANDLES; i++) {
        if (&subscribers[i] != self && is_subscribed(&subscribers[i], pid, number))
            return true;
    }
    return false;
}

static void unsubscribe(weft_io *io)
{
    signal_subscriber *subscriber = io->on_close_arg;
    pid_t pid = getpid();
    weft_os_acquire_global_lock();
    if (weft_load(&subscriber->owner_pid, RELAXED) == pid) {
        for (int number = 1; number < NSIG; number++) {
            if (is_subscribed(subscriber, pid, number) &&
                !has_other_subscriber(subscriber, pid, number) && is_handler_installed(number))
                sigaction(number, &previous_actions[number], nullptr);
        }
        weft_store(&subscriber->owner_pid, 0, SEQ_CST);
        for (unsigned attempt = 0; weft_load(&active_handler_count, SEQ_CST); attempt++)
            weft_back_off(attempt);
        weft_sys_close(subscriber->write_fd);
    }
    weft_os_release_global_lock();
}

static signal_subscriber *find_free_slot(pid_t pid)
{
    for (size_t i = 0; i < WEFT_SIGNAL_HANDLES; i++) {
        if (weft_load(&subscribers[i].owner_pid, RELAXED) != pid)
            return &subscribers[i];
    }
    return nullptr;
}

/* The handler has SA_ONSTACK because a fiber's stack may be too small for a signal frame. */
static int subscribe(weft_io *io, int write_fd, const int *signals, size_t count)
{
    pid_t pid = getpid();
    weft_os_acquire_global_lock();
    signal_subscriber *subscriber = find_free_slot(pid);
    if (subscriber) {
        *subscriber = (signal_subscriber){.write_fd = write_fd};
        for (size_t i = 0; i < count; i++)
            subscriber->states[signals[i]] = SUBSCRIBED;
        weft_store(&subscriber->owner_pid, pid, SEQ_CST);
        weft_os_register_internal_signal_handler((weft_os_signal_handler)handle_signal);
        struct sigaction action = {.sa_handler = handle_signal,
                                   .sa_flags = SA_RESTART | SA_ONSTACK};
        for (size_t i = 0; i < count; i++) {
            if (!is_handler_installed(signals[i]))
                sigaction(signals[i], &action, &previous_actions[signals[i]]);
        }
        io->on_close = unsubscribe;
        io->on_close_arg = subscriber;
    }
    weft_os_release_global_lock();
    return subscriber ? 0 : -EMFILE;
}

static bool can_subscribe_to(int number)
{
    struct sigaction unused;
    return number > 0 && number < NSIG && number != SIGKILL && number != SIGSTOP &&
           number != SIGSEGV && number != SIGBUS && number != SIGFPE && number != SIGILL &&
           sigaction(number, nullptr, &unused) == 0;
}

int weft_signals_open(weft_io **out, const int *signals, size_t count)
{
    if (!out || !signals || !count)
        return -EINVAL;
    for (size_t i = 0; i < count; i++) {
        if (!can_subscribe_to(signals[i]))
            return -EINVAL;
    }
    int fds[2];
    int error = (int)weft_os_convert_result(pipe2(fds, O_NONBLOCK | O_CLOEXEC));
    if (error)
        return error;
    int read_fd = weft_os_move_above_stdio(fds[0]);
    int write_fd = weft_os_move_above_stdio(fds[1]);
    if (!(error = weft_io_create_or_close(out, read_fd, WEFT_HANDLE_PIPE)) &&
        (error = write_fd < 0 ? write_fd : subscribe(*out, write_fd, signals, count)))
        weft_close(*out);
    if (error && write_fd >= 0)
        weft_sys_close(write_fd);
    return error;
}

int weft_signal_wait(weft_io *signals)
{
    if (!signals || signals->on_close != unsubscribe)
        return -EINVAL;
    signal_subscriber *subscriber = signals->on_close_arg;
    unsigned char number;
    ssize_t result = weft_read(signals, &number, 1);
    if (result <= 0)
        return result ? (int)result : -EPIPE;
    weft_cas(&subscriber->states[number], &(unsigned){PENDING}, SUBSCRIBED, ACQ_REL);
    return number;
}

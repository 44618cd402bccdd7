/* An unconnected Unix datagram socket polls as writable whatever the receiver's queue holds, and
 * each send that fails for it raises an event. Only a socket that is connected to the receiver
 * learns when the queue has space, so the sender waits on a temporary one. */
#include "io/net/unix_datagram.h"

typedef struct {
    weft_io *sender;
    weft_io_dependent probe;
} receiver_wait;

static ssize_t poll_probe(weft_io_request *request)
{
    return weft_get_ready_events(request->io->fd, POLLOUT) ? 0 : -EAGAIN;
}

static int open_probe(weft_io **out, const struct msghdr *message)
{
    int fd = weft_os_move_above_stdio(
        weft_os_convert_result(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)));
    int error = fd < 0 ? 0 : weft_sys_connect(fd, message->msg_name, message->msg_namelen);
    if (error)
        weft_sys_close(fd);
    return error ? error : weft_io_create_or_close(out, fd, 0);
}

static void end_wait(void *arg)
{
    receiver_wait *wait = arg;
    weft_io_relock(wait->sender);
    weft_list_remove(&wait->sender->dependents, &wait->probe.link);
    weft_io_unlock(wait->sender);
    weft_close(wait->probe.io);
}

ssize_t weft_wait_for_unix_receiver(weft_io_request *request)
{
    weft_io *io = request->io;
    const struct sockaddr *address = request->message.msg_name;
    if (address->sa_family != AF_UNIX || io->terminal_error ||
        !weft_get_ready_events(io->fd, POLLOUT))
        return -EAGAIN;
    receiver_wait wait = {.sender = io};
    if (open_probe(&wait.probe.io, &request->message) != 0) {
        /* There is no descriptor left, or the receiver accepts only this sender. */
        int error = weft_io_sleep(io, WEFT_IO_READ, WEFT_NO_DESCRIPTOR_RETRY_INTERVAL);
        return error ? error : -EINTR;
    }
    weft_list_push_back(&io->dependents, &wait.probe.link);
    weft_io_unlock(io);
    weft_teardown_handler release, teardown;
    weft_push_teardown_handler(&release, weft_io_release, io);
    weft_push_teardown_handler(&teardown, end_wait, &wait);
    ssize_t error = weft_request_run(&(weft_io_request){.io = wait.probe.io, .perform = poll_probe},
                                     WEFT_IO_WRITE);
    weft_pop_teardown_handler(&teardown);
    weft_pop_teardown_handler(&release);
    end_wait(&wait);
    weft_io_relock(io);
    return error && !io->terminal_error ? error : -EINTR;
}

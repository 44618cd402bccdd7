/* TCP answers input on a closed socket, or input that is unread at the close, with a reset. That
 * discards all output that the peer has not acknowledged. So the socket stays open until there is
 * none. The kernel has no event for an acknowledgement, so this polls. */
#include "io/net/linger.h"

#include "io/handle_wait.h"
#include "io/retry_interval.h"

#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <weft/detail/io.h>

/* A peer that sends while it reads would fail on a reset before it had read everything. So after
 * the last acknowledgement, the close waits up to MAX_DRAIN_TIME for QUIET_PERIOD without input. */
constexpr int64_t QUIET_PERIOD = 200 * WEFT_MS;
constexpr int64_t MAX_DRAIN_TIME = 2 * WEFT_SEC;

/* SIOCOUTQ and SIOCOUTQNSD, which musl has no header for. */
enum { UNACKNOWLEDGED_BYTES = TIOCOUTQ, UNSENT_BYTES = 0x894b };

constexpr int MAX_DELAYED_ACK_SIZE = 2048;
constexpr size_t DISCARD_SIZE = 4096;
constexpr int MAX_DISCARD_CALLS = 256;

void weft_detail_set_linger(weft_io *io, int64_t timeout, size_t trailer_size)
{
    weft_io_lock(io);
    io->linger.timeout = io->flags & WEFT_HANDLE_TCP ? timeout : 0;
    io->linger.trailer_size = (int)WEFT_MIN(trailer_size, INT_MAX - 1);
    weft_io_unlock(io);
}

static int get_queue_size(int fd, int request)
{
    int size = 0;
    return ioctl(fd, request, &size) == 0 ? size : 0;
}

static bool is_reset_requested(int fd)
{
    struct linger option = {};
    getsockopt(fd, SOL_SOCKET, SO_LINGER, &option, &(socklen_t){sizeof option});
    return option.l_onoff && !option.l_linger;
}

static bool is_peer_local(int fd)
{
    struct sockaddr_in6 local = {};
    struct sockaddr_in6 peer = {};
    if (getsockname(fd, (struct sockaddr *)&local, &(socklen_t){sizeof local}) != 0 ||
        getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) != 0)
        return false;
    peer.sin6_port = local.sin6_port; /* at the same offset for IPv4 */
    return memcmp(&local, &peer, sizeof local) == 0;
}

/* On loopback a small segment that was sent has arrived, though its ACK may be 40 ms later. */
static bool is_delivered(int fd, int unacknowledged_size)
{
    return !unacknowledged_size || (unacknowledged_size <= MAX_DELAYED_ACK_SIZE &&
                                    !get_queue_size(fd, UNSENT_BYTES) && is_peer_local(fd));
}

/* Returns the number of bytes discarded, 0 at the end of the input, or an error such as -EAGAIN.
 * Not inline, so that the buffer is not on the stack while the fiber waits. */
WEFT_NOINLINE static ssize_t discard_input(int fd)
{
    char buffer[DISCARD_SIZE];
    ssize_t total = 0;
    for (int i = 0; i < MAX_DISCARD_CALLS; i++) {
        ssize_t size = weft_sys_recv(fd, buffer, sizeof buffer, MSG_DONTWAIT | MSG_TRUNC);
        if (size <= 0)
            return size == -EAGAIN && total ? total : size;
        total += size;
    }
    return total;
}

/* After the peer's FIN no input can cause a reset, and the kernel delivers the rest by itself. An
 * earlier call may have consumed the error of a reset, which then also reads as 0. */
static int check_end_of_input(int fd)
{
    struct tcp_info info = {};
    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info.tcpi_state == TCP_CLOSE ? -ECONNRESET : 0;
}

static int wait_for_acknowledgement(weft_io *io, int unacknowledged_size, bool has_input)
{
    int64_t deadline = weft_after(unacknowledged_size ? io->linger.timeout : MAX_DRAIN_TIME);
    int64_t quiet_deadline = has_input ? weft_after(QUIET_PERIOD) : 0;
    for (int64_t interval = 0;;) {
        interval = weft_increase_retry_interval(interval);
        int error = weft_io_sleep_in_close(io, interval);
        ssize_t input_size = discard_input(io->fd);
        if (input_size > 0) {
            quiet_deadline = weft_after(QUIET_PERIOD);
            interval = 0;
        } else if (input_size != -EAGAIN) {
            return input_size ? (int)input_size : check_end_of_input(io->fd);
        }
        int size = get_queue_size(io->fd, UNACKNOWLEDGED_BYTES);
        if (size < unacknowledged_size)
            deadline = weft_after(size ? io->linger.timeout : MAX_DRAIN_TIME);
        unacknowledged_size = size;
        int64_t now = weft_now();
        if (error || (!size && now >= quiet_deadline))
            return error;
        if (now >= deadline)
            return -ETIMEDOUT;
    }
}

int weft_io_linger(weft_io *io)
{
    WEFT_ASSERT(io->terminal_error == -EBADF && !io->pin_count);
    int fd = io->fd;
    if (is_reset_requested(fd))
        return 0;
    int unacknowledged_size = get_queue_size(fd, UNACKNOWLEDGED_BYTES);
    bool has_input = discard_input(fd) > 0;
    if (!has_input && is_delivered(fd, unacknowledged_size))
        return 0;
    int error = wait_for_acknowledgement(io, unacknowledged_size, has_input);
    int optional_size = io->linger.trailer_size + 1; /* a FIN counts as a byte */
    return get_queue_size(fd, UNACKNOWLEDGED_BYTES) > optional_size ? error : 0;
}

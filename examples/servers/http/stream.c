/* A call can block for a long time on a slow peer that is still making progress: a socket becomes
 * writable only when a third of its buffer, which may be megabytes, has drained, and a TLS record
 * is readable only when all of it has arrived. So after a timeout, TCP_INFO gives the time since
 * the last transfer, and the call is retried if that is shorter than the timeout. */
#define _DEFAULT_SOURCE
#include "stream.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <weft/weft.h>

static constexpr int64_t CLOSE_POLL_PERIOD = 50 * WEFT_MS;

enum { MAX_SENDFILE_SIZE = 1 << 30 };

static weft_tls_config *config;

int stream_use_tls(const char *certificate, const char *key)
{
    return weft_tls_server_config(&config, certificate, key);
}

bool stream_open(stream *self, weft_io *io, int64_t timeout)
{
    *self = (stream){.io = io, .timeout = timeout};
    int error = config ? weft_tls_server(&self->tls, io, config) : 0;
    if (self->tls) {
        WEFT_WITH_TIMEOUT (timeout, nullptr)
            error = weft_tls_handshake(self->tls);
    }
    self->is_broken = error != 0;
    return !error;
}

/* Returns what is left of `timeout`, counted from the latest `traffic`. */
static int64_t get_remaining_time(const stream *self, int64_t timeout, stream_traffic traffic)
{
    struct tcp_info info;
    if (traffic == NO_TRAFFIC ||
        getsockopt(weft_fd(self->io), IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) != 0)
        return 0;
    int64_t idle_ms = traffic == SENT_DATA ? info.tcpi_last_data_sent : info.tcpi_last_data_recv;
    return timeout - idle_ms * WEFT_MS;
}

ssize_t stream_read(stream *self, void *buffer, size_t size, int64_t timeout,
                    stream_traffic traffic)
{
    ssize_t result = -ETIMEDOUT;
    for (int64_t remaining_time = timeout; remaining_time > 0;) {
        WEFT_WITH_TIMEOUT (remaining_time, nullptr)
            result = self->tls ? weft_tls_read(self->tls, buffer, size)
                               : weft_read(self->io, buffer, size);
        remaining_time = result == -ETIMEDOUT ? get_remaining_time(self, timeout, traffic) : 0;
    }
    return result;
}

/* Sends bytes of `source` from `offset` on, at most `size` of them. Returns as weft_write does. */
typedef ssize_t (*send_fn)(stream *self, const void *source, int64_t offset, int64_t size);

/* Calls `send_part` until `size` bytes are sent, or the peer stops accepting them. */
static bool send_all(stream *self, send_fn send_part, const void *source, int64_t size)
{
    int64_t remaining_time = self->timeout;
    for (int64_t offset = 0; offset < size && !self->is_broken;) {
        ssize_t sent = 0;
        int status;
        WEFT_WITH_TIMEOUT (remaining_time, &status)
            sent = send_part(self, source, offset, size - offset);
        offset += sent > 0 ? sent : 0;
        remaining_time = status == -ETIMEDOUT ? get_remaining_time(self, self->timeout, SENT_DATA)
                         : sent > 0           ? self->timeout
                                              : 0;
        self->is_broken = remaining_time <= 0;
    }
    return !self->is_broken;
}

static ssize_t send_memory(stream *self, const void *buffer, int64_t offset, int64_t size)
{
    const char *data = (const char *)buffer + offset;
    return self->tls ? weft_tls_write(self->tls, data, (size_t)size)
                     : weft_write(self->io, data, (size_t)size);
}

bool stream_write(stream *self, const void *buffer, size_t size)
{
    return send_all(self, send_memory, buffer, (int64_t)size);
}

static ssize_t send_file_range(stream *self, const void *file, int64_t offset, int64_t size)
{
    return weft_sendfile(self->io, (weft_io *)file, offset,
                         size < MAX_SENDFILE_SIZE ? (size_t)size : MAX_SENDFILE_SIZE);
}

static bool send_file_buffered(stream *self, weft_io *file, int64_t size)
{
    char buffer[16 << 10];
    for (int64_t offset = 0; offset < size; offset += sizeof buffer) {
        size_t count =
            size - offset < (int64_t)sizeof buffer ? (size_t)(size - offset) : sizeof buffer;
        if (weft_pread(file, buffer, count, offset) != (ssize_t)count)
            self->is_broken = true;
        if (!stream_write(self, buffer, count))
            return false;
    }
    return true;
}

bool stream_send_file(stream *self, weft_io *file, int64_t size)
{
    return self->tls ? send_file_buffered(self, file, size)
                     : send_all(self, send_file_range, file, size);
}

/* Without close_notify, the peer could not distinguish EOF from a truncation attack. Returns 1 on
 * success, so that send_all counts it as one byte. */
static ssize_t send_close_notify(stream *self, const void *, int64_t, int64_t)
{
    int error = weft_tls_close_write(self->tls);
    return error ? error : 1;
}

static bool is_output_draining(const stream *self)
{
    int unacknowledged_size = 0;
    ioctl(weft_fd(self->io), TIOCOUTQ, &unacknowledged_size);
    return unacknowledged_size && get_remaining_time(self, self->timeout, SENT_DATA) > 0;
}

/* Returns at EOF, or once `min_time` has elapsed and the output is acknowledged or has stalled. */
static void discard_input(stream *self, int64_t min_time)
{
    char buffer[1024];
    int64_t earliest_return_time = weft_after(min_time);
    if (!min_time && !is_output_draining(self))
        return;
    weft_close_write(self->io);
    ssize_t size = 0;
    do {
        WEFT_WITH_TIMEOUT (CLOSE_POLL_PERIOD, nullptr) {
            while ((size = weft_read(self->io, buffer, sizeof buffer)) > 0)
                continue;
        }
    } while (size == -ETIMEDOUT && (weft_now() < earliest_return_time || is_output_draining(self)));
}

void stream_close(stream *self, bool expects_input)
{
    weft_scope scope;
    weft_scope_open_shielded(&scope, WEFT_NEVER);
    if (self->tls)
        send_all(self, send_close_notify, nullptr, 1);
    if (!self->is_broken)
        discard_input(self, expects_input ? WEFT_SEC : 0);
    weft_scope_close(&scope);
    weft_tls_free(self->tls);
}

/* A connection's byte stream, with or without TLS. */
#ifndef STREAM_H
#define STREAM_H

#include <weft/tls.h>

typedef struct {
    weft_io *io;
    weft_tls *tls;
    int64_t timeout;
    bool is_broken; /* the handshake or a write has failed */
} stream;

/* The traffic that restarts a timeout. */
typedef enum { NO_TRAFFIC, SENT_DATA, RECEIVED_DATA } stream_traffic;

/* Makes every later stream use TLS. */
int stream_use_tls(const char *certificate, const char *key);

/* `timeout` is for the handshake, and for a peer that accepts no output. Call stream_close even if
 * this fails. */
bool stream_open(stream *self, weft_io *io, int64_t timeout);

/* Waits until the peer has acknowledged the output, since input that is unread at the close, or
 * arrives after it, causes a reset that discards output. With `expects_input` it waits at least a
 * second. */
void stream_close(stream *self, bool expects_input);

/* Fails after `timeout` without `traffic`. */
ssize_t stream_read(stream *self, void *buffer, size_t size, int64_t timeout,
                    stream_traffic traffic);

bool stream_write(stream *self, const void *buffer, size_t size);
bool stream_send_file(stream *self, weft_io *file, int64_t size);

#endif

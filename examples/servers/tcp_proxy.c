/* Forwards each accepted connection to a target address. Either peer may half-close. */
#include "server.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/socket.h>

static constexpr int64_t DIAL_TIMEOUT = 10 * WEFT_SEC;

/* After a write to a peer fails, the time to forward what that peer sent before. */
static constexpr int64_t DRAIN_TIMEOUT = WEFT_SEC;

static const char *target_address;

typedef struct direction {
    weft_io *source, *destination;
    const struct direction *reverse;
    weft_scope *scope;
    atomic_bool is_complete; /* every byte of `source` was written to `destination` */
} direction;

/* A socket reports a reset to only one call. If that was a write in the reverse direction, a read
 * returns 0, as it does after a FIN. Only a reset, or a FIN each way, disconnects the socket. */
static bool is_clean_eof(const direction *self)
{
    weft_address unused;
    return weft_peer_address(self->source, &unused) == 0 || self->reverse->is_complete;
}

static void *forward_stream(void *arg)
{
    direction *self = arg;
    char buffer[64 << 10];
    ssize_t size;
    while ((size = weft_read(self->source, buffer, sizeof buffer)) > 0) {
        if (weft_write(self->destination, buffer, (size_t)size) != size) {
            weft_scope_set_deadline(self->scope, weft_after(DRAIN_TIMEOUT));
            return nullptr;
        }
    }
    if (size < 0 || !is_clean_eof(self)) {
        weft_scope_cancel(self->scope);
        return nullptr;
    }
    self->is_complete = true;
    if (weft_close_write(self->destination) != 0)
        weft_scope_fail(self->scope, -ECONNRESET);
    return nullptr;
}

static void set_reset_on_close(weft_io *io, bool is_enabled)
{
    struct linger option = {.l_onoff = is_enabled};
    setsockopt(weft_fd(io), SOL_SOCKET, SO_LINGER, &option, sizeof option);
}

/* Returns whether both streams were forwarded to their ends. */
static bool forward_both_directions(weft_io *client, weft_io *server)
{
    weft_scope scope;
    direction directions[2] = {{client, server, &directions[1], &scope, false},
                               {server, client, &directions[0], &scope, false}};
    weft_scope_open(&scope, WEFT_NEVER);
    for (size_t i = 0; i < 2; i++) {
        int error = weft_scope_spawn(&scope, forward_stream, &directions[i]);
        if (error)
            weft_scope_fail(&scope, error);
    }
    return weft_scope_close(&scope) == 0 && directions[0].is_complete && directions[1].is_complete;
}

/* A peer must not mistake a truncated stream for a complete one. So each connection closes with a
 * reset, even if the process is killed, unless both streams are complete. */
static void proxy_connection(weft_io *client)
{
    weft_io *server = nullptr;
    int error = 0;
    set_reset_on_close(client, true);
    WEFT_WITH_TIMEOUT (DIAL_TIMEOUT, nullptr)
        error = weft_dial(&server, "tcp", target_address);
    if (error) {
        report_error(target_address, error);
        return;
    }
    set_reset_on_close(server, true);
    if (forward_both_directions(client, server)) {
        set_reset_on_close(client, false);
        set_reset_on_close(server, false);
    }
    weft_close(server);
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3 || argv[1][0] == '-') {
        fprintf(stderr, "usage: %s TARGET [ADDRESS]\n", argv[0]);
        return 2;
    }
    target_address = argv[1];
    weft_address unused;
    int error = weft_resolve(&unused, 1, "tcp", target_address);
    return error < 0 ? report_error(target_address, error)
                     : run_server(argc > 2 ? argv[2] : "127.0.0.1:9000", proxy_connection);
}

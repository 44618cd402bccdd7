/* Closing a connection: lingering, resets and calls after a close. */
#include "tls_support.h"

/* Writes twice what the peer's socket can hold, so that output stays unacknowledged until the peer
 * reads. Linux doubles each buffer size that is set. Returns the number of bytes. */
static size_t overfill_peer(const tls_endpoint endpoints[2], int writer)
{
    enum { RECEIVE_BUFFER_SIZE = 64 << 10, SIZE = 4 * RECEIVE_BUFFER_SIZE };
    CHECK_OK(setsockopt(weft_fd(endpoints[!writer].io), SOL_SOCKET, SO_RCVBUF,
                        &(int){RECEIVE_BUFFER_SIZE}, sizeof(int)));
    set_send_buffer(endpoints[writer].io, LARGE_SIZE);
    CHECK_EQ(weft_tls_write(endpoints[writer].tls, large_data, SIZE), SIZE);
    return SIZE;
}

static void check_close_delivers_output(int writer, bool sends_close_notify)
{
    tls_endpoint endpoints[2];
    connect_endpoints(endpoints);
    weft_tls *peer = endpoints[!writer].tls;
    CHECK_EQ(weft_tls_write(peer, "before", 6), 6);
    size_t size = overfill_peer(endpoints, writer);
    if (sends_close_notify)
        CHECK_OK(weft_tls_close_write(endpoints[writer].tls));
    weft_fiber *closer = spawn_parked(close_endpoint, &endpoints[writer]);
    CHECK_EQ(weft_tls_write(peer, "during", 6), 6);
    expect_pattern(peer, size);
    if (sends_close_notify) {
        CHECK_EQ(read_tls_byte(peer), 0);
        CHECK_OK(weft_close_write(endpoints[!writer].io));
    } else {
        CHECK_OK(weft_close_write(endpoints[!writer].io));
        CHECK_EQ(read_tls_byte(peer), -ECONNRESET);
    }
    CHECK_OK(join(closer));
    CHECK_OK(close_endpoint(&endpoints[!writer]));
}

FIBER_TEST(close_with_unread_input_delivers_all_output)
{
    for (size_t i = 0; i < 2; i++) {
        configure_version(protocol_versions[i]);
        for (int writer = CLIENT; writer <= SERVER; writer++) {
            check_close_delivers_output(writer, true);
            check_close_delivers_output(writer, false);
        }
    }
}

FIBER_TEST(close_waits_for_sending_peer_after_output_is_acknowledged)
{
    configure_version(TLS1_2_VERSION);
    tls_endpoint endpoints[2];
    connect_endpoints(endpoints);
    CHECK_EQ(weft_tls_write(endpoints[CLIENT].tls, large_data, 100), 100);
    CHECK_EQ(weft_tls_write(endpoints[SERVER].tls, "before", 6), 6); /* which carries the ACK */
    weft_fiber *closer = spawn(close_endpoint, &endpoints[CLIENT]);
    weft_yield();
    CHECK_EQ(weft_tls_write(endpoints[SERVER].tls, "during", 6), 6);
    expect_pattern(endpoints[SERVER].tls, 100);
    CHECK_OK(weft_close_write(endpoints[SERVER].io));
    CHECK_OK(join(closer));
    CHECK_OK(close_endpoint(&endpoints[SERVER]));
}

FIBER_TEST(close_does_not_wait_for_peer_close)
{
    configure_version(TLS1_3_VERSION);
    tls_endpoint endpoints[2];
    connect_endpoints(endpoints);
    size_t size = overfill_peer(endpoints, CLIENT);
    CHECK_OK(weft_tls_close_write(endpoints[CLIENT].tls));
    weft_detail_set_linger(endpoints[CLIENT].io, 3600 * WEFT_SEC, 0);
    weft_fiber *closer = spawn_parked(close_endpoint, &endpoints[CLIENT]);
    expect_pattern(endpoints[SERVER].tls, size);
    CHECK_OK(join(closer));
    CHECK_EQ(read_tls_byte(endpoints[SERVER].tls), 0);
    CHECK_OK(weft_tls_close_write(endpoints[SERVER].tls));
    CHECK_OK(close_endpoint(&endpoints[SERVER])); /* the reset affects only its close_notify */
}

FIBER_TEST(close_reports_unacknowledged_output)
{
    configure_version(TLS1_3_VERSION);
    tls_endpoint endpoints[2];
    connect_endpoints(endpoints);
    size_t size = overfill_peer(endpoints, CLIENT);
    weft_detail_set_linger(endpoints[CLIENT].io, 10 * WEFT_MS, 0); /* instead of the default 10 s */
    CHECK_EQ(close_endpoint(&endpoints[CLIENT]), -ETIMEDOUT);
    expect_pattern(endpoints[SERVER].tls, size); /* the kernel continues to send */
    reset_endpoint(&endpoints[SERVER]);

    connect_endpoints(endpoints);
    overfill_peer(endpoints, CLIENT);
    weft_fiber *closer = spawn_parked(close_endpoint, &endpoints[CLIENT]);
    weft_cancel(closer);
    CHECK_EQ(join(closer), -ECANCELED);
    reset_endpoint(&endpoints[SERVER]);

    connect_endpoints(endpoints);
    overfill_peer(endpoints, CLIENT);
    closer = spawn_parked(close_endpoint, &endpoints[CLIENT]);
    reset_endpoint(&endpoints[SERVER]);
    CHECK_EQ(join(closer), -ECONNRESET);
}

static weft_io *inherited_io;

static void close_inherited_io(void)
{
    _exit(-weft_close(inherited_io));
}

FIBER_TEST(close_in_forked_child_does_not_consume_input)
{
    configure_version(TLS1_3_VERSION);
    tls_endpoint endpoints[2];
    connect_endpoints(endpoints);
    CHECK_EQ(weft_tls_write(endpoints[CLIENT].tls, "x", 1), 1);
    CHECK_EQ(weft_tls_write(endpoints[SERVER].tls, large_data, 100), 100);
    CHECK_OK(weft_close_write(endpoints[SERVER].io));
    int status;
    inherited_io = endpoints[CLIENT].io;
    run_child(close_inherited_io, &status);
    CHECK_OK(status);
    expect_pattern(endpoints[CLIENT].tls, 100);
    reset_endpoints(endpoints);
}

FIBER_TEST(handle_close_fails_blocked_and_later_calls)
{
    configure_version(TLS1_3_VERSION);
    tls_endpoint endpoints[2];
    connect_endpoints(endpoints);
    weft_tls *tls = endpoints[CLIENT].tls;
    set_send_buffer(endpoints[CLIENT].io, 32 << 10);
    weft_fiber *reader = spawn_parked(read_tls_byte, tls);
    weft_fiber *writer = spawn_parked(write_large_data, tls);
    CHECK_OK(weft_close(endpoints[CLIENT].io));
    CHECK_EQ(join(reader), -EBADF);
    CHECK(join(writer) < LARGE_SIZE);
    CHECK_EQ(weft_tls_write(tls, "x", 1), -EBADF);
    weft_tls_free(tls);
    reset_endpoint(&endpoints[SERVER]);
}

FIBER_TEST(reset_persists_for_every_call)
{
    configure_version(TLS1_2_VERSION);
    tls_endpoint endpoints[2];
    connect_endpoints(endpoints);
    reset_endpoint(&endpoints[SERVER]);
    weft_tls *tls = endpoints[CLIENT].tls;
    CHECK_EQ(read_tls_byte(tls), -ECONNRESET);
    CHECK_EQ(weft_tls_write(tls, "x", 1), -ECONNRESET);
    CHECK_EQ(weft_tls_close_write(tls), -ECONNRESET);
    CHECK_EQ(weft_tls_handshake(tls), -ECONNRESET);
    CHECK_EQ(read_tls_byte(tls), -ECONNRESET);
    CHECK_OK(close_endpoint(&endpoints[CLIENT]));
}

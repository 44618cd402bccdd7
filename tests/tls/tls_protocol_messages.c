/* Alerts, tickets, key updates and other messages that make a reader send or a writer receive. */
#include "tls_support.h"

FIBER_TEST(server_reads_input_after_its_tickets_fail_to_send)
{
    configure_version(TLS1_3_VERSION);
    tls_endpoint endpoints[2];
    create_endpoints(endpoints, connect_tcp());
    weft_fiber *client = spawn_parked(run_handshake, endpoints[CLIENT].tls);
    weft_fiber *server = spawn_parked(run_handshake, endpoints[SERVER].tls);
    weft_cancel(server); /* before the client's Finished */
    CHECK_EQ(join(server), -ECANCELED);
    CHECK_OK(join(client));
    CHECK_EQ(weft_tls_write(endpoints[CLIENT].tls, large_data, 100), 100);
    CHECK_OK(weft_tls_close_write(endpoints[CLIENT].tls));
    reset_endpoint(&endpoints[CLIENT]);

    expect_pattern(endpoints[SERVER].tls, 100);
    CHECK_EQ(read_tls_byte(endpoints[SERVER].tls), 0);
    ssize_t error = weft_tls_write(endpoints[SERVER].tls, "x", 1);
    CHECK(error == -ECONNRESET || error == -EPIPE);
    CHECK_EQ(weft_tls_close_write(endpoints[SERVER].tls), error);
    CHECK(*weft_tls_error(endpoints[SERVER].tls));
    CHECK_OK(close_endpoint(&endpoints[SERVER]));
}

FIBER_TEST(reader_sends_a_fatal_alert)
{
    for (size_t i = 0; i < 2; i++) {
        configure_version(protocol_versions[i]);
        tls_endpoint endpoints[2];
        connect_endpoints(endpoints);
        static const char forged_record[5 + 32] = {SSL3_RT_APPLICATION_DATA, 3, 3, 0, 32};
        CHECK_EQ(weft_write(endpoints[SERVER].io, forged_record, sizeof forged_record),
                 sizeof forged_record);
        CHECK_EQ(read_tls_byte(endpoints[CLIENT].tls), -EPROTO);
        CHECK_EQ(ERR_peek_error(), 0);
        CHECK_OK(weft_close_write(endpoints[CLIENT].io));
        CHECK_EQ(read_tls_byte(endpoints[SERVER].tls), -EPROTO);
        CHECK(strstr(weft_tls_error(endpoints[SERVER].tls), "alert bad record mac"));
        reset_endpoints(endpoints);
    }
}

FIBER_TEST(reader_rejects_renegotiation_once_socket_is_writable)
{
    configure_version(TLS1_2_VERSION);
    SSL_CTX_clear_options(weft_tls_context(server_config), SSL_OP_NO_RENEGOTIATION);
    for (int is_full = 0; is_full < 2; is_full++) {
        tls_endpoint endpoints[2];
        create_endpoints(endpoints, connect_socket_pair());
        complete_handshakes(endpoints);
        size_t filler_size = is_full ? fill_socket(endpoints[CLIENT].io) : 0;
        CHECK(SSL_renegotiate(endpoints[SERVER].ssl));
        CHECK_EQ(weft_tls_write(endpoints[SERVER].tls, "x", 1), 1);
        CHECK_EQ(read_tls_byte(endpoints[CLIENT].tls), 1);
        weft_fiber *reader = spawn_parked(read_tls_byte, endpoints[CLIENT].tls);
        if (is_full)
            CHECK_EQ(weft_read(endpoints[SERVER].io, large_data, filler_size), filler_size);
        CHECK_EQ(read_tls_byte(endpoints[SERVER].tls), -EPROTO);
        CHECK(strstr(weft_tls_error(endpoints[SERVER].tls), "no renegotiation"));
        CHECK_EQ(join(reader), -EPROTO);
        reset_endpoints(endpoints);
    }
}

/* Runs the handshake of `end` until it blocks. */
static void advance_handshake(const tls_endpoint *endpoint)
{
    weft_fiber *fiber = spawn_parked(run_handshake, endpoint->tls);
    weft_cancel(fiber);
    CHECK_EQ(join(fiber), -ECANCELED);
}

FIBER_TEST(reader_in_the_handshake_does_not_wait_for_later_writes)
{
    configure_version(TLS1_3_VERSION);
    tls_endpoint endpoints[2];
    static char filler[LARGE_SIZE];
    create_endpoints(endpoints, connect_socket_pair());
    advance_handshake(&endpoints[CLIENT]);
    advance_handshake(&endpoints[SERVER]);
    size_t filler_size = fill_socket(endpoints[CLIENT].io);
    weft_fiber *writer = spawn_parked(write_large_data, endpoints[CLIENT].tls); /* sends Finished */
    weft_fiber *reader = spawn_parked(read_tls_byte, endpoints[CLIENT].tls);
    CHECK_EQ(weft_read(endpoints[SERVER].io, filler, filler_size), filler_size);
    CHECK_EQ(weft_tls_write(endpoints[SERVER].tls, "x", 1), 1);
    CHECK_EQ(join(reader), 1);
    expect_large_data(endpoints[SERVER].tls);
    CHECK_EQ(join(writer), LARGE_SIZE);
    reset_endpoints(endpoints);
}

FIBER_TEST(key_updates_complete_while_both_writers_are_blocked)
{
    configure_version(TLS1_3_VERSION);
    tls_endpoint endpoints[2];
    weft_fiber *fibers[4];
    connect_endpoints(endpoints);
    for (int i = CLIENT; i <= SERVER; i++) {
        set_send_buffer(endpoints[i].io, 128 << 10);
        CHECK(SSL_key_update(endpoints[i].ssl, SSL_KEY_UPDATE_REQUESTED));
        fibers[i] = spawn_parked(write_large_data, endpoints[i].tls);
    }
    for (int i = CLIENT; i <= SERVER; i++)
        fibers[2 + i] = spawn(expect_large_data, endpoints[i].tls);
    for (int i = 0; i < 4; i++)
        CHECK_EQ(join(fibers[i]), i < 2 ? LARGE_SIZE : 0);
    reset_endpoints(endpoints);
}

static int pad_ticket(SSL *ssl, void *)
{
    return SSL_SESSION_set1_ticket_appdata(SSL_get_session(ssl), large_data, 20000);
}

static void *write_tls_byte(void *tls)
{
    return as_pointer(weft_tls_write(tls, "x", 1));
}

static void *close_tls_output(void *tls)
{
    return as_pointer(weft_tls_close_write(tls));
}

/* The ticket takes two records. Until the second arrives, OpenSSL needs input even to write. */
FIBER_TEST(writer_and_reader_both_wait_for_partly_received_ticket)
{
    configure_version(TLS1_3_VERSION);
    CHECK(SSL_CTX_set_num_tickets(weft_tls_context(server_config), 1));
    CHECK(SSL_CTX_set_session_ticket_cb(weft_tls_context(server_config), pad_ticket, nullptr,
                                        nullptr));
    for (int is_closing = 0; is_closing < 2; is_closing++) {
        tls_endpoint endpoints[2];
        static char ticket[32 << 10];
        create_endpoints(endpoints, connect_socket_pair());
        complete_handshakes(endpoints);
        ssize_t size = weft_read(endpoints[CLIENT].io, ticket, sizeof ticket);
        CHECK(size > 20000);
        CHECK_EQ(weft_write(endpoints[SERVER].io, ticket, (size_t)size - 1), size - 1);
        weft_fiber *reader = spawn_parked(read_tls_byte, endpoints[CLIENT].tls);
        CHECK(SSL_in_init(endpoints[CLIENT].ssl));
        weft_fiber *writer =
            spawn_parked(is_closing ? close_tls_output : write_tls_byte, endpoints[CLIENT].tls);
        CHECK_EQ(weft_write(endpoints[SERVER].io, ticket + size - 1, 1), 1);
        CHECK_EQ(join(writer), !is_closing);
        CHECK_EQ(read_tls_byte(endpoints[SERVER].tls), !is_closing);
        CHECK_OK(weft_tls_close_write(endpoints[SERVER].tls));
        CHECK_EQ(join(reader), 0);
        reset_endpoints(endpoints);
    }
}

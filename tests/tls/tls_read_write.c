/* Reads and writes of application data, and their interruption. */
#include "tls_support.h"

static void *write_pattern(void *tls)
{
    size_t size = (size_t)scale_count(8 << 20);
    char *bytes = malloc(size);
    fill_pattern(bytes, size, 0);
    CHECK_EQ(weft_tls_write(tls, bytes, size), size);
    CHECK_OK(weft_tls_close_write(tls));
    CHECK_EQ(weft_tls_write(tls, bytes, 1), -EPIPE);
    free(bytes);
    return nullptr;
}

PARALLEL_TEST(concurrent_reader_and_writer_share_connection)
{
    create_certificate(3600);
    echo_session session = open_echo_session(client_config, "localhost");
    weft_fiber *writer = spawn(write_pattern, session.tls);
    char buffer[3000];
    size_t total = 0;
    ssize_t size;
    for (; (size = weft_tls_read(session.tls, buffer, sizeof buffer)) > 0; total += (size_t)size)
        check_pattern(buffer, (size_t)size, total);
    CHECK_EQ(size, 0);
    CHECK_EQ(total, scale_count(8 << 20));
    join(writer);
    CHECK_EQ(close_echo_session(session), 0);
}

FIBER_TEST(timeout_truncation_and_plaintext_peer_report_errors)
{
    create_certificate(3600);
    echo_session session = open_echo_session(client_config, "localhost");
    char byte;
    CHECK_OK(weft_tls_handshake(session.tls));
    WEFT_WITH_TIMEOUT (WEFT_MS, nullptr)
        CHECK_EQ(weft_tls_read(session.tls, &byte, 1), -ETIMEDOUT);
    CHECK_EQ(weft_tls_write(session.tls, "a", 1), 1);
    CHECK(weft_tls_read(session.tls, &byte, 1) == 1 && byte == 'a');
    CHECK_OK(weft_close_write(session.io));
    CHECK_EQ(weft_tls_read(session.tls, &byte, 1), -ECONNRESET);
    CHECK_EQ(close_echo_session(session), -ECONNRESET);

    session = open_echo_session(client_config, "localhost");
    CHECK_OK(weft_tls_handshake(session.tls));
    static char large_buffer[1 << 20];
    WEFT_WITH_TIMEOUT (20 * WEFT_MS, nullptr) {
        while (weft_tls_write(session.tls, large_buffer, sizeof large_buffer) ==
               sizeof large_buffer)
            continue;
    }
    close_echo_session(session);

    connection pair = connect_tcp();
    weft_fiber *server = spawn(echo_over_tls, pair.remote);
    send_text(pair.local, "GET / HTTP/1.0\r\n\r\n");
    CHECK_EQ(join(server), -EPROTO);
    weft_close(pair.local);
}

/* Cancels a write of `large_data` part way through a record, and returns its count. */
static size_t interrupt_write(const tls_endpoint *endpoint)
{
    set_send_buffer(endpoint->io, 32 << 10);
    weft_fiber *writer = spawn_parked(write_large_data, endpoint->tls);
    weft_cancel(writer);
    long size = join(writer);
    CHECK(size > 0 && size < LARGE_SIZE);
    return (size_t)size;
}

FIBER_TEST(interrupted_write_continues_from_its_count)
{
    for (size_t i = 0; i < 2; i++) {
        configure_version(protocol_versions[i]);
        tls_endpoint endpoints[2];
        connect_endpoints(endpoints);
        weft_tls *tls = endpoints[CLIENT].tls;
        size_t size = interrupt_write(&endpoints[CLIENT]);
        for (ssize_t count = 0; count != -ETIMEDOUT;) {
            size += (size_t)count;
            WEFT_WITH_TIMEOUT (WEFT_MS, nullptr)
                count = weft_tls_write(tls, large_data + size, LARGE_SIZE - size);
            CHECK(count > 0 || count == -ETIMEDOUT);
        }
        weft_fiber *reader = spawn(expect_large_data, endpoints[SERVER].tls);
        set_send_buffer(endpoints[CLIENT].io, LARGE_SIZE);
        CHECK_EQ(weft_tls_write(tls, large_data + size, LARGE_SIZE - size), LARGE_SIZE - size);
        CHECK_OK(weft_tls_close_write(tls));
        join(reader);
        CHECK_EQ(read_tls_byte(endpoints[SERVER].tls), 0);
        reset_endpoints(endpoints);
    }
}

FIBER_TEST(abandoned_write_ends_stream_without_close_notify)
{
    configure_version(TLS1_3_VERSION);
    for (int next_call = 0; next_call < 3; next_call++) {
        tls_endpoint endpoints[2];
        connect_endpoints(endpoints);
        weft_tls *tls = endpoints[CLIENT].tls;
        size_t size = interrupt_write(&endpoints[CLIENT]);
        CHECK_EQ(next_call == 0   ? weft_tls_close_write(tls)
                 : next_call == 1 ? weft_tls_write(tls, large_data + size, 1)
                                  : weft_tls_write(tls, large_data + 1, LARGE_SIZE - 1),
                 -EPIPE);
        CHECK_EQ(weft_tls_write(tls, large_data + size, LARGE_SIZE - size), -EPIPE);
        CHECK_EQ(weft_tls_close_write(tls), -EPIPE);
        CHECK(strstr(weft_tls_error(tls), "cut off"));
        CHECK_EQ(weft_tls_write(endpoints[SERVER].tls, "x", 1), 1);
        CHECK_EQ(read_tls_byte(tls), 1);
        CHECK_OK(close_endpoint(&endpoints[CLIENT]));
        expect_pattern(endpoints[SERVER].tls, size);
        CHECK_EQ(read_tls_byte(endpoints[SERVER].tls), -ECONNRESET);
        reset_endpoint(&endpoints[SERVER]);
    }
}

FIBER_TEST(read_resumes_at_every_offset_of_a_record)
{
    configure_version(TLS1_2_VERSION);
    tls_endpoint endpoints[2];
    char record[100];
    create_endpoints(endpoints, connect_socket_pair());
    complete_handshakes(endpoints);
    CHECK_EQ(weft_tls_write(endpoints[SERVER].tls, large_data, 10), 10);
    ssize_t size = weft_read(endpoints[CLIENT].io, record, sizeof record);
    CHECK(size > 10);
    for (ssize_t i = 0; i < size; i++) {
        weft_fiber *reader = spawn_parked(read_tls_byte, endpoints[CLIENT].tls);
        weft_cancel(reader);
        CHECK_EQ(join(reader), -ECANCELED);
        CHECK_EQ(weft_write(endpoints[SERVER].io, record + i, 1), 1);
    }
    expect_pattern(endpoints[CLIENT].tls, 10);
    reset_endpoints(endpoints);
}

#include "sockets.h"

static connection pair;
static weft_reader reader;
static char text[64];

static void connect_and_send(const char *bytes)
{
    static char buffer[16];
    pair = connect_tcp();
    weft_reader_init(&reader, pair.local, buffer, sizeof buffer);
    send_text(pair.remote, bytes);
}

static void expect_line(size_t size, const char *line)
{
    CHECK_EQ(weft_read_line(&reader, text, size), strlen(line));
    CHECK(strcmp(text, line) == 0);
}

FIBER_TEST(read_line_returns_whole_lines_until_eof)
{
    connect_and_send("one\r\n\nfifteen of them\nno newline");
    CHECK_OK(weft_close_write(pair.remote));
    expect_line(sizeof text, "one\r\n");
    expect_line(2, "\n");
    expect_line(sizeof text, "fifteen of them\n");
    expect_line(11, "no newline");
    expect_line(sizeof text, "");
    disconnect(pair);
}

FIBER_TEST(oversized_line_fails_without_being_consumed)
{
    connect_and_send("12345\nlonger than the capacity\n");
    CHECK_EQ(weft_read_line(&reader, text, 6), -EMSGSIZE);
    expect_line(7, "12345\n");
    CHECK_EQ(weft_read_line(&reader, text, sizeof text), -EMSGSIZE);
    CHECK_EQ(weft_read_some(&reader, text, 12), 12);
    expect_line(sizeof text, "the capacity\n");
    CHECK_EQ(weft_read_line(&reader, text, 1), -EINVAL);
    disconnect(pair);
}

FIBER_TEST(timed_out_read_consumes_nothing)
{
    connect_and_send("half");
    WEFT_WITH_TIMEOUT (5 * WEFT_MS, nullptr) {
        CHECK_EQ(weft_read_exactly(&reader, text, 8), -ETIMEDOUT);
        CHECK_EQ(weft_read_some(&reader, text, 1), -ETIMEDOUT);
    }
    WEFT_WITH_TIMEOUT (5 * WEFT_MS, nullptr)
        CHECK_EQ(weft_read_line(&reader, text, sizeof text), -ETIMEDOUT);
    send_text(pair.remote, " way\n");
    expect_line(sizeof text, "half way\n");
    disconnect(pair);
}

static void *write_in_chunks(void *size)
{
    char chunk[7];
    for (size_t offset = 0; offset < (size_t)size; offset += sizeof chunk) {
        fill_pattern(chunk, sizeof chunk, offset);
        CHECK_EQ(weft_write(pair.remote, chunk, sizeof chunk), sizeof chunk);
        weft_yield();
    }
    return as_pointer(weft_close_write(pair.remote));
}

PARALLEL_TEST(read_exactly_is_short_only_at_eof)
{
    connect_and_send("");
    weft_fiber *writer = spawn(write_in_chunks, as_pointer(2023));
    size_t offset = 0;
    for (size_t size = 0; size < sizeof text; offset += size++) {
        CHECK_EQ(weft_read_exactly(&reader, text, size), size);
        check_pattern(text, size, offset);
    }
    CHECK_EQ(weft_read_exactly(&reader, text, 10), 2023 - offset);
    CHECK_EQ(weft_read_exactly(&reader, text, 30), 0);
    CHECK_OK(join(writer));
    disconnect(pair);
}

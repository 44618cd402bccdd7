/* An HTTP/1.1 server of static files, with keep-alive and pipelining. With --metrics, it also
 * serves weft's metrics at /metrics.
 *
 * Only the wait between requests can be cancelled. So at shutdown idle connections close at once,
 * and requests in progress are completed. */
#define _POSIX_C_SOURCE 200809L
#include "../server.h"
#include "metrics.h"
#include "request.h"
#include "site.h"
#include "stream.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* The limit for receiving all of a request's headers, and for a body or a response that makes no
 * progress. The limit for an idle connection is IDLE_TIMEOUT_FACTOR times this. */
static int64_t timeout;

static bool serves_metrics;

enum { IDLE_TIMEOUT_FACTOR = 6, RESPONSE_HEADERS_MAX = TARGET_MAX + 512 };

/* The arrays come last, so that a connection with small messages touches few pages. */
typedef struct {
    stream peer;
    size_t input_start, input_end, output_size;
    request request;
    char input[4096];
    char output[2 * (RESPONSE_HEADERS_MAX + SMALL_FILE_MAX)];
} connection;

static void append_bytes(connection *conn, const void *bytes, size_t size)
{
    memcpy(conn->output + conn->output_size, bytes, size);
    conn->output_size += size;
}

static void append_text(connection *conn, const char *text)
{
    append_bytes(conn, text, strlen(text));
}

static void append_number(connection *conn, int64_t number)
{
    if (number >= 10)
        append_number(conn, number / 10);
    conn->output[conn->output_size++] = (char)('0' + number % 10);
}

static const char *get_http_date(void)
{
    static thread_local time_t cached_time;
    static thread_local char text[40];
    time_t now = time(nullptr);
    if (now != cached_time)
        strftime(text, sizeof text, "%a, %d %b %Y %T GMT", gmtime_r(&now, &(struct tm){0}));
    cached_time = now;
    return text;
}

static bool flush_output(connection *conn)
{
    size_t size = conn->output_size;
    conn->output_size = 0;
    return !size || stream_write(&conn->peer, conn->output, size);
}

static void append_headers(connection *conn, enum http_status status, const resource *body)
{
    append_text(conn, "HTTP/1.1 ");
    append_number(conn, status);
    append_text(conn, " ");
    append_text(conn, http_status_str(status));
    append_text(conn, "\r\nDate: ");
    append_text(conn, get_http_date());
    append_text(conn, "\r\nContent-Type: ");
    append_text(conn, body->content_type);
    append_text(conn, "\r\nContent-Length: ");
    append_number(conn, body->size);
    if (status == HTTP_STATUS_METHOD_NOT_ALLOWED)
        append_text(conn, "\r\nAllow: GET, HEAD");
    if (!conn->request.keep_alive)
        append_text(conn, "\r\nConnection: close");
    else if (conn->request.parser.http_minor == 0)
        append_text(conn, "\r\nConnection: keep-alive");
}

/* The caller frees `*generated_text`, which is set if the body is not a file's. */
static enum http_status find_resource(char *path, resource *body, char **generated_text)
{
    if (!serves_metrics || strcmp(path, "metrics") != 0)
        return site_find(path, body);
    size_t size;
    if (!(*generated_text = metrics_format(&size)))
        return HTTP_STATUS_SERVICE_UNAVAILABLE;
    *body = (resource){METRICS_CONTENT_TYPE, (int64_t)size, *generated_text, nullptr};
    return HTTP_STATUS_OK;
}

/* Returns false if a write fails. Only generated text can be too large for the output buffer. */
static bool send_body(connection *conn, const resource *body)
{
    if (body->file)
        return flush_output(conn) && stream_send_file(&conn->peer, body->file, body->size);
    if (body->size > SMALL_FILE_MAX)
        return flush_output(conn) && stream_write(&conn->peer, body->contents, (size_t)body->size);
    append_bytes(conn, body->contents, (size_t)body->size);
    return true;
}

/* Buffers the response while pipelined requests remain. Returns false if a write fails. */
static bool send_response(connection *conn)
{
    char path[TARGET_MAX + sizeof "index.html"];
    const char *last_segment = "";
    int last_segment_length = 0;
    resource body = {.content_type = "text/plain", .contents = ""};
    char *generated_text = nullptr;
    enum http_status status = HTTP_STATUS_BAD_REQUEST;
    if (conn->request.error_status)
        status = conn->request.error_status;
    else if (request_decode_path(&conn->request, path, &last_segment, &last_segment_length))
        status = find_resource(path, &body, &generated_text);
    if (status != HTTP_STATUS_OK) {
        body.contents = http_status_str(status);
        body.size = (int64_t)strlen(body.contents);
    }
    append_headers(conn, status, &body);
    if (status == HTTP_STATUS_MOVED_PERMANENTLY) { /* relative, so it cannot name a host */
        append_text(conn, "\r\nLocation: ./");
        append_bytes(conn, last_segment, (size_t)last_segment_length);
        append_text(conn, "/");
    }
    append_text(conn, "\r\n\r\n");

    bool is_connected = conn->request.parser.method == HTTP_HEAD || send_body(conn, &body);
    free(generated_text);
    weft_close(body.file);
    bool can_defer_flush = conn->request.keep_alive && conn->input_start < conn->input_end &&
                           conn->output_size < sizeof conn->output / 2;
    return is_connected && (can_defer_flush || flush_output(conn));
}

static bool fill_input(connection *conn, int64_t duration, stream_traffic traffic)
{
    ssize_t size = stream_read(&conn->peer, conn->input, sizeof conn->input, duration, traffic);
    conn->input_start = 0;
    conn->input_end = size > 0 ? (size_t)size : 0;
    return size > 0;
}

/* Returns false if the connection closed or timed out before a whole request arrived. */
static bool read_request(connection *conn)
{
    request_init(&conn->request);
    for (int64_t headers_deadline = 0; !conn->request.is_complete && !conn->request.error_status;) {
        if (conn->input_start == conn->input_end) {
            if (!flush_output(conn))
                return false;
            if (!headers_deadline)
                headers_deadline = weft_after(timeout);
            if (!(conn->request.has_headers
                      ? fill_input(conn, timeout, RECEIVED_DATA)
                      : fill_input(conn, headers_deadline - weft_now(), NO_TRAFFIC)))
                return false;
        }
        conn->input_start += request_parse(&conn->request, conn->input + conn->input_start,
                                           conn->input_end - conn->input_start);
    }
    return true;
}

/* Returns whether the client may still be sending. A connection is not idle while the kernel is
 * still sending its last response. */
static bool serve_requests(connection *conn)
{
    while (conn->input_start < conn->input_end ||
           fill_input(conn, IDLE_TIMEOUT_FACTOR * timeout, SENT_DATA)) {
        bool is_shutting_down = weft_cancelled();
        weft_scope scope;
        weft_scope_open_shielded(&scope, WEFT_NEVER);
        bool is_connected = read_request(conn);
        conn->request.keep_alive &= !is_shutting_down;
        is_connected = is_connected && send_response(conn);
        weft_scope_close(&scope);
        if (!is_connected || !conn->request.keep_alive)
            return is_connected &&
                   (conn->request.error_status || conn->input_start < conn->input_end);
    }
    return false;
}

static void serve_connection(weft_io *io)
{
    connection conn;
    conn.input_start = conn.input_end = conn.output_size = 0;
    bool expects_input = stream_open(&conn.peer, io, timeout) && serve_requests(&conn);
    stream_close(&conn.peer, expects_input);
}

int main(int argc, char **argv)
{
    const char *program = argv[0];
    for (; argc > 1; argc--, argv++) {
        if (strcmp(argv[1], "--metrics") == 0) {
            serves_metrics = true;
        } else if (argc > 3 && strcmp(argv[1], "--tls") == 0) {
            int error = stream_use_tls(argv[2], argv[3]);
            if (error)
                return report_error("the certificate or its key", error);
            argc -= 2, argv += 2;
        } else {
            break;
        }
    }
    char *end = "";
    double seconds = argc > 3 ? strtod(argv[3], &end) : 10;
    if (argc < 2 || argc > 4 || argv[1][0] == '-' || *end || !(seconds > 0 && seconds < 1e6)) {
        fprintf(stderr,
                "usage: %s [--metrics] [--tls CERTIFICATE KEY] DIRECTORY "
                "[ADDRESS [TIMEOUT_SECONDS]]\n",
                program);
        return 2;
    }
    timeout = (int64_t)(seconds * WEFT_SEC);
    int error = site_open(argv[1]);
    return error ? report_error(argv[1], error)
                 : run_server(argc > 2 ? argv[2] : "127.0.0.1:8080", serve_connection);
}

#include "request.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static int reject_request(request *self, int status)
{
    self->error_status = status;
    return -1;
}

static int on_url(http_parser *parser, const char *bytes, size_t size)
{
    request *self = (request *)parser;
    if (size >= TARGET_MAX - self->target_length)
        return reject_request(self, HTTP_STATUS_URI_TOO_LONG);
    memcpy(self->target + self->target_length, bytes, size);
    self->target_length += size;
    return 0;
}

/* One header name may span several calls. */
static int on_header_field(http_parser *parser, const char *bytes, size_t size)
{
    request *self = (request *)parser;
    if (self->header_name_length + size <= sizeof self->header_name)
        memcpy(self->header_name + self->header_name_length, bytes, size);
    self->header_name_length += size;
    return 0;
}

static int on_header_value(http_parser *parser, const char *, size_t)
{
    request *self = (request *)parser;
    self->host_header_count +=
        self->header_name_length == 4 && strncasecmp(self->header_name, "host", 4) == 0;
    self->header_name_length = 0;
    return 0;
}

static int on_headers_complete(http_parser *parser)
{
    request *self = (request *)parser;
    self->has_headers = true;
    if (parser->http_major != 1)
        return reject_request(self, HTTP_STATUS_HTTP_VERSION_NOT_SUPPORTED);
    if (self->host_header_count > 1 || (self->host_header_count == 0 && parser->http_minor > 0))
        return reject_request(self, HTTP_STATUS_BAD_REQUEST);
    if (parser->method != HTTP_GET && parser->method != HTTP_HEAD)
        return reject_request(self, HTTP_STATUS_METHOD_NOT_ALLOWED);
    if (parser->content_length != ULLONG_MAX && parser->content_length > BODY_MAX)
        return reject_request(self, HTTP_STATUS_PAYLOAD_TOO_LARGE);
    return 0;
}

static int on_body(http_parser *parser, const char *, size_t size)
{
    request *self = (request *)parser;
    return (self->body_size += size) > BODY_MAX
               ? reject_request(self, HTTP_STATUS_PAYLOAD_TOO_LARGE)
               : 0;
}

static int on_message_complete(http_parser *parser)
{
    request *self = (request *)parser;
    self->is_complete = true;
    self->keep_alive = http_should_keep_alive(parser);
    http_parser_pause(parser, 1);
    return 0;
}

__attribute__((constructor)) static void set_header_size_limit(void)
{
    http_parser_set_max_header_size(HEADERS_MAX);
}

void request_init(request *self)
{
    memset(self, 0, offsetof(request, target));
    http_parser_init(&self->parser, HTTP_REQUEST);
}

size_t request_parse(request *self, const char *bytes, size_t size)
{
    static const http_parser_settings settings = {
        .on_url = on_url,
        .on_header_field = on_header_field,
        .on_header_value = on_header_value,
        .on_headers_complete = on_headers_complete,
        .on_body = on_body,
        .on_message_complete = on_message_complete,
    };
    size_t consumed_size = http_parser_execute(&self->parser, &settings, bytes, size);
    enum http_errno error = HTTP_PARSER_ERRNO(&self->parser);
    if (error == HPE_HEADER_OVERFLOW)
        self->error_status = HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE;
    else if (error != HPE_OK && !self->is_complete && !self->error_status)
        self->error_status = HTTP_STATUS_BAD_REQUEST;
    return consumed_size;
}

bool request_decode_path(const request *self, char *path, const char **last_segment,
                         int *last_segment_length)
{
    struct http_parser_url url;
    http_parser_url_init(&url);
    if (http_parser_parse_url(self->target, self->target_length, 0, &url) != 0)
        return false;
    const char *cursor = *last_segment = self->target + url.field_data[UF_PATH].off;
    const char *end = cursor + url.field_data[UF_PATH].len;
    char *out = path;
    for (; cursor < end; cursor++) {
        char byte = *cursor;
        if (byte == '/')
            *last_segment = cursor + 1;
        if (byte == '%') {
            if (end - cursor < 3 || !isxdigit((unsigned char)cursor[1]) ||
                !isxdigit((unsigned char)cursor[2]))
                return false;
            if (!(byte = (char)strtol((char[]){cursor[1], cursor[2], '\0'}, nullptr, 16)))
                return false;
            cursor += 2;
        }
        if (byte != '/' || out > path)
            *out++ = byte;
    }
    *out = '\0';
    *last_segment_length = (int)(end - *last_segment);
    return true;
}

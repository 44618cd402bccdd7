/* Parses a connection's bytes into requests, with the http-parser library. */
#ifndef REQUEST_H
#define REQUEST_H

#include <http_parser.h>
#include <stdbool.h>
#include <stddef.h>

enum { TARGET_MAX = 2048, HEADERS_MAX = 16 << 10, BODY_MAX = 64 << 10 };

typedef struct {
    http_parser parser;
    bool has_headers; /* the request line and the headers have been read */
    bool is_complete;
    int error_status; /* the HTTP status for an invalid request, or 0 */
    bool keep_alive;
    unsigned host_header_count;
    size_t header_name_length, body_size, target_length;
    char header_name[4]; /* the first bytes of the current header's name */
    char target[TARGET_MAX];
} request;

/* Call before each request. */
void request_init(request *self);

/* Returns the number of bytes consumed. It stops once the request is complete or rejected. */
size_t request_parse(request *self, const char *bytes, size_t size);

/* Percent-decodes the target's path, without its leading slashes, into `path`, which must hold
 * TARGET_MAX bytes. Stores its last segment, still encoded, in `*last_segment` and
 * `*last_segment_length`. Returns false if the target is malformed. */
bool request_decode_path(const request *self, char *path, const char **last_segment,
                         int *last_segment_length);

#endif

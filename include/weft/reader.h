/* A buffered reader over a handle. Only one fiber may use it at a time. A call that fails consumes
 * no input. */
#ifndef WEFT_READER_H
#define WEFT_READER_H

#include <weft/io.h>

WEFT_BEGIN_DECLS

typedef struct {
    weft_io *io;
    char *buffer;
    size_t capacity;
    size_t start, end; /* offsets of the buffered, unconsumed bytes */
} weft_reader;

/* Initializes `reader`. The caller still owns `buffer`, and the reader needs no cleanup. */
WEFT_API void weft_reader_init(weft_reader *reader, weft_io *io, void *buffer, size_t capacity);

/* Like weft_read, but returns buffered bytes first. */
WEFT_API ssize_t weft_read_some(weft_reader *reader, void *to, size_t size);

/* Reads `size` bytes and returns that count, or a short count if the stream ends first. If `size`
 * exceeds the reader's capacity, an error after a partial read also gives a short count. */
WEFT_API ssize_t weft_read_exactly(weft_reader *reader, void *to, size_t size);

/* Copies the next line to `line`, including its newline if it has one, and appends a NUL. Returns
 * the line's length, or 0 at end of stream. Returns -EMSGSIZE if the line is longer than `size - 1`
 * or than the reader's capacity. */
WEFT_API ssize_t weft_read_line(weft_reader *reader, char *line, size_t size);

WEFT_END_DECLS

#endif

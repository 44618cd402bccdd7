#include "base/assert.h"

#include <limits.h>
#include <string.h>
#include <weft/coro.h>
#include <weft/reader.h>

void weft_reader_init(weft_reader *reader, weft_io *io, void *buffer, size_t capacity)
{
    *reader = (weft_reader){io, buffer, capacity, 0, 0};
}

static size_t get_buffered_size(const weft_reader *reader)
{
    return reader->end - reader->start;
}

static int begin_read(const weft_reader *reader, const void *to, size_t size)
{
    bool is_valid =
        reader && reader->buffer && reader->capacity && (to || !size) && size <= SSIZE_MAX;
    return is_valid ? weft_cancelled() : -EINVAL;
}

static ssize_t fill_buffer(weft_reader *reader)
{
    WEFT_ASSERT(get_buffered_size(reader) < reader->capacity);
    if (reader->start) {
        memmove(reader->buffer, reader->buffer + reader->start, get_buffered_size(reader));
        reader->end -= reader->start;
        reader->start = 0;
    }
    ssize_t read_size =
        weft_read(reader->io, reader->buffer + reader->end, reader->capacity - reader->end);
    reader->end += (size_t)WEFT_MAX(read_size, 0);
    return read_size;
}

static ssize_t consume_buffered(weft_reader *reader, void *to, size_t size)
{
    size = WEFT_MIN(size, get_buffered_size(reader));
    if (size)
        memcpy(to, reader->buffer + reader->start, size);
    reader->start += size;
    return (ssize_t)size;
}

ssize_t weft_read_some(weft_reader *reader, void *to, size_t size)
{
    ssize_t result = begin_read(reader, to, size);
    if (result || !size)
        return result;
    if (!get_buffered_size(reader) && size >= reader->capacity)
        return weft_read(reader->io, to, size);
    if (!get_buffered_size(reader) && (result = fill_buffer(reader)) <= 0)
        return result;
    return consume_buffered(reader, to, size);
}

static ssize_t read_past_capacity(weft_reader *reader, char *to, size_t size)
{
    size_t total = 0;
    for (ssize_t read_size; total < size; total += (size_t)read_size) {
        if ((read_size = weft_read_some(reader, to + total, size - total)) <= 0)
            return total ? (ssize_t)total : read_size;
    }
    return (ssize_t)total;
}

ssize_t weft_read_exactly(weft_reader *reader, void *to, size_t size)
{
    ssize_t result = begin_read(reader, to, size);
    if (result)
        return result;
    if (size > reader->capacity)
        return read_past_capacity(reader, to, size);
    while (get_buffered_size(reader) < size && (result = fill_buffer(reader)) > 0)
        continue;
    return result < 0 ? result : consume_buffered(reader, to, size);
}

ssize_t weft_read_line(weft_reader *reader, char *line, size_t size)
{
    ssize_t result = size > 1 ? begin_read(reader, line, size) : -EINVAL;
    if (result)
        return result;
    size_t limit = WEFT_MIN(size - 1, reader->capacity);
    size_t length = 0;
    for (;;) {
        const char *start = reader->buffer + reader->start;
        size_t searchable_size = WEFT_MIN(get_buffered_size(reader), limit);
        const char *newline = memchr(start + length, '\n', searchable_size - length);
        length = newline ? (size_t)(newline - start) + 1 : searchable_size;
        if (newline)
            break;
        if (get_buffered_size(reader) > limit || get_buffered_size(reader) == reader->capacity)
            return -EMSGSIZE;
        if ((result = fill_buffer(reader)) < 0)
            return result;
        if (result == 0)
            break;
    }
    line[length] = '\0';
    return consume_buffered(reader, line, length);
}

/* Formats JSON text, more cheaply than printf. The caller checks the free space beforehand. */
#ifndef WEFT_DEBUG_JSON_BUFFER_H
#define WEFT_DEBUG_JSON_BUFFER_H

#include "base/assert.h"

#include <string.h>

typedef struct {
    char *end;
    char text[64 << 10];
} weft_json_buffer;

static inline void weft_json_clear(weft_json_buffer *buffer)
{
    buffer->end = buffer->text;
}

static inline size_t weft_json_get_size(const weft_json_buffer *buffer)
{
    return (size_t)(buffer->end - buffer->text);
}

static inline size_t weft_json_get_free_space(const weft_json_buffer *buffer)
{
    return sizeof buffer->text - weft_json_get_size(buffer);
}

static inline void weft_json_append_bytes(weft_json_buffer *buffer, const void *bytes, size_t size)
{
    WEFT_ASSERT(size <= weft_json_get_free_space(buffer));
    buffer->end = (char *)memcpy(buffer->end, bytes, size) + size;
}

/* Appends `text` unescaped. */
static inline void weft_json_append(weft_json_buffer *buffer, const char *text)
{
    weft_json_append_bytes(buffer, text, strlen(text));
}

/* Pads with zeros to `min_digit_count`. */
static inline void weft_json_append_digits(weft_json_buffer *buffer, uint64_t value,
                                           unsigned min_digit_count)
{
    char digits[20];
    unsigned count = 0;
    for (; value || count < min_digit_count; value /= 10)
        digits[count++] = (char)('0' + value % 10);
    WEFT_ASSERT(count <= weft_json_get_free_space(buffer));
    while (count)
        *buffer->end++ = digits[--count];
}

static inline void weft_json_append_integer(weft_json_buffer *buffer, const char *prefix,
                                            uint64_t value)
{
    weft_json_append(buffer, prefix);
    weft_json_append_digits(buffer, value, 1);
}

static inline void weft_json_append_microseconds(weft_json_buffer *buffer, const char *prefix,
                                                 int64_t nanoseconds)
{
    weft_json_append_integer(buffer, prefix, (uint64_t)nanoseconds / 1000);
    weft_json_append(buffer, ".");
    weft_json_append_digits(buffer, (uint64_t)nanoseconds % 1000, 3);
}

/* Appends the contents of a string literal, in at most 6 bytes for each byte of `text`. A byte that
 * is not valid UTF-8 becomes U+FFFD. */
void weft_json_append_escaped(weft_json_buffer *buffer, const char *text);

#endif

#include "debug/json_buffer.h"

#include <stdio.h>

constexpr unsigned REPLACEMENT_CHARACTER = 0xfffd;

/* Returns the length of the multibyte UTF-8 sequence at `bytes`, or 0 if it is invalid. */
static size_t get_multibyte_length(const unsigned char *bytes)
{
    size_t length = *bytes > 0xf4    ? 0
                    : *bytes >= 0xf0 ? 4
                    : *bytes >= 0xe0 ? 3
                    : *bytes >= 0xc2 ? 2
                                     : 0;
    uint32_t code_point = *bytes & (0x7f >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code_point = code_point << 6 | (bytes[i] & 0x3f);
    }
    bool is_overlong = (length == 3 && code_point < 0x800) || (length == 4 && code_point < 0x10000);
    bool is_surrogate = code_point >= 0xd800 && code_point < 0xe000;
    return is_overlong || is_surrogate || code_point > 0x10ffff ? 0 : length;
}

/* Returns the length of the character at `bytes`, or 0 if it must be escaped. */
static size_t get_unescaped_length(const unsigned char *bytes)
{
    if (*bytes >= 0x80)
        return get_multibyte_length(bytes);
    return *bytes >= ' ' && *bytes != '"' && *bytes != '\\';
}

void weft_json_append_escaped(weft_json_buffer *buffer, const char *text)
{
    for (const unsigned char *bytes = (const unsigned char *)text; *bytes;) {
        size_t length = get_unescaped_length(bytes);
        if (length) {
            weft_json_append_bytes(buffer, bytes, length);
            bytes += length;
        } else {
            char escape[sizeof "\\u0000"];
            snprintf(escape, sizeof escape, "\\u%04x",
                     *bytes < 0x80 ? *bytes : REPLACEMENT_CHARACTER);
            weft_json_append(buffer, escape);
            bytes++;
        }
    }
}

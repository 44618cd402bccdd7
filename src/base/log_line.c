#include "base/log_line.h"

static const char DIGITS[] = "0123456789abcdef";

static void append_char(weft_log_line *line, char character)
{
    if (line->length + 1 < sizeof line->text) /* reserves a byte for the newline */
        line->text[line->length++] = character;
}

void weft_log_append(weft_log_line *line, const char *text)
{
    while (*text)
        append_char(line, *text++);
}

static void append_digits(weft_log_line *line, uint64_t number, unsigned base)
{
    uint64_t divisor = 1;
    while (number / divisor >= base)
        divisor *= base;
    for (; divisor; divisor /= base)
        append_char(line, DIGITS[number / divisor % base]);
}

void weft_log_append_number(weft_log_line *line, uint64_t number)
{
    append_digits(line, number, 10);
}

void weft_log_append_address(weft_log_line *line, const void *address)
{
    weft_log_append(line, "0x");
    append_digits(line, (uintptr_t)address, 16);
}

void weft_log_append_quoted(weft_log_line *line, const char *text)
{
    append_char(line, '"');
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte < ' ' || byte == 0x7f || byte == '"' || byte == '\\') {
            weft_log_append(line, "\\x");
            append_char(line, DIGITS[byte >> 4]);
            append_char(line, DIGITS[byte & 15]);
        } else {
            append_char(line, *text);
        }
    }
    append_char(line, '"');
}

void weft_log_end_line(weft_log_line *line)
{
    line->text[line->length++] = '\n';
}

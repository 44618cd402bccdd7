/* Builds one line of a diagnostic with no allocation, so it is async-signal-safe. Text that
 * does not fit is truncated. */
#ifndef WEFT_BASE_LOG_LINE_H
#define WEFT_BASE_LOG_LINE_H

#include "base/base.h"

typedef struct {
    size_t length;
    char text[440];
} weft_log_line;

void weft_log_append(weft_log_line *line, const char *text);
void weft_log_append_number(weft_log_line *line, uint64_t number);
void weft_log_append_address(weft_log_line *line, const void *address);

/* Appends untrusted `text` in quotes, with control characters, quotes and backslashes escaped. */
void weft_log_append_quoted(weft_log_line *line, const char *text);

/* Appends the newline. Call it once, last. */
void weft_log_end_line(weft_log_line *line);

#endif

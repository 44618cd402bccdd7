/* Diagnostics on standard error. */
#include "base/atomic.h"
#include "os/os.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

void weft_os_write_log(const weft_log_line *line)
{
    syscall(SYS_write, STDERR_FILENO, line->text, line->length); /* a hooked write might park */
}

void weft_os_log_warning(const char *text, const char *value)
{
    weft_log_line line = {0};
    weft_log_append(&line, "weft: ");
    weft_log_append(&line, text);
    if (value)
        weft_log_append_quoted(&line, value);
    weft_log_end_line(&line);
    weft_os_write_log(&line);
}

void weft_warn_once(unsigned *has_warned, const char *text, const char *value)
{
    if (!weft_exchange(has_warned, 1, RELAXED))
        weft_os_log_warning(text, value);
}

void weft_os_abort(void)
{
    abort();
}

#include "base/assert.h"

#include "base/os_interface.h"

#if defined(WEFT_ASSERTIONS) && WEFT_FIRMWARE
#include <weft/firmware.h>

WEFT_LINK_ON_USE(weft_board_panic);

/* The board receives `file` as the call, `condition` as the problem and `line` as the error. */
void weft_detail_fail_assertion(const char *condition, const char *file, int line)
{
    if (weft_board_panic)
        weft_board_panic(file, condition, line, "");
    __builtin_trap();
}
#elif defined(WEFT_ASSERTIONS)
void weft_detail_fail_assertion(const char *condition, const char *file, int line)
{
    weft_log_line message = {0};
    weft_log_append(&message, "weft: assertion failed: ");
    weft_log_append(&message, condition);
    weft_log_append(&message, ", at ");
    weft_log_append(&message, file);
    weft_log_append(&message, ":");
    weft_log_append_number(&message, (unsigned)line);
    weft_log_end_line(&message);
    weft_os_write_log(&message);
    weft_os_abort();
}
#endif

/* The services that a QEMU board gives the example and the tests, besides the weft_board_ calls. */
#ifndef BOARD_H
#define BOARD_H

#include <weft/weft.h>

/* printf, with only %d, %x and %s. */
void board_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));

void board_write(const char *text);
WEFT_NORETURN void board_exit(int status);

/* Calls `handler` from a timer interrupt after `delay` nanoseconds. The handler returns the delay
 * until its next call, or WEFT_NEVER to stop. */
void board_start_timer(int64_t delay, int64_t (*handler)(void));

#endif

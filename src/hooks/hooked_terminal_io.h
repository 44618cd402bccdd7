/* Blocking reads from a terminal whose settings make readiness insufficient. */
#ifndef WEFT_HOOKS_HOOKED_TERMINAL_IO_H
#define WEFT_HOOKS_HOOKED_TERMINAL_IO_H

#include "hooks/hooked_transfer.h"

#include <termios.h>

/* False if a read of `fd` completes exactly when it is readable. Otherwise fills `*settings`. */
bool weft_needs_terminal_read(int fd, struct termios *settings);

/* Performs and finishes `transfer`. Returns a byte count or a negative errno value. */
ssize_t weft_hooked_read_terminal(weft_hooked_transfer *transfer, const struct termios *settings);

#endif

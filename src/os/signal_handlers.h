/* Which signal handlers the process has, for deadlock detection. */
#ifndef WEFT_OS_SIGNAL_HANDLERS_H
#define WEFT_OS_SIGNAL_HANDLERS_H

#include "base/base.h"

/* A signal handler of either signature. */
typedef void (*weft_os_signal_handler)(void);

/* Records that `handler` is one of weft's, which never cancels or stops a scheduler. Call it before
 * installing `handler`. */
void weft_os_register_internal_signal_handler(weft_os_signal_handler handler);

/* Whether the program has a handler for a signal that can arrive while all its threads are idle. */
bool weft_os_has_asynchronous_signal_handler(void);

#endif

/* Memory faults and warnings. weft_os_write_log and weft_os_abort are in base/os_interface.h. */
#ifndef WEFT_OS_FAULT_H
#define WEFT_OS_FAULT_H

#include "base/base.h"

/* Passes the calling thread's memory faults to `report_fault` first, on a separate stack. If that
 * returns true, the fault terminates the process; otherwise the program's handler receives it. The
 * process has only one `report_fault`. Returns 0 or -ENOMEM. */
int weft_os_install_fault_handler(bool (*report_fault)(uintptr_t address));

/* Terminates the process as a memory fault would. Async-signal-safe. */
WEFT_NORETURN void weft_os_raise_segfault(void);

/* Prints "weft: ", `text`, and then `value`, quoted and escaped, unless that is a null pointer. */
void weft_os_log_warning(const char *text, const char *value);

/* Calls weft_os_log_warning unless `*has_warned` is set, and sets it. */
void weft_warn_once(unsigned *has_warned, const char *text, const char *value);

#endif

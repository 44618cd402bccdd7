/* Runs the real compiler's driver, and intercepts the jobs that it plans: each compilation to
 * assembly, and the link. Only that driver interprets the user's command line, so languages, file
 * names and diagnostics are the same as without weft-cc. */
#ifndef WEFT_CC_DRIVER_H
#define WEFT_CC_DRIVER_H

#include "text.h"

/* `command` starts with the real compiler. Returns an exit status. */
int run_driver(string_list command, const char *header_directory, const char *library_directory);

#endif

/* Error handling that the examples share. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <stdio.h>
#include <string.h>
#include <weft/weft.h>

/* Throws `status` if it is negative. The throw cancels the other fibers in the caller's scope, and
 * propagates to weft_run, which returns it. */
static inline void throw_on_error(int status)
{
    if (status < 0)
        weft_throw(status);
}

/* Prints `status` if it is negative. Returns the exit status for main. */
static inline int report_status(int status)
{
    if (status < 0)
        fprintf(stderr, "failed: %s\n", strerror(-status));
    return status < 0;
}

#endif

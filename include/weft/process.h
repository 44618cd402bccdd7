/* Pipes, signals and child processes. */
#ifndef WEFT_PROCESS_H
#define WEFT_PROCESS_H

#include <weft/io.h>

WEFT_BEGIN_DECLS

/* Creates a pipe with both ends non-blocking. To share a pipe with a child process, create it with
 * pipe(2) and adopt only the parent's end. */
WEFT_API int weft_pipe(weft_io **read_end, weft_io **write_end);

#define WEFT_SIGNAL_HANDLES 64

/* Creates a handle that catches `signals`. Closing it restores their previous dispositions. A
 * signal is delivered to every handle that catches it. Returns -EINVAL for a signal that cannot be
 * caught or that a fault raises, or -EMFILE if WEFT_SIGNAL_HANDLES handles are already open. */
WEFT_API int weft_signals_open(weft_io **out, const int *signals, size_t count);

/* Waits for the next signal and returns its number. Repeated deliveries of a signal that has not
 * been read are coalesced. */
WEFT_API int weft_signal_wait(weft_io *signals);

/* Waits for `child` to exit, reaps it, and stores its waitpid(2) status unless `status` is NULL. A
 * cancelled wait does not affect the child. Returns -ECHILD if `child` is not a child of this
 * process. */
WEFT_API int weft_child_wait(pid_t child, int *status);

WEFT_END_DECLS

#endif

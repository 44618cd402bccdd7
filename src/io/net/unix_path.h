/* The file of a Unix-domain listener. */
#ifndef WEFT_IO_NET_UNIX_PATH_H
#define WEFT_IO_NET_UNIX_PATH_H

#include <weft/net.h>

/* Makes closing `io`, which has just been bound to `path`, remove that file. */
void weft_unlink_on_close(weft_io *io, const char *path);

/* Removes `path` if it is a socket file that no socket is bound to, and returns whether it did.
 * `address` is the same path. */
bool weft_unlink_stale_socket(const char *path, weft_address *address);

#endif

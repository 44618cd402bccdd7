#ifndef WEFT_IO_NET_UNIX_DATAGRAM_H
#define WEFT_IO_NET_UNIX_DATAGRAM_H

#include "io/io_request.h"

/* For a send to an address that has failed with EAGAIN. If the cause is a Unix receiver's full
 * queue, waits for that and returns -EINTR or an error. Otherwise returns -EAGAIN. Needs the
 * handle's lock, and releases it meanwhile. */
ssize_t weft_wait_for_unix_receiver(weft_io_request *request);

#endif

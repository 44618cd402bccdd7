#ifndef WEFT_IO_READ_WRITE_H
#define WEFT_IO_READ_WRITE_H

#include "io/handle.h"

#include <weft/net.h>

/* A whole read or write, which takes the lock itself. `offset` is -1 except for a positioned file
 * transfer. `address` is a datagram's source or destination, and may be null. */
ssize_t weft_io_transfer(weft_io *io, weft_direction direction, const struct iovec *iov,
                         size_t count, int64_t offset, weft_address *address);

#endif

/* The lingering close of a TCP handle. See weft_detail_set_linger. */
#ifndef WEFT_IO_NET_LINGER_H
#define WEFT_IO_NET_LINGER_H

#include "io/handle.h"

/* For weft_close, without the lock, once no other call can use the descriptor. Returns 0, or the
 * error because of which the output may not reach the peer. */
int weft_io_linger(weft_io *io);

#endif

/* Parking on a handle. The caller owns a reference, which is dropped if its scheduler is freed. */
#ifndef WEFT_IO_HANDLE_WAIT_H
#define WEFT_IO_HANDLE_WAIT_H

#include "io/handle.h"

/* How often a call retries while the process has no descriptors left to wait with. */
constexpr int64_t WEFT_NO_DESCRIPTOR_RETRY_INTERVAL = 10 * WEFT_MS;

/* These three need the lock, and release it while they are parked. */

/* Registers for the next event in `direction` and waits for it. Returns 0, the scope's error, or
 * the registration's. */
int weft_io_wait_for_event(weft_io *io, weft_direction direction);

/* The same, but it does not register and also returns 0 after `duration`. */
int weft_io_sleep(weft_io *io, weft_direction direction, int64_t duration);

/* Ignores cancellation. */
void weft_io_wait_until_unpinned(weft_io *io);

/* For weft_close, without the lock. Returns 0 after `duration`, or the scope's error. */
int weft_io_sleep_in_close(weft_io *io, int64_t duration);

#endif

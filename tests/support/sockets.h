/* Test helpers for I/O. CTest runs each I/O test once for each value of WEFT_IO, and skips it if
 * the kernel denies io_uring. All traffic is on loopback. */
#ifndef SOCKETS_H
#define SOCKETS_H

#include "harness.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct {
    weft_io *local, *remote;
} connection;

weft_io *open_listener(const char *network, const char *address);

/* The result is valid until the calling thread's next call of either function. */
const char *get_local_address(weft_io *io);
const char *get_peer_address(weft_io *io);

weft_io *dial_listener(weft_io *listener, const char *network);
weft_io *accept_connection(weft_io *listener);
weft_io *adopt_descriptor(int fd);

connection connect_pair(const char *network, const char *address);
connection connect_tcp(void);
void disconnect(connection pair);

/* Closes `io` so that the peer gets a TCP reset. */
void close_with_reset(weft_io *io);

void skip_without_ipv6(void);

void send_text(weft_io *io, const char *text);
void expect_text(weft_io *io, const char *text);

/* Sends small messages to `pair.local`, which waits for them and so registers with this worker. */
void exchange_small_messages(connection pair);

/* Byte `offset` of an infinite stream in which a shift of any size is detectable. */
unsigned char get_pattern_byte(size_t offset);
void fill_pattern(void *buffer, size_t size, size_t offset);
void check_pattern(const void *buffer, size_t size, size_t offset);

/* Fiber entry functions, whose argument is a handle. */
void *read_one_byte(void *io); /* returns the read's result */
void *select_readable(void *io);
void *
accept_and_discard(void *listener); /* returns the accept's result, and closes the connection */
void *drain_pattern(void *io);      /* checks the stream, and returns its length */
void *echo_until_eof(void *io);     /* closes `io` */

/* Spawns a fiber, and waits until it is parked. */
weft_fiber *spawn_parked(weft_fn fn, void *arg);

uint64_t count_parks(void); /* in the caller's scheduler */
int count_descriptors(void);

/* The number of this process's threads that have the name `name`. */
int count_threads_named(const char *name);

/* Sleeps, and checks that the process uses almost no CPU time meanwhile. */
void check_stays_idle(void);

/* Whether the calling fiber's worker uses io_uring. */
bool has_ring(void);

/* Between these two, other fibers keep the calling worker's ring busy, so that every small transfer
 * on that worker joins a batch. */
void start_batching(void);
void stop_batching(void);

/* Sets the soft limit on descriptors so that none can be opened, and returns the old one. */
rlim_t forbid_descriptors(void);
void set_descriptor_limit(rlim_t count);

/* A path in this process's temporary directory, which is removed at exit. The result is valid for
 * seven more calls. */
const char *get_temporary_path(const char *name);

#endif

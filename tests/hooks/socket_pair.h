/* One socket pair, and readers of it, for the tests of hooked calls. */
#ifndef SOCKET_PAIR_H
#define SOCKET_PAIR_H

#include "library/library.h"
#include "sockets.h"

#define CHECK_TIMES_OUT(call)                          \
    do {                                               \
        int status;                                    \
        WEFT_WITH_TIMEOUT (WEFT_MS, &status)           \
            CHECK((call) == -1 && errno == ETIMEDOUT); \
        CHECK_EQ(status, -ETIMEDOUT);                  \
    } while (0)

static int socket_fds[2];

static inline void open_socket_pair(void)
{
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, socket_fds));
}

static inline void *read_byte(void *fd)
{
    return as_pointer(library_read((int)(long)fd, 2));
}

static inline weft_fiber *park_reader_in(weft_sched *sched)
{
    weft_fiber *reader = spawn_in(sched, read_byte, as_pointer(socket_fds[0]));
    CHECK_EQ(weft_sched_poll(sched), 1);
    return reader;
}

static inline void complete_read_in(weft_sched *sched, weft_fiber *reader)
{
    library_write(socket_fds[1], 'a');
    while (weft_sched_poll(sched))
        continue;
    CHECK_EQ(join(reader), 'a');
}

#endif

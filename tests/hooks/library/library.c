#include "library.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

/* glibc's headers fortify these calls only for gcc. */
#ifdef __clang__
ssize_t __read_chk(int fd, void *buffer, size_t size, size_t buffer_size);
int __poll_chk(struct pollfd *fds, nfds_t count, int timeout, size_t buffer_size);
#define read(fd, buffer, size) __read_chk(fd, buffer, size, sizeof(buffer))
#define poll(fds, count, timeout) __poll_chk(fds, count, timeout, sizeof *(fds))
#endif

int library_read(int fd, size_t size)
{
    char buffer[16];
    struct pollfd entry = {fd, POLLIN, 0};
    if (size % 2 && poll(&entry, size, -1) < 0)
        return -errno;
    return read(fd, buffer, size) > 0 ? buffer[0] : -errno;
}

void library_write(int fd, char byte)
{
    if (write(fd, &byte, 1) != 1)
        abort();
}

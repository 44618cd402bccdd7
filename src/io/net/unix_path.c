#include "io/net/unix_path.h"

#include "io/net/socket.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/un.h>

typedef struct {
    dev_t device;
    ino_t inode;
    unsigned fork_generation;
    char *path;
} socket_file;

/* Skips a path that another server has replaced, or that belongs to this process's parent. */
static void unlink_socket_file(weft_io *io)
{
    socket_file *file = io->on_close_arg;
    struct stat status;
    if (file->fork_generation == weft_fork_generation && file->path &&
        lstat(file->path, &status) == 0 && status.st_dev == file->device &&
        status.st_ino == file->inode)
        unlink(file->path);
    free(file->path);
    free(file);
}

void weft_unlink_on_close(weft_io *io, const char *path)
{
    struct stat status;
    socket_file *file = lstat(path, &status) == 0 ? malloc(sizeof *file) : nullptr;
    if (file) {
        *file = (socket_file){status.st_dev, status.st_ino, weft_fork_generation,
                              realpath(path, nullptr)};
        io->on_close = unlink_socket_file;
        io->on_close_arg = file;
    }
}

/* Two servers that start together must not both unlink, or the second could remove the first's new
 * file. An abstract name for the inode is a lock that needs no permission and ends with `fd`. */
static bool try_lock_inode(int fd, const struct stat *status)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "weft-stale-%llx-%llx",
             (unsigned long long)status->st_dev, (unsigned long long)status->st_ino);
    return bind(fd, (struct sockaddr *)&name, sizeof name) == 0;
}

/* The probe is a datagram socket, so a live listener sees no connection. One of another type gives
 * EPROTOTYPE, even before it listens. */
bool weft_unlink_stale_socket(const char *path, weft_address *address)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISSOCK(status.st_mode))
        return false;
    int fd = weft_create_socket(AF_UNIX, SOCK_DGRAM);
    if (fd < 0)
        return false;
    bool is_removed =
        try_lock_inode(fd, &status) &&
        weft_sys_connect(fd, weft_get_sockaddr(address), address->length) == -ECONNREFUSED &&
        unlink(path) == 0;
    weft_sys_close(fd);
    return is_removed;
}

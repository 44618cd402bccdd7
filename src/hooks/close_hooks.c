/* The calls that close a descriptor number, on which a fiber may be waiting: see fd_ref.h. */
#include "hooks/fd_ref.h"
#include "hooks/socket_hints.h"

#include <stdio.h>
#include <unistd.h>

HOOK_FILE(close);
DECLARE_REAL(close)
DECLARE_REAL(dup2)
DECLARE_REAL(dup3)
DECLARE_REAL(fclose)

static void prepare_to_close(int fd)
{
    weft_forget_socket(fd);
    weft_duplicate_for_waiters(fd);
}

WEFT_API int close(int fd)
{
    prepare_to_close(fd);
    return REAL(close)(fd);
}

WEFT_API int dup2(int old_fd, int new_fd)
{
    prepare_to_close(new_fd);
    return REAL(dup2)(old_fd, new_fd);
}

WEFT_API int dup3(int old_fd, int new_fd, int flags)
{
    prepare_to_close(new_fd);
    return REAL(dup3)(old_fd, new_fd, flags);
}

WEFT_API int fclose(FILE *stream)
{
    prepare_to_close(stream->_fileno); /* fileno would set errno for a memory stream */
    return REAL(fclose)(stream);
}

/* The calls, besides fcntl, that change whether or how long a socket blocks: see socket_hints.h. */
#include "hooks/hook.h"
#include "hooks/socket_hints.h"

#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

HOOK_FILE(mode);
DECLARE_REAL(ioctl)
DECLARE_REAL(setsockopt)

WEFT_API int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    int result = REAL(ioctl)(fd, request, argument);
    if ((unsigned)request == FIONBIO)
        weft_record_mode_change(fd);
    return result;
}

WEFT_API int setsockopt(int fd, int level, int option, const void *value, socklen_t size)
{
    int result = REAL(setsockopt)(fd, level, option, value, size);
    if (level == SOL_SOCKET && option == SO_RCVTIMEO)
        weft_record_mode_change(fd);
    return result;
}

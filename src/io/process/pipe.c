#include "io/handle.h"

#include <fcntl.h>
#include <weft/process.h>

int weft_pipe(weft_io **read_end, weft_io **write_end)
{
    if (!read_end || !write_end)
        return -EINVAL;
    int fds[2];
    int error = (int)weft_os_convert_result(pipe2(fds, O_NONBLOCK | O_CLOEXEC));
    if (error)
        return error;
    if ((error = weft_io_create_or_close(read_end, fds[0], WEFT_HANDLE_PIPE)))
        weft_sys_close(fds[1]);
    else if ((error = weft_io_create_or_close(write_end, fds[1], WEFT_HANDLE_PIPE)))
        weft_close(*read_end);
    return error;
}

/* A program that references no hooked function itself. On one worker, the library's read hangs
 * unless it is hooked. */
#include "library.h"

#include <unistd.h>
#include <weft/weft.h>

static int pipe_fds[2];

static void *write_byte(void *unused)
{
    library_write(pipe_fds[1], 'a');
    return unused;
}

static void *read_bytes(void *unused)
{
    for (size_t size = 1; size <= 2; size++) {
        if (weft_spawn(NULL, write_byte, NULL) != 0 || library_read(pipe_fds[0], size) != 'a')
            weft_throw(-EIO);
    }
    return unused;
}

int main(void)
{
    return pipe(pipe_fds) != 0 ||
           weft_run(&(weft_config){.workers = 1}, read_bytes, NULL, NULL) != 0;
}

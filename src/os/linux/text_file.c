/* Reads the small text files of /proc and /sys. */
#include "os/linux/linux.h"
#include "os/syscall.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

bool weft_linux_read_text_file(const char *path, char *text, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = weft_sys_read(fd, text, size - 1);
    weft_sys_close(fd);
    text[WEFT_MAX(length, 0)] = '\0';
    return length > 0;
}

long weft_linux_read_number(const char *directory, const char *file_name, int index, long fallback)
{
    char path[PATH_MAX];
    char text[64];
    if (snprintf(path, sizeof path, "%s/%s", directory, file_name) >= (int)sizeof path ||
        !weft_linux_read_text_file(path, text, sizeof text))
        return fallback;
    char *cursor = text;
    long number = 0;
    for (int i = 0; i <= index; i++)
        number = strtol(cursor, &cursor, 10);
    return number;
}

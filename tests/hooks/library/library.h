/* A shared library that does not use weft, built as a distribution would build it. */
#ifndef LIBRARY_H
#define LIBRARY_H

#include <stddef.h>

/* Reads `size` bytes, and polls first if `size` is odd, through the _FORTIFY_SOURCE variants.
 * Returns the first byte, or -errno. */
int library_read(int fd, size_t size);

void library_write(int fd, char byte);

#endif

/* The files under the document root. */
#ifndef SITE_H
#define SITE_H

#include <weft/weft.h>

enum { SMALL_FILE_MAX = 16 << 10 };

typedef struct {
    const char *content_type;
    int64_t size;
    const char *contents; /* of a small file; valid until the fiber next blocks */
    weft_io *file;        /* otherwise; the caller closes it */
} resource;

int site_open(const char *directory);

/* Returns the HTTP status, which is 301 for a directory named without its trailing slash. `path`
 * must have the capacity to append "index.html". */
int site_find(char *path, resource *result);

#endif

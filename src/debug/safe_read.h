/* Reads memory of this process that another thread may unmap at any time, without faulting. */
#ifndef WEFT_DEBUG_SAFE_READ_H
#define WEFT_DEBUG_SAFE_READ_H

#include "base/base.h"

/* Returns the number of bytes copied from `address`, which is 0 if it is unmapped. */
size_t weft_safe_read(void *buffer, uintptr_t address, size_t size);

/* True if all of `*object` was read. */
#define weft_safe_read_object(object, address) \
    (weft_safe_read(object, (uintptr_t)(address), sizeof *(object)) == sizeof *(object))

/* Lets nearby reads share one system call. Its contents are never refreshed, so use a new one for
 * each stack. It is empty if `size` is 0. */
typedef struct {
    uintptr_t start;
    size_t size;
    char bytes[1024];
} weft_read_cache;

[[nodiscard]] bool weft_safe_read_word(weft_read_cache *cache, uintptr_t address, uintptr_t *out);

#endif

/* The calls in os/memory.h, on the C library's heap. */
#include "os/memory.h"

#include <stdlib.h>
#include <string.h>

void *weft_os_alloc_aligned(size_t size)
{
    return aligned_alloc(WEFT_CACHE_LINE, weft_round_up(size, WEFT_CACHE_LINE));
}

/* glibc's calloc takes its arena's lock, and the compiler would turn malloc and memset into it. */
void *weft_os_alloc_zeroed(size_t size)
{
    void *memory = malloc(size);
    if (memory)
        explicit_bzero(memory, size);
    return memory;
}

void weft_os_free(void *memory)
{
    free(memory);
}

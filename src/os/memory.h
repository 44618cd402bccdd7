/* The heap. On firmware that is the program's arena. Allocations return a null pointer when memory
 * is exhausted. */
#ifndef WEFT_OS_MEMORY_H
#define WEFT_OS_MEMORY_H

#include "base/base.h"

[[nodiscard]] void *weft_os_alloc_zeroed(size_t size);

/* Aligned to a cache line on a hosted system, which is slower. The block is not zeroed, so the
 * pages of a large one are not resident until they are used. */
[[nodiscard]] void *weft_os_alloc_aligned(size_t size);

/* `memory` may be a null pointer. */
void weft_os_free(void *memory);

#endif

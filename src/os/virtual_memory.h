/* Mappings of anonymous memory, and of stacks with guards. A call that maps returns a null pointer
 * on failure. */
#ifndef WEFT_OS_VIRTUAL_MEMORY_H
#define WEFT_OS_VIRTUAL_MEMORY_H

#include "base/base.h"

size_t weft_os_get_page_size(void);

/* Stack sizes are rounded up to a multiple of this. */
#define WEFT_STACK_GRANULARITY weft_os_get_page_size()

/* A size for weft_os_map_pages that costs much less per byte than others: one huge page. */
#define WEFT_BULK_MAPPING_SIZE ((size_t)2 << 20)

/* Maps zeroed pages and makes them resident. They may be unmapped in parts. */
[[nodiscard]] void *weft_os_map_pages(size_t size);

/* Maps zeroed pages that are not resident until used, aligned to `size`, a power of two. */
[[nodiscard]] void *weft_os_map_aligned(size_t size);

void weft_os_unmap_pages(void *memory, size_t size);

/* Releases the physical pages. The range stays mapped and reads as zero, and keeps its guards. */
void weft_os_discard_pages(void *memory, size_t size);

/* weft_os_discard_pages for each of `count` ranges, in one system call if possible. */
void weft_os_discard_ranges(const weft_stack *ranges, unsigned count);

#define WEFT_GUARD_SIZE ((size_t)64 << 10)
#define WEFT_STACKS_PER_MAPPING 32

/* Maps `count` slots of `stride` bytes, each beginning with a guard of WEFT_GUARD_SIZE bytes.
 * `count` is at most WEFT_STACKS_PER_MAPPING. */
[[nodiscard]] void *weft_os_map_stacks(size_t stride, unsigned count);

/* Makes the top page of each stack resident, if that is cheaper than a page fault for each. */
void weft_os_prefault_stacks(void *first_top, size_t stride, unsigned count);

/* Names the limit that most likely made weft_os_map_stacks fail. */
const char *weft_os_describe_mapping_limit(void);

#endif

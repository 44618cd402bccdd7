/* Asks the page cache about a file, for calls that have no RWF_NOWAIT. */
#ifndef WEFT_IO_FS_PAGE_CACHE_H
#define WEFT_IO_FS_PAGE_CACHE_H

#include "os/os.h"
#include "os/syscall.h"

/* Indexes into the kernel's struct cachestat. */
typedef enum : unsigned { WEFT_PAGES_CACHED, WEFT_PAGES_DIRTY } weft_page_state;

/* Whether every page of the range, which is not empty, is known to be in `state`. The kernel tells
 * that from Linux 6.5 on, and only to a process that may write the file. */
static inline bool weft_is_range_in_state(int fd, int64_t offset, size_t size,
                                          weft_page_state state)
{
    constexpr long CACHESTAT_SYSCALL_NUMBER = 451; /* the same on every architecture */
    struct {
        uint64_t offset, size;
    } range = {(uint64_t)offset, size};
    uint64_t page_counts[5];
    uint64_t page_size = weft_os_get_page_size();
    uint64_t page_count = (range.offset + size - 1) / page_size - range.offset / page_size + 1;
    return syscall(CACHESTAT_SYSCALL_NUMBER, fd, &range, page_counts, 0) == 0 &&
           page_counts[state] >= page_count;
}

#endif

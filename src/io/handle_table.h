/* The memory of handles, which is reused only for other handles and never unmapped.
 *
 * An epoll event can arrive after its handle has been closed, so it carries a token instead of a
 * pointer: the handle's index and generation. Any thread can lock the handle at that index, and
 * then knows from the generation whether the event is stale. */
#ifndef WEFT_IO_HANDLE_TABLE_H
#define WEFT_IO_HANDLE_TABLE_H

#include "io/handle.h"

/* Slab n has WEFT_FIRST_SLAB_SIZE << n handles. It is stored before any of them is registered. */
constexpr unsigned WEFT_FIRST_SLAB_SIZE = 32;
constexpr unsigned WEFT_HANDLE_SLAB_COUNT = 26;
[[gnu::visibility("hidden")]] extern weft_io *weft_handle_slabs[WEFT_HANDLE_SLAB_COUNT];

static inline unsigned weft_get_slab_number(unsigned index)
{
    return (unsigned)(__builtin_clz(WEFT_FIRST_SLAB_SIZE) -
                      __builtin_clz(index + WEFT_FIRST_SLAB_SIZE));
}

/* Needs the handle's lock. Its index is below 2^31. */
static inline uint64_t weft_io_get_token(const weft_io *io)
{
    return (uint64_t)io->generation << 32 | io->index;
}

static inline weft_io *weft_token_to_handle(uint64_t token)
{
    unsigned index = (uint32_t)token;
    unsigned slab_number = weft_get_slab_number(index);
    return weft_load(&weft_handle_slabs[slab_number], ACQUIRE) +
           (index + WEFT_FIRST_SLAB_SIZE - (WEFT_FIRST_SLAB_SIZE << slab_number));
}

/* The cached handles of unowned_handle.c, indexed by descriptor. The table is null until a hooked
 * call needs it, and only the pages that are used become resident. */
constexpr unsigned WEFT_CACHED_HANDLE_COUNT = 1 << 20;
[[gnu::visibility("hidden")]] extern weft_io **weft_cached_handles; /* atomic, as are its entries */

static inline weft_io *weft_find_cached_handle(int fd)
{
    weft_io **table = weft_load(&weft_cached_handles, ACQUIRE);
    return table && (unsigned)fd < WEFT_CACHED_HANDLE_COUNT ? weft_load(&table[fd], ACQUIRE)
                                                            : nullptr;
}

/* Returns a handle that is zeroed from `terminal_error` on, or null if memory has run out. */
[[nodiscard]] weft_io *weft_alloc_handle(void);
void weft_free_handle(weft_io *io);

#endif

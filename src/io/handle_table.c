#include "io/handle_table.h"

#include <string.h>

weft_io *weft_handle_slabs[WEFT_HANDLE_SLAB_COUNT];
weft_io **weft_cached_handles;

static struct {
    WEFT_CACHE_ALIGNED weft_spinlock lock; /* guards the rest, and stores to the slab pointers */
    unsigned next_index;                   /* of the first handle that has never been used */
    weft_list free_handles;                /* the most recently freed is first */
} table;

static void reset_table(void)
{
    table.lock = (weft_spinlock){};
    table.free_handles.first = nullptr;
}

__attribute__((constructor)) static void register_fork_handler(void)
{
    static weft_fork_handler handler = {.reset_child = reset_table};
    weft_os_register_fork_handler(&handler);
}

/* A slab's pages are not touched until its handles are needed. */
static weft_io *take_unused_handle(void)
{
    weft_assert_locked(&table.lock);
    unsigned slab_number = weft_get_slab_number(table.next_index);
    size_t slab_size;
    if (slab_number == WEFT_HANDLE_SLAB_COUNT ||
        __builtin_mul_overflow(WEFT_FIRST_SLAB_SIZE << slab_number, sizeof(weft_io), &slab_size))
        return nullptr;
    if (!weft_handle_slabs[slab_number])
        weft_store(&weft_handle_slabs[slab_number], weft_os_alloc_aligned(slab_size), RELEASE);
    if (!weft_handle_slabs[slab_number])
        return nullptr;
    weft_io *io = weft_token_to_handle(table.next_index);
    *io = (weft_io){.fork_generation = weft_fork_generation, .index = table.next_index++};
    return io;
}

weft_io *weft_alloc_handle(void)
{
    weft_spin_lock(&table.lock);
    weft_link *link = weft_list_pop(&table.free_handles);
    weft_io *io = link ? WEFT_CONTAINER_OF(link, weft_io, reactor_links) : take_unused_handle();
    weft_spin_unlock(&table.lock);
    constexpr size_t RESET_OFFSET = offsetof(weft_io, terminal_error);
    if (io)
        memset((char *)io + RESET_OFFSET, 0, sizeof *io - RESET_OFFSET);
    return io;
}

void weft_free_handle(weft_io *io)
{
    WEFT_ASSERT(io->terminal_error == -EBADF && !io->source.waiters.first);
    weft_spin_lock(&table.lock);
    weft_list_push_front(&table.free_handles, io->reactor_links);
    weft_spin_unlock(&table.lock);
}

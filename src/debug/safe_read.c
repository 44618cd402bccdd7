#include "debug/safe_read.h"

#include "os/fork.h"

#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* A cache fill stays within one page, because the next may be unmapped. */
constexpr uintptr_t MIN_PAGE_SIZE = 4096;

/* The number of bytes that a cache fill includes below the requested address. */
constexpr uintptr_t READ_BEHIND_SIZE = 128;

static pid_t process_id;

static void update_process_id(void)
{
    process_id = getpid();
}

__attribute__((constructor)) static void init_process_id(void)
{
    static weft_fork_handler handler = {.reset_child = update_process_id};
    update_process_id();
    weft_os_register_fork_handler(&handler);
}

size_t weft_safe_read(void *buffer, uintptr_t address, size_t size)
{
    ssize_t read_size = process_vm_readv(process_id, &(struct iovec){buffer, size}, 1,
                                         &(struct iovec){(void *)address, size}, 1, 0);
    return read_size > 0 ? (size_t)read_size : 0;
}

static bool is_word_cached(const weft_read_cache *cache, uintptr_t address)
{
    return cache->size >= sizeof(uintptr_t) &&
           address - cache->start <= cache->size - sizeof(uintptr_t);
}

bool weft_safe_read_word(weft_read_cache *cache, uintptr_t address, uintptr_t *out)
{
    if (!is_word_cached(cache, address)) {
        cache->start = address - WEFT_MIN(address % MIN_PAGE_SIZE, READ_BEHIND_SIZE);
        size_t size = WEFT_MIN(sizeof cache->bytes, MIN_PAGE_SIZE - cache->start % MIN_PAGE_SIZE);
        cache->size = weft_safe_read(cache->bytes, cache->start, size);
        if (!is_word_cached(cache, address))
            return false;
    }
    memcpy(out, cache->bytes + (address - cache->start), sizeof *out);
    return true;
}

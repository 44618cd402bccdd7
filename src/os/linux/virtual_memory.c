#include "os/virtual_memory.h"

#include "base/assert.h"
#include "base/atomic.h"
#include "os/memory_checkers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* Defined here because the system's headers may be older than its kernel. */
enum : int {
    ADVICE_POPULATE_WRITE = 23,
    ADVICE_GUARD_INSTALL = 102, /* Linux 6.13 */
    ADVICE_INVALID = 0x7fff,
    PIDFD_CURRENT_THREAD = -10000, /* Linux 6.15 */
};

/* Set once any guard has been made with mprotect, which costs two mappings per stack. It is a
 * relaxed atomic, and orders nothing. */
static bool has_mprotect_guards;

size_t weft_os_get_page_size(void)
{
    return (size_t)getpagesize();
}

/* Every mapping has the same flags, so that the kernel merges adjacent ones. MAP_STACK disables
 * huge pages on the kernels that have guard regions; on older ones the guards split the mapping
 * anyway. */
static void *map_anonymous(size_t size, int extra_flags)
{
    void *memory =
        mmap(nullptr, size, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK | extra_flags, -1, 0);
    return memory == MAP_FAILED ? nullptr : memory;
}

void *weft_os_map_aligned(size_t size)
{
    char *memory = map_anonymous(2 * size, 0);
    if (!memory)
        return nullptr;
    char *aligned = (char *)weft_round_up((uintptr_t)memory + 1, size);
    weft_os_unmap_pages(memory, (size_t)(aligned - memory));
    weft_os_unmap_pages(aligned + size, (size_t)(memory + size - aligned));
    return aligned;
}

/* MADV_HUGEPAGE applies only while the range is populated. Otherwise the kernel would later
 * repopulate the pages that weft_os_discard_pages releases. */
void *weft_os_map_pages(size_t size)
{
    if (size != WEFT_BULK_MAPPING_SIZE)
        return map_anonymous(size, MAP_POPULATE);
    char *aligned = weft_os_map_aligned(size);
    if (!aligned)
        return nullptr;
    madvise(aligned, size, MADV_HUGEPAGE);
    madvise(aligned, size, ADVICE_POPULATE_WRITE);
    madvise(aligned, size, MADV_NOHUGEPAGE);
    return aligned;
}

void weft_os_unmap_pages(void *memory, size_t size)
{
    /* Splitting a merged mapping fails at vm.max_map_count, but its pages can be released. */
    if (munmap(memory, size) != 0)
        weft_os_discard_pages(memory, size);
}

void weft_os_discard_pages(void *memory, size_t size)
{
    madvise(memory, size, MADV_DONTNEED);
}

static bool can_use_guard_regions(void *memory)
{
    const char *guard_setting = getenv("WEFT_GUARD");
    if ((guard_setting && strcmp(guard_setting, "mprotect") == 0) ||
        weft_checker_is_valgrind_active())
        return false;
    /* qemu-user accepts any advice and acts on none. */
    return madvise(memory, WEFT_GUARD_SIZE, ADVICE_INVALID) != 0;
}

/* `ranges` has the layout of an array of iovec. Returns the number of bytes that succeeded. */
static size_t advise_vector(const void *ranges, unsigned count, int advice)
{
    long advised_size =
        syscall(SYS_process_madvise, PIDFD_CURRENT_THREAD, ranges, count, advice, 0);
    return advised_size > 0 ? (size_t)advised_size : 0;
}

static_assert(sizeof(weft_stack) == sizeof(struct iovec) &&
                  offsetof(weft_stack, size) == offsetof(struct iovec, iov_len),
              "weft_os_discard_ranges passes weft_stack as iovec");

/* A system without guard regions cannot batch this advice either. */
void weft_os_discard_ranges(const weft_stack *ranges, unsigned count)
{
    int saved_errno = errno;
    size_t advised_size = count > 1 && !weft_load(&has_mprotect_guards, RELAXED)
                              ? advise_vector(ranges, count, MADV_DONTNEED)
                              : 0;
    for (unsigned i = 0; i < count; i++) {
        if (advised_size < ranges[i].size)
            weft_os_discard_pages(ranges[i].base, ranges[i].size);
        advised_size -= WEFT_MIN(advised_size, ranges[i].size);
    }
    errno = saved_errno;
}

/* Applies `advice` to `count` ranges of `size` bytes, `stride` bytes apart, in one system call.
 * Returns the number of ranges that succeeded. */
static size_t advise_ranges(char *first, size_t size, size_t stride, unsigned count, int advice)
{
    WEFT_ASSERT(count <= WEFT_STACKS_PER_MAPPING);
    struct iovec ranges[WEFT_STACKS_PER_MAPPING];
    for (unsigned i = 0; i < count; i++)
        ranges[i] = (struct iovec){first + i * stride, size};
    return advise_vector(ranges, count, advice) / size;
}

void weft_os_prefault_stacks(void *first_top, size_t stride, unsigned count)
{
    size_t page_size = weft_os_get_page_size();
    if (!weft_load(&has_mprotect_guards, RELAXED))
        advise_ranges((char *)first_top - page_size, page_size, stride, count,
                      ADVICE_POPULATE_WRITE);
}

static bool install_guard_regions(char *memory, size_t stride, unsigned count)
{
    for (size_t i = advise_ranges(memory, WEFT_GUARD_SIZE, stride, count, ADVICE_GUARD_INSTALL);
         i < count; i++) {
        if (madvise(memory + i * stride, WEFT_GUARD_SIZE, ADVICE_GUARD_INSTALL) != 0)
            return false;
    }
    return true;
}

static bool install_mprotect_guards(char *memory, size_t stride, unsigned count)
{
    weft_store(&has_mprotect_guards, true, RELAXED);
    for (unsigned i = 0; i < count; i++) {
        if (mprotect(memory + i * stride, WEFT_GUARD_SIZE, PROT_NONE) != 0)
            return false;
    }
    return true;
}

void *weft_os_map_stacks(size_t stride, unsigned count)
{
    char *memory = map_anonymous(stride * count, 0);
    if (!memory)
        return nullptr;
    if ((can_use_guard_regions(memory) && install_guard_regions(memory, stride, count)) ||
        install_mprotect_guards(memory, stride, count))
        return memory;
    weft_os_unmap_pages(memory, stride * count);
    return nullptr;
}

static bool has_resource_limit(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

const char *weft_os_describe_mapping_limit(void)
{
    bool has_address_limit = has_resource_limit(RLIMIT_AS) || has_resource_limit(RLIMIT_DATA);
    if (!weft_load(&has_mprotect_guards, RELAXED))
        return has_address_limit ? "the address space limit (ulimit -v or -d)"
                                 : "memory or vm.max_map_count";
    return has_address_limit
               ? "the address space limit (ulimit -v or -d) or vm.max_map_count"
               : "vm.max_map_count (without kernel guard regions a stack takes two mappings)";
}

/* Finds the calling thread's descriptor and the thread-local storage of each loaded module. */
#include "os/thread.h"

#include <link.h>
#include <pthread.h>
#include <string.h>

/* Ranges this close are merged, because aarch64 code forms an address in steps of 4 KiB. */
static constexpr uintptr_t MERGE_DISTANCE = 4096;

static constexpr uintptr_t THREAD_DESCRIPTOR_SIZE = 2304; /* glibc's; musl's is smaller */

__attribute__((weak, visibility("default"))) void *__tsan_get_current_fiber(void);

/* When `map` is full its last range is extended, which can only prevent more migrations. */
static void add_range(weft_thread_local_map *map, uintptr_t first, uintptr_t last)
{
    unsigned i = 0;
    while (i < map->count && (first > map->ranges[i].last + MERGE_DISTANCE ||
                              last + MERGE_DISTANCE < map->ranges[i].first))
        i++;
    if (i == WEFT_ARRAY_LENGTH(map->ranges))
        i--;
    if (i == map->count) {
        map->count++;
    } else {
        first = WEFT_MIN(first, map->ranges[i].first);
        last = WEFT_MAX(last, map->ranges[i].last);
    }
    map->ranges[i].first = first;
    map->ranges[i].last = last;
}

static int add_module_range(struct dl_phdr_info *module, [[maybe_unused]] size_t info_size,
                            void *map)
{
    uintptr_t block = (uintptr_t)module->dlpi_tls_data;
    /* The shared ASan runtime leaves this address in the unused slots of instrumented frames. */
    if (strstr(module->dlpi_name, "/libasan.so"))
        ((weft_thread_local_map *)map)->sanitizer_address = block;
    for (unsigned i = 0; block && i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type == PT_TLS)
            add_range(map, block, block + module->dlpi_phdr[i].p_memsz);
    }
    return 0;
}

void weft_os_get_thread_local_map(weft_thread_local_map *map)
{
    uintptr_t descriptor = (uintptr_t)pthread_self();
    uintptr_t thread_pointer = (uintptr_t)__builtin_thread_pointer();
    map->count = 0;
    /* TSan leaves the address of its own state in the unused slots of almost every frame. */
    map->sanitizer_address = __tsan_get_current_fiber ? (uintptr_t)__tsan_get_current_fiber() : 0;
    add_range(map, descriptor, descriptor + THREAD_DESCRIPTOR_SIZE);
    add_range(map, thread_pointer, thread_pointer);
    dl_iterate_phdr(add_module_range, map);
}

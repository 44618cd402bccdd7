/* The part of the contract in os.h that only firmware has: bare metal, or one task of an RTOS. */
#ifndef WEFT_OS_BAREMETAL_BAREMETAL_H
#define WEFT_OS_BAREMETAL_BAREMETAL_H

#include <weft/firmware.h>

/* Stack sizes are rounded up to a multiple of this. */
#define WEFT_STACK_GRANULARITY 8

#define weft_os_yield_thread() ((void)0)

/* An RTOS integration, such as the ESP-IDF component, defines WEFT_RTOS and these two functions. */

/* Whether the RTOS lets the calling task run on `stack`, which the program allocated. */
bool weft_rtos_is_valid_stack(weft_stack stack);

/* Called periodically while fibers run, with interrupts unmasked. It may block. */
void weft_rtos_on_tick(void);

#ifdef WEFT_RTOS
#define weft_os_is_valid_stack weft_rtos_is_valid_stack
#define weft_os_run_periodic_hook weft_rtos_on_tick
#else
#define weft_os_run_periodic_hook() ((void)0)
#endif

/* Heap blocks occupy [start, blocks_end), and permanent allocations occupy [permanent_start, end).
 */
typedef struct {
    char *start, *blocks_end, *permanent_start, *end;
} weft_arena;

extern weft_arena weft_global_arena;

/* Lowers `permanent_start` by `size`, and returns it. The memory is zeroed. Returns a null pointer
 * if fewer than `size` bytes are free. */
[[nodiscard]] void *weft_arena_alloc_permanent(size_t size);

#endif

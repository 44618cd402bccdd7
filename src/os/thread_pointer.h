/* Running one system thread under several thread descriptors, each of which has its own
 * thread-locals. That system thread is their carrier. */
#ifndef WEFT_OS_THREAD_POINTER_H
#define WEFT_OS_THREAD_POINTER_H

#include "base/base.h"

/* From the current thread pointer to the carrier's own, so 0 except on a virtual thread. */
WEFT_API extern WEFT_THREAD_LOCAL ptrdiff_t weft_detail_carrier_offset;

/* The assembly hides from the compiler which object the result was derived from. */
static inline void *weft_offset_address(const void *address, ptrdiff_t offset)
{
    __asm__("" : "+r"(address));
    return (char *)address + offset;
}

/* The instance of a WEFT_THREAD_LOCAL whose thread pointer is `offset` from the current one. */
#define WEFT_OTHER_LOCAL(variable, offset) \
    (*(typeof(&(variable)))weft_offset_address(&(variable), offset))

/* For a WEFT_THREAD_LOCAL that describes the system thread. */
#define WEFT_CARRIER_LOCAL(variable) WEFT_OTHER_LOCAL(variable, weft_detail_carrier_offset)

uintptr_t weft_os_get_thread_pointer(void);

/* No other thread may be using `thread_pointer`. A compiler reuses the address of a thread-local
 * within a function, so the caller must access none after this call. */
void weft_os_set_thread_pointer(uintptr_t thread_pointer);

/* Runs `fn(arg)`, which must not switch fibers, under the carrier's own descriptor. It is
 * async-signal-safe. */
WEFT_API void *weft_detail_call_on_carrier(weft_fn fn, void *arg);

#endif

/* A memory barrier on another thread, for a hosted system. */
#ifndef WEFT_OS_BARRIER_H
#define WEFT_OS_BARRIER_H

#include "base/base.h"

/* Whether weft_os_force_barrier is cheap. It turns false once the system has refused the call. */
bool weft_os_has_fast_barrier(void);

/* Makes the thread whose weft_os_get_thread_id is `thread_id` execute a full fence, between two of
 * the caller's. False if the system allows no way to do so while that thread is on a CPU. */
[[nodiscard]] bool weft_os_force_barrier(unsigned thread_id);

#endif

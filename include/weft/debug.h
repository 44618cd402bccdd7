/* Fiber dumps and statistics. The manual's debugging page describes the related environment
 * variables. This header declares nothing on firmware. */
#ifndef WEFT_DEBUG_H
#define WEFT_DEBUG_H

#include <weft/fiber.h>

#if !WEFT_FIRMWARE

WEFT_BEGIN_DECLS

/* Writes the fibers of every scheduler to `fd`, grouped by backtrace. Backtraces require libdw at
 * run time. Any fiber or thread may call it, but a signal handler may not. It blocks the calling
 * thread. Returns -ENOMEM, -EAGAIN if a thread cannot be created, or the error from the write. */
WEFT_API int weft_dump(int fd);

/* Installs a SIGQUIT handler that dumps to stderr without terminating the program. Returns -EAGAIN
 * if a thread cannot be created. */
WEFT_API int weft_dump_on_sigquit(void);

typedef struct {
    uint64_t spawns, steals, parks; /* totals since the scheduler was created */
    size_t live_fibers;
    size_t stack_bytes; /* address space: live fibers' fixed stacks, and all growable segments */
} weft_counters;

/* Stores the scheduler's counters in `*out`. Any thread may call it. Its cost is linear in the
 * number of fibers. */
WEFT_API void weft_stats(weft_sched *sched, weft_counters *out);

/* Returns the high-water mark of the fiber's stack in bytes, or 0 if the fiber has not started or
 * has exited. Stacks are reused, so unless `weft_config.measure_stacks` is set, the mark may be
 * that of an earlier fiber. For a growable stack, it returns the total size of the current
 * segments. `fiber` must be the caller, or must not run during the call. */
WEFT_API size_t weft_fiber_stack_used(const weft_fiber *fiber);

WEFT_END_DECLS

#endif

#endif

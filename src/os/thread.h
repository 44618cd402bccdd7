/* Threads, their thread-local storage, and the CPUs that can run them. */
#ifndef WEFT_OS_THREAD_H
#define WEFT_OS_THREAD_H

#include "base/base.h"

typedef uintptr_t weft_os_thread;

/* The new thread's affinity is the caller's weft_os_get_allowed_cpus. */
int weft_os_start_thread(weft_os_thread *out, weft_fn fn, void *arg);
void weft_os_join_thread(weft_os_thread thread);
bool weft_os_try_join_thread(weft_os_thread thread); /* false if it has yet to exit */
weft_os_thread weft_os_get_current_thread(void);

/* The calling thread's id, as a debugger shows it. */
unsigned weft_os_get_thread_id(void);

/* These bracket the scheduler's system calls on a fiber's stack, where errno may be the fiber's. */
int weft_os_save_errno(void);
void weft_os_restore_errno(int saved_errno);

/* Names the calling thread for debuggers and profilers. `name` has at most 15 bytes. */
void weft_os_name_thread(const char *name);

/* Whether a thread of this process is known to be waiting in the system, and not for a CPU. */
bool weft_os_is_thread_blocked(unsigned id);

enum { WEFT_SHARD_COUNT = 127 };

/* The calling thread's shard of a table, so that threads rarely write to the same cache line. */
static inline unsigned weft_os_get_shard_index(void)
{
    return weft_os_get_thread_id() % WEFT_SHARD_COUNT;
}

/* The size of weft_os_get_allowed_cpus, or 0 if that is unknown. */
unsigned weft_os_get_cpu_count(void);

/* The worker count for a program that specifies none. -EINVAL if WEFT_WORKERS is invalid. */
int weft_os_get_default_worker_count(void);

/* A service thread of weft's adds 1 while it runs no user code, and subtracts it again, so that it
 * does not prevent deadlock detection. The count is 0 in the child of a fork. */
void weft_os_add_idle_thread_count(int delta);

/* Says that the system may add threads of its own to the process, which run no user code. */
void weft_os_expect_kernel_threads(void);

/* Whether the process is known to have exactly `count` threads, besides idle and kernel ones. */
bool weft_os_has_active_thread_count(unsigned count);

/* The address ranges of one thread's thread-local data. Both bounds are inclusive. */
typedef struct {
    unsigned count;
    struct {
        uintptr_t first, last;
    } ranges[8];
    uintptr_t sanitizer_address; /* an address in `ranges` that only a sanitizer uses, or 0 */
} weft_thread_local_map;

/* Fills `map` for the calling thread. */
void weft_os_get_thread_local_map(weft_thread_local_map *map);

#endif

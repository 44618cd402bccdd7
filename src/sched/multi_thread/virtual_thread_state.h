/* The data of virtual_thread.h. libweft-hooks creates and destroys the descriptors. */
#ifndef WEFT_SCHED_MULTI_THREAD_VIRTUAL_THREAD_STATE_H
#define WEFT_SCHED_MULTI_THREAD_VIRTUAL_THREAD_STATE_H

#include "base/spinlock.h"
#include "context/thread_state.h"

/* A thread descriptor of the C library, with its thread-locals, that has no system thread. */
typedef struct weft_virtual_thread {
    uintptr_t thread_pointer;
    weft_exceptions *exceptions; /* null until it first runs */
    struct weft_virtual_thread *next;
    void *initial_segment_cache; /* for growable stacks */
    unsigned char changed_state; /* the hooks' flags, which make a switch call them */
} weft_virtual_thread;

/* The limit on `max_count`. Each call waits for other threads to get a CPU, and a batch shares that
 * delay. */
constexpr unsigned WEFT_VIRTUAL_THREAD_BATCH_SIZE = 16;

typedef struct {
    /* Logs the reason and returns -ENOTSUP if the C library's descriptors cannot be used. */
    int (*check_support)(void);

    /* Returns how many it stored in `threads`, which is less than `max_count` if the system has no
     * resources. Each has its `thread_pointer` set, and the rest zeroed. */
    unsigned (*create)(weft_virtual_thread **threads, unsigned max_count);

    /* Runs the thread-local destructors of each on a new system thread, waits for them, and frees
     * them. Returns their number. If no thread can be started, the remaining ones stay intact. */
    unsigned (*destroy)(weft_virtual_thread *const *threads, unsigned max_count);

    /* For a `thread` with a `changed_state`, under its own descriptor. An exit clears that. */
    void (*leave)(weft_virtual_thread *thread, bool is_exit);
    void (*enter)(const weft_virtual_thread *thread);
} weft_virtual_thread_ops;

/* libweft-hooks calls this from a constructor. It affects the schedulers that are created later. */
WEFT_API void weft_detail_register_hooks(const weft_virtual_thread_ops *ops);

/* A worker's own, except that the monitor reads `is_creating`. */
typedef struct {
    weft_virtual_thread *current;
    weft_virtual_thread base; /* of the scheduler context and the pinned fibers */
    weft_virtual_thread *cache;
    unsigned cache_count;
    unsigned creation_count; /* since the last scavenging */
    bool is_creating;        /* atomic; it waits only for another thread to get a CPU */
} weft_virtual_thread_state;

/* A scheduler's idle virtual threads, behind the workers' caches. */
typedef struct {
    weft_spinlock lock; /* guards the changes to `lists`, whose heads are also read atomically */
    weft_virtual_thread *lists[2]; /* released in this period, and in the previous one */

    weft_spinlock reaper_lock; /* guards the rest */
    bool has_reaper;
    weft_os_thread reaper;
    weft_virtual_thread *expired; /* the reaper's, until it is joined */
    int64_t period_end;
} weft_virtual_thread_pool;

#endif

/* The CPUs that can run a thread, and what they share. */
#ifndef WEFT_OS_AFFINITY_H
#define WEFT_OS_AFFINITY_H

#include "base/base.h"

enum { WEFT_MAX_CPU_COUNT = 8192 }; /* as in Linux's largest configuration */

/* A bitmap, which only the implementation interprets. */
typedef struct {
    unsigned long words[WEFT_MAX_CPU_COUNT / 8 / sizeof(long)];
} weft_os_cpu_set;

constexpr unsigned WEFT_NO_CPU = ~0U;

/* The CPU that the caller is running on, or WEFT_NO_CPU. Safe in a signal handler. */
unsigned weft_os_get_current_cpu(void);

unsigned weft_os_count_cpus(const weft_os_cpu_set *cpus);

/* The calling thread's affinity or, while it is bound, the `allowed_cpus` of its binding. On
 * failure `out` is empty. */
int weft_os_get_allowed_cpus(weft_os_cpu_set *out);

/* Sets the calling thread's affinity. */
int weft_os_set_affinity(const weft_os_cpu_set *cpus);

/* Returns the error with which the system refuses to change the calling thread's affinity, or 0. */
int weft_os_check_affinity_permission(void);

typedef struct weft_os_cpu_binding {
    unsigned cpu;
    const weft_os_cpu_set *allowed_cpus; /* for the threads and processes that the thread creates */

    /* Private to the implementation. */
    const struct weft_os_cpu_binding *outer;
    weft_os_cpu_set previous_cpus;
} weft_os_cpu_binding;

/* Confines the calling thread to `binding->cpu`. Bindings nest. On failure nothing changes. */
int weft_os_bind_thread(weft_os_cpu_binding *binding);

/* Restores the affinity that the calling thread had before `binding`, unless that failed. */
void weft_os_unbind_thread(const weft_os_cpu_binding *binding);

typedef enum : unsigned {
    WEFT_DOMAIN_NODE, /* NUMA */
    WEFT_DOMAIN_LAST_LEVEL_CACHE,
    WEFT_DOMAIN_L2_CACHE,
    WEFT_DOMAIN_CORE,
    WEFT_DOMAIN_COUNT,
} weft_cpu_domain;

/* Two CPUs share a domain if their ids for it are equal. Where the system does not say, each CPU is
 * a core, and all share the other domains. */
typedef struct {
    unsigned cpu;
    unsigned domain_ids[WEFT_DOMAIN_COUNT];
} weft_os_cpu_topology;

/* Fills one element of `out` for each member of `cpus`, in ascending order. */
void weft_os_read_cpu_topology(const weft_os_cpu_set *cpus, weft_os_cpu_topology *out);

#endif

/* weft's benchmarks. Every workload checks its result and returns one measurement. */
#ifndef BENCH_H
#define BENCH_H

#include "require.h"

#include <weft/weft.h>

typedef struct {
    const char *name;
    double (*run)(long size); /* called in the main fiber */
} workload;

/* Each table ends with a null name. */
extern const workload core_workloads[], balance_workloads[], sync_workloads[], io_workloads[],
    file_workloads[], growable_workloads[], program_workloads[], scaling_workloads[],
    latency_workloads[], crawler_workloads[], graph_search_workloads[], log_aggregator_workloads[],
    fork_join_workloads[];

static inline void *to_pointer(long number)
{
    return (void *)number;
}

static inline double get_ns_per_op(int64_t start, long count)
{
    return (double)(weft_now() - start) / (double)count;
}

static inline double get_elapsed_ms(int64_t start)
{
    return get_ns_per_op(start, WEFT_MS);
}

/* Spawns `count` fibers, giving each its index, and returns their handles. */
weft_fiber **spawn_many(long count, weft_fn fn);

/* Joins `fibers`, frees the array, and returns the sum of their results. */
long join_many(weft_fiber **fibers, long count);

long *new_random_items(long count);
void check_sorted_and_free(long *items, long count);

/* A channel of longs. */
weft_chan *new_chan(size_t capacity);

/* Listens on a free TCP port, and stores the address to dial in `address_text`. */
weft_io *listen_on_loopback(char address_text[static WEFT_ADDRESS_MAX]);

/* Runs `fn` on a non-worker thread, while the calling fiber is suspended. */
void run_on_thread(weft_fn fn, void *arg);

/* Returns a field of /proc/self/status, in bytes. */
double read_memory_field(const char *label);

/* Returns the size of resident memory and page tables, in bytes. */
static inline double get_memory_footprint(void)
{
    return read_memory_field("VmRSS:") + read_memory_field("VmPTE:");
}

#endif

/* A probe is a microbenchmark of a few public calls. Together, the probes cover every one. */
#ifndef CALLS_H
#define CALLS_H

#include "../weft/require.h"

#include <weft/weft.h>

enum {
    ANY_CALLER,
    FIBER_CALLER_ONLY = 1,
    PER_FIBER = 2,          /* it visits every fiber, so its time is divided by their number */
    SINGLE_CALLER_ONLY = 4, /* two callers would not be independent */
    RUNS_LAST = 8, /* it enables a feature of the scheduler that would affect other probes */
};

typedef struct probe {
    const char *name;
    const char *calls; /* the measured functions, without "weft_" */
    unsigned flags;
    void (*run)(long round_count);
    struct probe *next;
} probe;

void add_probe(probe *new_probe);

/* A probe keeps its state in its frame, so that several can run at once. */
#define PROBE(name, calls, flags)                                        \
    static void probe_##name(long round_count);                          \
    __attribute__((constructor)) static void add_##name(void)            \
    {                                                                    \
        static probe new_probe = {#name, calls, flags, probe_##name, 0}; \
        add_probe(&new_probe);                                           \
    }                                                                    \
    static void probe_##name(long round_count)

#define EACH_ROUND for (long round = 0; round < round_count; round++)

/* The scheduler that holds the background fibers, and a directory with cert.pem and key.pem. */
extern weft_sched *scheduler;
extern const char *data_directory;

/* Spawns on the caller's own worker, or from a non-worker thread on worker 0. */
weft_fiber *spawn_partner(weft_fn fn, void *arg);

void join_partner(weft_fiber *partner);

void *return_argument(void *value);

/* Two ends of a TCP connection on loopback. */
void connect_pair(weft_io *ends[2]);

void close_pair(weft_io *ends[2]);

#endif

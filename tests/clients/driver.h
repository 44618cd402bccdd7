/* Runs the clients of one workload as threads or as fibers, and checks their results. */
#ifndef DRIVER_H
#define DRIVER_H

#include "harness.h"

constexpr int CLIENT_COUNT = 1000;

typedef struct {
    int index;
    char result[512]; /* must not depend on scheduling */
} client;

typedef struct {
    int client_count;
    void (*run_client)(client *);
    const char *expected_result; /* a pattern for fnmatch */
} scenario;

typedef struct {
    scenario scenarios[8]; /* their client_count values must add up to CLIENT_COUNT */
    /* The functions are optional. These two run on the main thread, outside any fiber. */
    void (*set_up)(void), (*tear_down)(void);
    /* Checks that need weft. They run after the clients, in a pinned and in an unpinned fiber. */
    void (*run_fiber_checks)(void);
} workload;

/* Each program defines this once. */
extern const workload client_workload;

[[gnu::format(printf, 2, 3)]] void append_result(client *self, const char *format, ...);

/* A barrier for all CLIENT_COUNT clients. The driver calls it before each `run_client`. */
void wait_for_all_clients(void);

/* Returns the port number in the environment variable `name`. */
int get_port(const char *name);

#endif

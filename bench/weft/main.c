#include "bench.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

weft_fiber **spawn_many(long count, weft_fn fn)
{
    weft_fiber **fibers = calloc((size_t)count, sizeof(weft_fiber *));
    REQUIRE(fibers || !count);
    for (long i = 0; i < count; i++)
        REQUIRE(weft_spawn(&fibers[i], fn, to_pointer(i)) == 0);
    return fibers;
}

long join_many(weft_fiber **fibers, long count)
{
    long sum = 0;
    for (long i = 0; i < count; i++) {
        void *result;
        REQUIRE(weft_join(fibers[i], &result) == 0);
        sum += (long)result;
    }
    free(fibers);
    return sum;
}

long *new_random_items(long count)
{
    long *items = malloc((size_t)count * sizeof *items);
    REQUIRE(items);
    uint64_t state = 1;
    for (long i = 0; i < count; i++)
        items[i] = (long)((state = state * 6364136223846793005U + 1442695040888963407U) >> 1);
    return items;
}

void check_sorted_and_free(long *items, long count)
{
    for (long i = 1; i < count; i++)
        REQUIRE(items[i - 1] <= items[i]);
    free(items);
}

weft_chan *new_chan(size_t capacity)
{
    weft_chan *chan;
    REQUIRE(weft_chan_new(&chan, sizeof(long), capacity) == 0);
    return chan;
}

static struct {
    weft_fn fn;
    void *arg;
    pthread_t thread;
    weft_waker waker;
} thread_job;

static void *run_and_wake(void *unused)
{
    thread_job.fn(thread_job.arg);
    weft_wake(thread_job.waker);
    return unused;
}

static bool start_thread(weft_waker waker, void *unused)
{
    thread_job.waker = waker;
    REQUIRE(pthread_create(&thread_job.thread, nullptr, run_and_wake, unused) == 0);
    return true;
}

void run_on_thread(weft_fn fn, void *arg)
{
    thread_job.fn = fn;
    thread_job.arg = arg;
    REQUIRE(weft_suspend(start_thread, nullptr) == 0);
    pthread_join(thread_job.thread, nullptr);
}

double read_memory_field(const char *label)
{
    char text[4096] = {0};
    FILE *status = fopen("/proc/self/status", "r");
    REQUIRE(status && fread(text, 1, sizeof text - 1, status) > 0);
    fclose(status);
    const char *field = strstr(text, label);
    REQUIRE(field);
    return 1024 * strtod(field + strlen(label), nullptr);
}

static const workload *selected_workload;

static void *run_selected_workload(void *size)
{
    printf("%f\n", selected_workload->run((long)size));
    return nullptr;
}

static const workload *find_workload(const char *name)
{
    const workload *const tables[] = {core_workloads,         balance_workloads,
                                      sync_workloads,         io_workloads,
                                      file_workloads,         growable_workloads,
                                      program_workloads,      scaling_workloads,
                                      latency_workloads,      crawler_workloads,
                                      graph_search_workloads, log_aggregator_workloads,
                                      fork_join_workloads,    nullptr};
    for (size_t i = 0; tables[i]; i++) {
        for (const workload *candidate = tables[i]; candidate->name; candidate++) {
            if (strcmp(candidate->name, name) == 0)
                return candidate;
        }
    }
    return nullptr;
}

int main(int argc, char **argv)
{
    if (argc < 4 || !(selected_workload = find_workload(argv[1]))) {
        fprintf(stderr, "usage: %s WORKLOAD SIZE WORKERS [migrate|shared_fp_modes]\n", argv[0]);
        return 2;
    }
    const char *mode = argc > 4 ? argv[4] : "";
    weft_config config = {
        .workers = (unsigned)strtoul(argv[3], nullptr, 10),
        .migrate = strcmp(mode, "migrate") == 0,
        .shared_fp_modes = strcmp(mode, "shared_fp_modes") == 0,
    };
    REQUIRE(weft_run(&config, run_selected_workload, to_pointer(strtol(argv[2], nullptr, 10)),
                     nullptr) == 0);
    return 0;
}

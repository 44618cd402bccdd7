/* Thread operations on system threads, or with the hooks on virtual threads.
 *
 *   bench-NAME WORKLOAD COUNT [WORKERS]
 *
 * It prints nanoseconds for each operation, or for `park` the bytes of each parked thread. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

static void require(bool condition, const char *operation)
{
    if (!condition) {
        fprintf(stderr, "%s failed\n", operation);
        exit(1);
    }
}

#ifdef ON_FIBERS
typedef weft_fiber *task;
#define start_task(out, fn, arg) require(weft_spawn(out, fn, arg) == 0, "weft_spawn")
#define join_task(target) require(weft_join(target, nullptr) == 0, "weft_join")
#else
typedef pthread_t task;
#define start_task(out, fn, arg) \
    require(pthread_create(out, nullptr, fn, arg) == 0, "pthread_create")
#define join_task(target) require(pthread_join(target, nullptr) == 0, "pthread_join")
#endif

static long operation_count;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t conditions[2] = {PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER};
static long turn, arrival_count;

static double get_time_per_operation(int64_t start)
{
    return (double)(weft_now() - start) / (double)operation_count;
}

static void *return_argument(void *arg)
{
    return arg;
}

static void spawn_and_join(void)
{
    task child;
    start_task(&child, return_argument, nullptr);
    join_task(child);
}

static double time_spawn(void)
{
    spawn_and_join(); /* fills the pool of descriptors, or the cache of stacks */
    int64_t start = weft_now();
    for (long i = 0; i < operation_count; i++)
        spawn_and_join();
    return get_time_per_operation(start);
}

static void *take_turns(void *arg)
{
    long own_turn = (long)arg;
    for (long i = 0; i < operation_count; i++) {
        pthread_mutex_lock(&mutex);
        while (turn != own_turn)
            pthread_cond_wait(&conditions[own_turn], &mutex);
        turn = !own_turn;
        pthread_mutex_unlock(&mutex);
        pthread_cond_signal(&conditions[!own_turn]);
    }
    return nullptr;
}

static double time_round_trip(void)
{
    task partner;
    int64_t start = weft_now();
    start_task(&partner, take_turns, (void *)1);
    take_turns(nullptr);
    join_task(partner);
    return get_time_per_operation(start);
}

static double time_mutex(void)
{
    spawn_and_join(); /* glibc omits the atomic operations until a process has had two threads */
    int64_t start = weft_now();
    for (long i = 0; i < operation_count; i++) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
    }
    return get_time_per_operation(start);
}

/* Resident memory and page tables. It leaves out the kernel's memory for each thread. */
static long read_memory_size(void)
{
    long size = 0;
    FILE *status = fopen("/proc/self/status", "re");
    require(status, "opening /proc/self/status");
    for (char line[256]; fgets(line, sizeof line, status);) {
        if (strncmp(line, "VmRSS:", 6) == 0 || strncmp(line, "VmPTE:", 6) == 0)
            size += strtol(line + 6, nullptr, 10) * 1024;
    }
    fclose(status);
    return size;
}

static void *park_until_released(void *unused)
{
    char *allocation = malloc(32); /* a library's thread has a cache in malloc */
    pthread_mutex_lock(&mutex);
    if (++arrival_count == operation_count)
        pthread_cond_signal(&conditions[0]);
    while (!turn)
        pthread_cond_wait(&conditions[1], &mutex);
    pthread_mutex_unlock(&mutex);
    __asm__ volatile("" : : "r"(allocation) : "memory");
    free(allocation);
    return unused;
}

static double measure_parked_size(void)
{
    long count = operation_count;
    task *tasks = calloc((size_t)count, sizeof(task));
    require(tasks, "calloc");
    long initial_size = read_memory_size();
    for (long i = 0; i < count; i++)
        start_task(&tasks[i], park_until_released, nullptr);
    pthread_mutex_lock(&mutex);
    while (arrival_count < operation_count)
        pthread_cond_wait(&conditions[0], &mutex);
    pthread_mutex_unlock(&mutex);
    long size = read_memory_size() - initial_size;
    pthread_mutex_lock(&mutex);
    turn = 1;
    pthread_mutex_unlock(&mutex);
    pthread_cond_broadcast(&conditions[1]);
    for (long i = 0; i < count; i++)
        join_task(tasks[i]);
    free((void *)tasks);
    return (double)size / (double)operation_count;
}

static void *run_workload(void *name)
{
    static const struct {
        const char *name;
        double (*measure)(void);
    } workloads[] = {{"spawn", time_spawn},
                     {"round_trip", time_round_trip},
                     {"mutex", time_mutex},
                     {"park", measure_parked_size}};
    size_t index = 0;
    while (strcmp(workloads[index].name, name) != 0)
        require(++index < sizeof workloads / sizeof *workloads, "finding the workload");
    printf("%f\n", workloads[index].measure());
    return nullptr;
}

/* weft_run's own fiber is pinned, and so is not a virtual thread. */
static void *run_in_task(void *name)
{
    task root;
    start_task(&root, run_workload, name);
    join_task(root);
    return nullptr;
}

int main(int argc, char **argv)
{
    require(argc > 2, "parsing the arguments");
    operation_count = strtol(argv[2], nullptr, 10);
#ifdef ON_FIBERS
    weft_config config = {.workers = argc > 3 ? (unsigned)strtol(argv[3], nullptr, 10) : 0};
    return weft_run(&config, run_in_task, argv[1], nullptr) != 0;
#else
    return run_in_task(argv[1]) != nullptr;
#endif
}

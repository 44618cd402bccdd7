/* Blocking hiredis clients as threads, or with the hooks as fibers; and the overhead of a hook.
 *
 *   bench-threads|bench-hooks redis CLIENTS PORT   microseconds of CPU for each request
 *   bench-threads|bench-hooks calls COUNT          nanoseconds for a call outside any fiber */
#include <hiredis/hiredis.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <weft/weft.h>

enum { REQUESTS_PER_CLIENT = 200, MAX_CLIENTS = 10000 };

static redisContext *connections[MAX_CLIENTS];
static long client_count;

static void require(bool condition, const char *operation)
{
    if (!condition) {
        fprintf(stderr, "%s failed\n", operation);
        exit(1);
    }
}

static void *increment_key(void *index)
{
    long long previous = 0;
    for (int i = 0; i < REQUESTS_PER_CLIENT; i++) {
        redisReply *reply = redisCommand(connections[(long)index], "INCR key%ld", (long)index);
        require(reply && reply->type == REDIS_REPLY_INTEGER &&
                    (!i || reply->integer == previous + 1),
                "checking an INCR reply");
        previous = reply->integer;
        freeReplyObject(reply);
    }
    return nullptr;
}

static void *run_clients(void *unused)
{
#ifdef ON_FIBERS
    for (long i = 0; i < client_count; i++)
        require(weft_spawn(nullptr, increment_key, (void *)i) == 0, "weft_spawn");
#else
    static pthread_t threads[MAX_CLIENTS];
    for (long i = 0; i < client_count; i++)
        require(pthread_create(&threads[i], nullptr, increment_key, (void *)i) == 0,
                "pthread_create");
    for (long i = 0; i < client_count; i++)
        pthread_join(threads[i], nullptr);
#endif
    return unused;
}

static double time_requests(int port)
{
    for (long i = 0; i < client_count; i++)
        require((connections[i] = redisConnect("127.0.0.1", port)) && !connections[i]->err,
                "redisConnect");
    clock_t start = clock();
    require(weft_run(&(weft_config){.workers = 1}, run_clients, nullptr, nullptr) == 0, "weft_run");
    return (double)(clock() - start) * 1e6 / CLOCKS_PER_SEC /
           (double)(client_count * REQUESTS_PER_CLIENT);
}

/* No system call hides the cost here: the C library rejects this clock in user space. */
static double time_calls(long count)
{
    int64_t start = weft_now();
    for (long i = 0; i < count; i++)
        require(clock_nanosleep(CLOCK_THREAD_CPUTIME_ID, 0, &(struct timespec){0}, nullptr) ==
                    EINVAL,
                "checking that clock_nanosleep returns EINVAL");
    return (double)(weft_now() - start) / (double)count;
}

int main(int argc, char **argv)
{
    require(argc > 2, "parsing the arguments");
    client_count = strtol(argv[2], nullptr, 10);
    bool is_redis = strcmp(argv[1], "redis") == 0;
    require(!is_redis || (argc > 3 && client_count <= MAX_CLIENTS), "parsing the arguments");
    printf("%f\n",
           is_redis ? time_requests((int)strtol(argv[3], nullptr, 10)) : time_calls(client_count));
    return 0;
}

/* A pool with back-pressure: the producer blocks while QUEUE_CAPACITY jobs are queued. */
#include "example.h"

enum { WORKER_COUNT = 8, QUEUE_CAPACITY = 16, LIMIT = 200000, JOB_SIZE = 1000 };

typedef struct {
    long begin, end;
} job;
WEFT_TYPED_CHAN(job_chan, job);

typedef struct {
    job_chan jobs;
    weft_mutex lock;
    long prime_count;
} pool;

static bool is_prime(long number)
{
    for (long divisor = 2; divisor * divisor <= number; divisor++) {
        if (number % divisor == 0)
            return false;
    }
    return number > 1;
}

static void *run_worker(void *arg)
{
    pool *shared = arg;
    for (job range; WEFT_CHAN_RECV(shared->jobs, &range) == 0;) {
        long prime_count = 0;
        for (long number = range.begin; number < range.end; number++)
            prime_count += is_prime(number);
        weft_mutex_lock(&shared->lock);
        shared->prime_count += prime_count;
        weft_mutex_unlock(&shared->lock);
    }
    return nullptr;
}

static void *produce_jobs(void *arg)
{
    pool *shared = arg;
    weft_scope workers;
    weft_scope_open(&workers, WEFT_NEVER);
    for (int i = 0; i < WORKER_COUNT; i++)
        throw_on_error(weft_scope_spawn(&workers, run_worker, shared));
    for (long begin = 0; begin + JOB_SIZE <= LIMIT; begin += JOB_SIZE) {
        job range = {begin, begin + JOB_SIZE};
        throw_on_error(WEFT_CHAN_SEND(shared->jobs, &range));
    }
    weft_chan_close(shared->jobs.chan); /* the workers drain it, and then exit */
    throw_on_error(weft_scope_close(&workers));
    printf("%d workers found %ld primes below %d\n", WORKER_COUNT, shared->prime_count, LIMIT);
    return nullptr;
}

int main(void)
{
    pool shared = {0};
    int status = WEFT_CHAN_NEW(&shared.jobs, QUEUE_CAPACITY);
    if (status == 0)
        status = weft_run(nullptr, produce_jobs, &shared, nullptr);
    weft_chan_free(shared.jobs.chan);
    return report_status(status);
}

/* Queries three replicas, uses the first answer, and cancels the other two requests. */
#include "example.h"

typedef struct {
    const char *name;
    int64_t latency;
    weft_chan *answers;
} replica;

static void *query_replica(void *arg)
{
    const replica *self = arg;
    if (weft_sleep(self->latency) == 0) /* simulates a blocking request */
        weft_chan_send(self->answers, (const void *)&self->name);
    return nullptr;
}

static void *query_all_replicas(void *answers)
{
    replica replicas[] = {
        {"far", 20 * WEFT_SEC, answers},
        {"near", 10 * WEFT_MS, answers},
        {"down", WEFT_NEVER, answers},
    };
    weft_scope requests;
    weft_scope_open_for(&requests, 10 * WEFT_SEC);
    for (size_t i = 0; i < sizeof replicas / sizeof replicas[0]; i++)
        throw_on_error(weft_scope_spawn(&requests, query_replica, &replicas[i]));

    const char *first_answer;
    int status = weft_chan_recv(answers, (void *)&first_answer);
    weft_scope_cancel(&requests);
    weft_scope_close(&requests); /* waits for the fibers, which point into `replicas` */
    throw_on_error(status);
    printf("the first answer came from \"%s\"\n", first_answer);
    return nullptr;
}

int main(void)
{
    weft_chan *answers = nullptr;
    int status = weft_chan_new(&answers, sizeof(const char *), 0);
    if (status == 0)
        status = weft_run(nullptr, query_all_replicas, answers, nullptr);
    weft_chan_free(answers);
    return report_status(status);
}

#include "blocking/job_queue.h"

/* The search is linear, but each client in it occupies a thread, which costs far more. */
static weft_pool_client *find_client(weft_job_queue *queue, uint64_t id)
{
    for (unsigned i = 0; i < queue->client_count; i++) {
        if (queue->clients[i].id == id)
            return &queue->clients[i];
    }
    return nullptr;
}

static void make_ready(weft_job_queue *queue, weft_link *link)
{
    WEFT_CONTAINER_OF(link, weft_blocking_job, link)->state = WEFT_JOB_READY;
    weft_list_push_back(&queue->ready_jobs, link);
}

void weft_job_queue_push(weft_job_queue *queue, weft_blocking_job *job)
{
    weft_pool_client *client = find_client(queue, job->client_id);
    if (!client && queue->client_count < WEFT_MAX_POOL_SIZE) {
        client = &queue->clients[queue->client_count++];
        *client = (weft_pool_client){.id = job->client_id};
    }
    job->is_counted = client;
    queue->length++;
    if (client && client->admitted_count == WEFT_POOL_THREADS) {
        job->state = WEFT_JOB_THROTTLED;
        queue->throttled_count++;
        weft_list_push_back(&client->throttled_jobs, &job->link);
        return;
    }
    if (client)
        client->admitted_count++;
    make_ready(queue, &job->link);
}

weft_blocking_job *weft_job_queue_pop(weft_job_queue *queue)
{
    weft_link *link = weft_list_pop(&queue->ready_jobs);
    weft_blocking_job *job = link ? WEFT_CONTAINER_OF(link, weft_blocking_job, link) : nullptr;
    WEFT_ASSERT(!job || (job->state == WEFT_JOB_READY && job->op));
    queue->length -= job != nullptr;
    return job;
}

static void set_final_state(weft_job_queue *queue, weft_blocking_job *job, weft_job_state state)
{
    job->state = state;
    queue->skip_count += state == WEFT_JOB_SKIPPED;
}

void weft_job_queue_retire(weft_job_queue *queue, weft_blocking_job *job, weft_job_state state)
{
    WEFT_ASSERT(job->state == WEFT_JOB_READY || job->state == WEFT_JOB_RUNNING);
    set_final_state(queue, job, state);
    if (!job->is_counted)
        return;
    weft_pool_client *client = find_client(queue, job->client_id);
    if (client->throttled_jobs.first) {
        queue->throttled_count--;
        make_ready(queue, weft_list_pop(&client->throttled_jobs));
    } else if (--client->admitted_count == 0) {
        *client = queue->clients[--queue->client_count];
    }
}

void weft_job_queue_remove(weft_job_queue *queue, weft_blocking_job *job)
{
    queue->length--;
    if (job->state == WEFT_JOB_THROTTLED) {
        queue->throttled_count--;
        weft_list_remove(&find_client(queue, job->client_id)->throttled_jobs, &job->link);
        set_final_state(queue, job, WEFT_JOB_SKIPPED);
    } else {
        weft_list_remove(&queue->ready_jobs, &job->link);
        weft_job_queue_retire(queue, job, WEFT_JOB_SKIPPED);
    }
}

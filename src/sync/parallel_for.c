/* Up to one runner for each worker takes chunks from a shared index, in ascending order. All but
 * the caller are tasks, so a loop that no idle worker helps with, and that does not block, creates
 * no fiber. The joins order every chunk before the return.
 *
 * Halving the range with tasks would not do: a body that blocks makes fibers of all its caller's
 * tasks, so that every chunk would run at once. */
#include "base/atomic.h"

#include <weft/error.h>
#include <weft/scope.h>
#include <weft/task.h>

/* For a `grain` of 0. Towards the end a chunk is a share of what remains, so that the runners
 * finish together. */
constexpr size_t LARGEST_CHUNKS_PER_WORKER = 16;
constexpr size_t SMALLEST_CHUNKS_PER_WORKER = 256;
constexpr size_t REMAINING_CHUNKS_PER_WORKER = 2;

typedef struct {
    size_t end, min_size, max_size, worker_count;
    void (*body)(size_t from, size_t to, void *arg);
    void *arg;
    size_t next_index; /* atomic */
    weft_scope scope;
} parallel_loop;

typedef struct {
    parallel_loop *loop;
    size_t count;
} runner_group;

static size_t divide_rounding_up(size_t size, size_t divisor)
{
    return (size - 1) / divisor + 1;
}

static size_t get_chunk_size(const parallel_loop *loop, size_t remaining_size)
{
    size_t size = loop->max_size;
    if (loop->min_size < size) {
        size_t share = remaining_size / (loop->worker_count * REMAINING_CHUNKS_PER_WORKER);
        size = WEFT_MAX(loop->min_size, WEFT_MIN(share, size));
    }
    return WEFT_MIN(size, remaining_size);
}

static void *run_chunks(void *arg)
{
    parallel_loop *loop = arg;
    for (size_t from; (from = weft_load(&loop->next_index, RELAXED)) < loop->end;) {
        size_t to = from + get_chunk_size(loop, loop->end - from);
        if (!weft_cas(&loop->next_index, &from, to, RELAXED))
            continue;
        if (weft_cancelled())
            break;
        loop->body(from, to, loop->arg);
    }
    return nullptr;
}

/* A throw fails the scope, which stops the other runners at once. */
static void *run_group(void *arg)
{
    const runner_group *group = arg;
    parallel_loop *loop = group->loop;
    if (!WEFT_FIRMWARE && group->count > 1 && weft_load(&loop->next_index, RELAXED) < loop->end) {
        runner_group other_half = {loop, group->count / 2};
        weft_task task;
        weft_task_spawn(&task, run_group, &other_half);
        run_group(&(runner_group){loop, group->count - other_half.count});
        return weft_task_join(&task);
    }
    int error = weft_try(run_chunks, loop, nullptr);
    if (error)
        weft_scope_fail(&loop->scope, error);
    return nullptr;
}

int weft_parallel_for(size_t begin, size_t end, size_t grain,
                      void (*body)(size_t from, size_t to, void *arg), void *arg)
{
    if (!body || end < begin)
        return -EINVAL;
    if (begin == end)
        return 0;
    size_t size = end - begin;
    size_t worker_count = weft_self() ? weft_sched_workers(weft_sched_self()) : 1;
    size_t max_size = grain ?: divide_rounding_up(size, worker_count * LARGEST_CHUNKS_PER_WORKER);
    parallel_loop loop = {
        .end = end,
        .min_size = grain || worker_count == 1
                        ? max_size
                        : divide_rounding_up(size, worker_count * SMALLEST_CHUNKS_PER_WORKER),
        .max_size = max_size,
        .worker_count = worker_count,
        .body = body,
        .arg = arg,
        .next_index = begin,
    };
    weft_scope_open(&loop.scope, WEFT_NEVER);
    run_group(&(runner_group){&loop, WEFT_MIN(worker_count, divide_rounding_up(size, max_size))});
    return weft_scope_close(&loop.scope);
}

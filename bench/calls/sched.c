/* Fibers, time, scopes, schedulers and inspection. */
#include "calls.h"

#include <fcntl.h>
#include <unistd.h>

PROBE(spawn, "spawn join", FIBER_CALLER_ONLY)
{
    EACH_ROUND {
        weft_fiber *fiber;
        REQUIRE(weft_spawn(&fiber, return_argument, nullptr) == 0 &&
                weft_join(fiber, nullptr) == 0);
    }
}

PROBE(spawn_named, "spawn_with fiber_name fiber_id join", ANY_CALLER)
{
    weft_attr attr = {.name = "named", .sched = scheduler};
    EACH_ROUND {
        weft_fiber *fiber;
        REQUIRE(weft_spawn_with(&fiber, &attr, return_argument, nullptr) == 0);
        REQUIRE(*weft_fiber_name(fiber) && weft_fiber_id(fiber) && weft_join(fiber, nullptr) == 0);
    }
}

PROBE(wait, "spawn_with wait done detach", ANY_CALLER)
{
    EACH_ROUND {
        weft_fiber *fiber = spawn_partner(return_argument, nullptr);
        REQUIRE(weft_wait(fiber, nullptr) == 0 && weft_done(fiber));
        weft_detach(fiber);
    }
}

static void *sleep_for_an_hour(void *unused)
{
    REQUIRE(weft_sleep(3600 * WEFT_SEC) == -ECANCELED);
    return unused;
}

static void cancel_each_round(long round_count, weft_fn blocking_fn)
{
    EACH_ROUND {
        weft_fiber *fiber = spawn_partner(blocking_fn, nullptr);
        weft_yield();
        weft_cancel(fiber);
        join_partner(fiber);
    }
}

PROBE(cancel, "spawn_with yield sleep cancel join", ANY_CALLER)
{
    cancel_each_round(round_count, sleep_for_an_hour);
}

static void *join_sleeper(void *unused)
{
    REQUIRE(weft_join(spawn_partner(sleep_for_an_hour, nullptr), nullptr) == -ECANCELED);
    return unused;
}

PROBE(cancel_joiner, "spawn_with yield cancel join: a fiber in a join", ANY_CALLER)
{
    cancel_each_round(round_count, join_sleeper);
}

PROBE(yield, "yield", ANY_CALLER)
{
    EACH_ROUND
        weft_yield();
}

static bool wake_immediately(weft_waker waker, void *)
{
    return weft_wake(waker);
}

PROBE(suspend, "suspend wake", FIBER_CALLER_ONLY)
{
    EACH_ROUND
        REQUIRE(weft_suspend(wake_immediately, nullptr) == 0);
}

PROBE(identity, "self sched_self worker_id sched_workers", ANY_CALLER)
{
    EACH_ROUND
        REQUIRE(!weft_self() == !weft_sched_self() &&
                weft_worker_id() < (int)weft_sched_workers(scheduler));
}

PROBE(priority, "fiber_set_priority fiber_get_priority", FIBER_CALLER_ONLY | RUNS_LAST)
{
    weft_fiber *self = weft_self();
    EACH_ROUND {
        weft_priority priority =
            (round_count - round) % 2 ? WEFT_PRIORITY_NORMAL : WEFT_PRIORITY_HIGH;
        REQUIRE(weft_fiber_set_priority(self, priority) == 0 &&
                weft_fiber_get_priority(self) == priority);
    }
}

static weft_key key;

__attribute__((constructor)) static void create_key(void)
{
    REQUIRE(weft_key_new(&key, nullptr) == 0);
}

PROBE(local, "local_set local_get", FIBER_CALLER_ONLY)
{
    EACH_ROUND
        REQUIRE(weft_local_set(key, &round) == 0 && weft_local_get(key) == &round);
}

PROBE(clock, "now after", ANY_CALLER)
{
    EACH_ROUND
        REQUIRE(weft_now() < weft_after(WEFT_SEC));
}

PROBE(past_deadline, "sleep_until", ANY_CALLER)
{
    EACH_ROUND
        REQUIRE(weft_sleep_until(1) == 0);
}

PROBE(cancelled, "cancelled", ANY_CALLER)
{
    EACH_ROUND
        REQUIRE(weft_cancelled() == 0);
}

PROBE(scope, "scope_open scope_cancel scope_close", ANY_CALLER)
{
    EACH_ROUND {
        weft_scope scope;
        weft_scope_open(&scope, WEFT_NEVER);
        weft_scope_cancel(&scope);
        REQUIRE(weft_scope_close(&scope) == 0);
    }
}

PROBE(shield, "scope_open_shielded scope_fail scope_close", ANY_CALLER)
{
    EACH_ROUND {
        weft_scope scope;
        weft_scope_open_shielded(&scope, WEFT_NEVER);
        weft_scope_fail(&scope, -EIO);
        REQUIRE(weft_scope_close(&scope) == -EIO);
    }
}

PROBE(timeout, "scope_open_for scope_close", ANY_CALLER)
{
    EACH_ROUND {
        weft_scope scope;
        weft_scope_open_for(&scope, 60 * WEFT_SEC);
        REQUIRE(weft_scope_close(&scope) == 0);
    }
}

PROBE(move_deadline, "scope_set_deadline", ANY_CALLER)
{
    weft_scope scope;
    int64_t deadline = weft_after(60 * WEFT_SEC);
    weft_scope_open(&scope, deadline);
    EACH_ROUND
        weft_scope_set_deadline(&scope, deadline + round * WEFT_US);
    REQUIRE(weft_scope_close(&scope) == 0);
}

PROBE(child, "scope_open scope_spawn scope_close", FIBER_CALLER_ONLY)
{
    EACH_ROUND {
        weft_scope scope;
        weft_scope_open(&scope, WEFT_NEVER);
        REQUIRE(weft_scope_spawn(&scope, return_argument, nullptr) == 0 &&
                weft_scope_close(&scope) == 0);
    }
}

static void count_indexes(size_t begin, size_t end, void *count)
{
    __atomic_add_fetch((long *)count, (long)(end - begin), __ATOMIC_RELAXED);
}

PROBE(parallel_for, "parallel_for", SINGLE_CALLER_ONLY)
{
    long count = 0;
    EACH_ROUND
        REQUIRE(weft_parallel_for(0, 16, 0, count_indexes, &count) == 0);
    REQUIRE(count == 16 * round_count);
}

PROBE(task, "task_spawn task_join", ANY_CALLER)
{
    EACH_ROUND {
        weft_task task;
        weft_task_spawn(&task, return_argument, &task);
        REQUIRE(weft_task_join(&task) == &task);
    }
}

static const weft_config one_worker = {.workers = 1};

PROBE(run, "run", SINGLE_CALLER_ONLY)
{
    EACH_ROUND
        REQUIRE(weft_run(&one_worker, return_argument, nullptr, nullptr) == 0);
}

PROBE(start, "sched_new sched_start sched_cancel sched_stop sched_free", SINGLE_CALLER_ONLY)
{
    EACH_ROUND {
        weft_sched *sched;
        REQUIRE(weft_sched_new(&sched, &one_worker) == 0 && weft_sched_start(sched) == 0);
        weft_sched_cancel(sched);
        weft_sched_stop(sched);
        weft_sched_free(sched);
    }
}

static void run_fiber_each_round(long round_count, int (*run_fn)(weft_sched *))
{
    weft_attr attr = {0};
    REQUIRE(weft_sched_new(&attr.sched, &one_worker) == 0);
    EACH_ROUND {
        REQUIRE(weft_spawn_with(nullptr, &attr, return_argument, nullptr) == 0);
        REQUIRE(weft_sched_next_deadline(attr.sched) != WEFT_NEVER && run_fn(attr.sched) == 0);
    }
    weft_sched_free(attr.sched);
}

PROBE(sched_run, "spawn_with sched_next_deadline sched_run", ANY_CALLER)
{
    run_fiber_each_round(round_count, weft_sched_run);
}

PROBE(sched_poll, "spawn_with sched_next_deadline sched_poll", ANY_CALLER)
{
    run_fiber_each_round(round_count, weft_sched_poll);
}

static void count_fiber(const weft_fiber_info *info, void *count)
{
    *(long *)count += info->started;
}

PROBE(each_fiber, "sched_each_fiber", PER_FIBER | SINGLE_CALLER_ONLY)
{
    long count = 0;
    EACH_ROUND
        weft_sched_each_fiber(scheduler, count_fiber, &count);
    REQUIRE(count > round_count);
}

PROBE(stats, "stats", PER_FIBER | SINGLE_CALLER_ONLY)
{
    EACH_ROUND {
        weft_counters counters;
        weft_stats(scheduler, &counters);
        REQUIRE(counters.live_fibers > 0);
    }
}

PROBE(sched_metrics, "sched_get_metrics", ANY_CALLER)
{
    EACH_ROUND {
        weft_sched_metrics metrics;
        REQUIRE(weft_sched_get_metrics(scheduler, &metrics) == 0 && metrics.fiber_count > 0);
    }
}

PROBE(worker_metrics, "sched_get_max_workers sched_get_worker_metrics",
      SINGLE_CALLER_ONLY | RUNS_LAST)
{
    EACH_ROUND {
        weft_worker_metrics metrics;
        unsigned worker = weft_sched_get_max_workers(scheduler) - 1;
        REQUIRE(weft_sched_get_worker_metrics(scheduler, worker, &metrics) == 0 &&
                metrics.switch_count > 0);
    }
}

PROBE(stack_used, "fiber_stack_used", FIBER_CALLER_ONLY)
{
    EACH_ROUND
        REQUIRE(weft_fiber_stack_used(weft_self()) > 0);
}

PROBE(dump, "dump dump_on_sigquit", PER_FIBER | SINGLE_CALLER_ONLY)
{
    int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    EACH_ROUND
        REQUIRE(weft_dump(fd) == 0 && weft_dump_on_sigquit() == 0);
    close(fd);
}

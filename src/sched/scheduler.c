/* Driving a scheduler: run, start, poll, stop and free. One caller at a time drives worker 0; the
 * acquire of `flags.driver` pairs with the previous driver's release. */
#include "sched/scheduler.h"

#if !WEFT_FIRMWARE
#include "context/migration_disable.h"
#include "sched/multi_thread/migration.h"
#endif

static void end_driving(weft_sched *sched)
{
    weft_store(&sched->flags.driver, WEFT_DRIVER_NONE, RELEASE);
}

static int prepare_workers(weft_sched *sched, bool is_new_thread)
{
    if (weft_is_stopped(&sched->flags))
        return -ECANCELED;
    WEFT_HOSTED_ONLY(if (!weft_can_drive_first_worker(sched, is_new_thread)) return -EBUSY;)
    return weft_start_workers(sched, is_new_thread ? 0 : 1);
}

/* A fiber that drives a scheduler must be on the same thread when it next does. */
static void bind_driver_to_thread([[maybe_unused]] bool has_unfinished_fibers)
{
    WEFT_HOSTED_ONLY(if (has_unfinished_fibers) weft_disable_migration_permanently();)
}

static int begin_driving(weft_sched *sched, weft_driver driver, const char *call)
{
    if (weft_is_inherited(sched))
        return -ECANCELED;
    if (weft_exchange(&sched->flags.driver, driver, ACQUIRE) != WEFT_DRIVER_NONE)
        weft_fatal_object(call, "scheduler", sched, "is already running");
    int error = prepare_workers(sched, driver == WEFT_DRIVER_THREAD);
    if (error)
        end_driving(sched);
    return error;
}

static int run_scheduler(void *sched)
{
    int status = begin_driving(sched, WEFT_DRIVER_RUN, "weft_sched_run");
    if (status)
        return status;
    status = weft_run_first_worker(sched);
    bind_driver_to_thread(status == -EDEADLK);
    end_driving(sched);
    return status;
}

/* The caller may be on a segmented stack, whose segments belong to another scheduler's worker. */
int weft_sched_run(weft_sched *sched)
{
    return weft_call_without_splitting(run_scheduler, sched);
}

int weft_sched_start(weft_sched *sched)
{
    return WEFT_FIRMWARE ? -ENOTSUP : begin_driving(sched, WEFT_DRIVER_THREAD, "weft_sched_start");
}

static int poll_scheduler(void *arg)
{
    weft_sched *sched = arg;
    int status = begin_driving(sched, WEFT_DRIVER_POLL, "weft_sched_poll");
    if (status)
        return status;
    bool has_more_work = weft_poll_first_worker(sched);
    status = weft_is_stopped(&sched->flags) ? -ECANCELED : !weft_have_all_fibers_finished(sched);
    bind_driver_to_thread(status > 0);
    if (has_more_work && status >= 0 && sched->config.on_wake)
        sched->config.on_wake(sched->config.on_wake_arg);
    end_driving(sched);
    return status;
}

int weft_sched_poll(weft_sched *sched)
{
    return weft_call_without_splitting(poll_scheduler, sched);
}

void weft_sched_stop(weft_sched *sched)
{
    weft_begin_external_call(sched);
    weft_fetch_or(&sched->flags.spawn_error_flags, WEFT_STOPPED, RELEASE);
    weft_stop_workers(sched);
    weft_end_external_call(sched);
}

void weft_sched_free(weft_sched *sched)
{
    if (!sched || weft_is_inherited(sched))
        return;
    unsigned driver = weft_load(&sched->flags.driver, ACQUIRE);
    if (weft_get_current_worker_in(sched) || driver == WEFT_DRIVER_RUN ||
        driver == WEFT_DRIVER_POLL)
        weft_fatal_object("weft_sched_free", "scheduler", sched, "is still running");
    /* Stopping must not call `on_wake`. */
    weft_fetch_and(&sched->workers[0].head.remote_queue.word, ~WEFT_REMOTE_IN_EXTERNAL_LOOP,
                   RELAXED);
    weft_sched_stop(sched);
    weft_destroy_scheduler(sched);
}

int weft_run(const weft_config *config, weft_fn fn, void *arg, void **result)
{
    weft_sched *sched;
    int status = weft_sched_new(&sched, config);
    if (status)
        return status;
    weft_fiber *root;
    weft_attr attr = {.name = "main", .sched = sched, .pinned = true};
    status = weft_spawn_from_caller(&root, &attr, fn, arg);
    if (!status) {
        status = weft_sched_run(sched);
        bool has_finished = weft_get_state(root) == WEFT_FIBER_FINISHED;
        if (has_finished && result)
            *result = root->execution.value;
        if (has_finished && root->exit_error)
            status = root->exit_error;
    }
    weft_sched_free(sched);
    return status;
}

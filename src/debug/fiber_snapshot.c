#include "debug/fiber_snapshot.h"

#include "context/coroutine.h"
#include "debug/safe_read.h"
#include "debug/thread_sampler.h"
#include "debug/unwind.h"
#include "debug/unwind_cache.h"
#include "debug/wait_reason_table.h"
#include "fiber/lazy_task.h"
#include "sched/multi_thread/stack_binding.h"

void weft_begin_snapshots(FILE *out)
{
    if (!weft_open_unwinder())
        fputs("weft: for backtraces, build weft with libdw's headers and install libdw\n", out);
}

void weft_end_snapshots(void)
{
    weft_close_unwinder();
    weft_clear_unwind_cache();
}

/* Returns false if `fiber` is not waiting. The operation is usually on the fiber's stack, so the
 * copy is valid only if the fiber still refers to it afterwards. */
WEFT_NO_SANITIZE static bool read_wait(const weft_fiber *fiber, weft_wait_reason *reason,
                                       uintptr_t *subject)
{
    const volatile weft_fiber *shared = fiber;
    if ((*subject = (uintptr_t)shared->join_target)) {
        *reason = WEFT_WAIT_JOIN;
        return true;
    }
    if (!weft_is_waiting_state(weft_word_to_state(shared->state_word)))
        return false;
    const weft_op *op_address = shared->op;
    weft_op op;
    if (!weft_safe_read_object(&op, op_address) || shared->op != op_address || op.task != fiber ||
        op.wait_reason >= WEFT_WAIT_REASON_COUNT)
        return false;
    *reason = op.wait_reason;
    bool is_fd = weft_debug_wait_reasons[*reason].subject_kind == WEFT_SUBJECT_FD;
    *subject = is_fd ? (uintptr_t)op.fd : (uintptr_t)op.object;
    return true;
}

/* Appends the stack that resumed `innermost`, and so on outwards to the fiber's own stack. */
static void unwind_coroutine_resumers(const weft_coro *innermost, weft_backtrace *backtrace)
{
    weft_coro copy;
    for (const weft_coro *coro = innermost;
         coro && !weft_is_backtrace_full(backtrace) && weft_safe_read_object(&copy, coro);
         coro = copy.outer)
        weft_unwind_context(&copy.head.resumer, backtrace);
}

/* For a running fiber. The tasks of any other have become fibers, unless memory ran out. */
static void read_pending_tasks(const weft_lazy_task *newest, weft_fiber_snapshot *snapshot)
{
    unsigned *count = &snapshot->pending_task_count;
    weft_lazy_task copy;
    for (const weft_lazy_task *task = newest;
         task && *count < WEFT_MAX_COUNTED_TASKS && weft_safe_read_object(&copy, task) &&
         !weft_has_task_flag(&copy, WEFT_TASK_PROMOTED);
         task = copy.older, ++*count) {
        if (*count < WEFT_ARRAY_LENGTH(snapshot->task_fns))
            snapshot->task_fns[*count] = (uintptr_t)copy.fn;
    }
}

WEFT_NO_SANITIZE bool weft_take_snapshot(const weft_fiber *fiber, const weft_report_caller *caller,
                                         weft_fiber_snapshot *snapshot, weft_backtrace_key *key)
{
    *snapshot = (weft_fiber_snapshot){.fiber = fiber, .id = fiber->execution.id};
    *key = (weft_backtrace_key){.status = WEFT_STATUS_UNSTARTED};
    weft_fiber_state state = weft_get_state(fiber);
    if (!weft_is_started_state(state)) {
        key->spawn_site = (uintptr_t)fiber->execution.context.pc;
        return weft_is_live_state(state);
    }
    if (!weft_safe_read_object(&key->spawn_site, weft_get_spawn_site_slot(fiber)))
        key->spawn_site = 0;

    const weft_worker *worker = weft_fiber_get_worker(fiber);
    weft_context context = fiber->execution.context;
    if (worker->head.thread.running != &fiber->execution) {
        bool is_waiting = read_wait(fiber, &key->wait_reason, &snapshot->wait_subject);
        key->status = is_waiting ? WEFT_STATUS_WAITING : WEFT_STATUS_READY;
        weft_unwind_context(&context, &key->backtrace);
    } else {
        key->status = WEFT_STATUS_RUNNING;
        read_pending_tasks(worker->head.thread.tasks.newest, snapshot);
        if (caller && caller->execution == &fiber->execution)
            weft_unwind_context(&caller->context, &key->backtrace);
        else
            weft_unwind_thread(worker, &key->backtrace);
    }
    unwind_coroutine_resumers(fiber->execution.coro, &key->backtrace);
    return true;
}

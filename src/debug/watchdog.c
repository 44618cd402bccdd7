/* The signal handler and each scheduler's monitor leave a request, and post `requests`. The
 * watchdog thread reads workers with the registry lock held and fiber slabs pinned. */
#include "debug/watchdog.h"

#include "context/sanitizer.h"
#include "debug/fiber_printer.h"
#include "debug/registry.h"

#include <semaphore.h>
#include <signal.h>
#include <unistd.h>
#include <weft/debug.h>

static sem_t requests;
static unsigned dump_request_count; /* atomic */
static int64_t stall_threshold;     /* atomic; 0 if the thread only writes dumps */

/* The process in which the thread runs, since a fork does not copy it. The registry lock. */
static pid_t thread_process_id;

/* The label is printed first, because the fiber may exit while libdw loads. */
WEFT_NO_SANITIZE static void report_stall(const weft_worker *worker, const weft_fiber *fiber,
                                          int64_t duration)
{
    uintptr_t id = fiber->execution.id;
    fputs("weft: ", stderr);
    weft_print_task_label(stderr, fiber);
    fprintf(stderr, " has held worker %u for %lld ms\n", worker->index,
            (long long)(duration / WEFT_MS));
    weft_fiber_snapshot snapshot;
    weft_backtrace_key key;
    weft_begin_snapshots(stderr);
    if (weft_take_snapshot(fiber, nullptr, &snapshot, &key) && snapshot.id == id)
        weft_print_backtrace(stderr, &key);
    weft_end_snapshots();
}

/* A stall that has ended since the request is not reported, because its fiber may have exited. */
WEFT_NO_SANITIZE static void report_if_requested(weft_worker *worker)
{
    weft_fiber *fiber = weft_exchange(&worker->debug.stalled_fiber, nullptr, RELAXED);
    if (fiber &&
        &fiber->execution == *(weft_execution_context *volatile *)&worker->head.thread.running)
        report_stall(worker, fiber, weft_get_watchdog_threshold());
}

static void report_stalls(void)
{
    weft_spin_lock(&weft_registry_lock);
    unsigned pin_token = weft_pin_fiber_slabs();
    for (weft_sched *sched = weft_debug_schedulers; sched; sched = sched->next) {
        for (unsigned i = 0; i < weft_get_worker_count(sched); i++)
            report_if_requested(&sched->workers[i]);
    }
    weft_unpin_fiber_slabs(pin_token);
    weft_spin_unlock(&weft_registry_lock);
}

static void *run_watchdog_thread(void *)
{
    weft_os_init_service_thread("weft-watchdog");
    weft_os_add_idle_thread_count(1);
    for (;;) {
        sem_wait(&requests);
        for (unsigned count = weft_exchange(&dump_request_count, 0, RELAXED); count; count--)
            weft_dump(STDERR_FILENO);
        report_stalls();
    }
    return nullptr;
}

static int start_thread_once(void)
{
    int error = 0;
    weft_spin_lock(&weft_registry_lock);
    if (thread_process_id != getpid()) {
        sem_init(&requests, 0, 0);
        if (!(error = weft_os_start_service_thread(run_watchdog_thread, nullptr)))
            thread_process_id = getpid();
    }
    weft_spin_unlock(&weft_registry_lock);
    return error;
}

int weft_enable_watchdog(int64_t threshold)
{
    WEFT_ASSERT(threshold > 0);
    weft_store(&stall_threshold, threshold, RELAXED);
    return start_thread_once();
}

int64_t weft_get_watchdog_threshold(void)
{
    return weft_load(&stall_threshold, RELAXED);
}

void weft_request_stall_report(weft_worker *worker, weft_fiber *fiber)
{
    weft_store(&worker->debug.stalled_fiber, fiber, RELAXED);
    sem_post(&requests);
}

static void handle_sigquit(int)
{
    weft_fetch_add(&dump_request_count, 1, RELAXED);
    sem_post(&requests);
}

int weft_dump_on_sigquit(void)
{
    int error = start_thread_once();
    if (error)
        return error;
    struct sigaction action = {.sa_handler = handle_sigquit, .sa_flags = SA_RESTART | SA_ONSTACK};
    weft_os_register_internal_signal_handler((weft_os_signal_handler)handle_sigquit);
    sigaction(SIGQUIT, &action, nullptr);
    return 0;
}

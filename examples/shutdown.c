/* Graceful shutdown: a signal cancels every fiber, and each saves its state in a shielded scope.
 * The program exits on Ctrl-C, or on a SIGALRM that it schedules for one second after the start. */
#define _POSIX_C_SOURCE 200809L
#include "example.h"

#include <signal.h>
#include <unistd.h>

static weft_sched *sched;

static void on_signal(int)
{
    weft_sched_cancel(sched);
}

static void set_signal_handler(void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler};
    sigaction(SIGINT, &action, nullptr);
    sigaction(SIGTERM, &action, nullptr);
    sigaction(SIGALRM, &action, nullptr);
}

static void *serve_requests(void *)
{
    long request_count = 0;
    while (weft_sleep(100 * WEFT_MS) == 0)
        request_count++;

    /* Blocking calls in a shielded scope ignore the cancellation, but obey its deadline. */
    weft_scope shield;
    weft_scope_open_shielded(&shield, weft_after(5 * WEFT_SEC));
    weft_sleep(20 * WEFT_MS); /* simulates flushing a journal */
    bool is_saved = weft_scope_close(&shield) == 0;
    printf("%s %s after %ld requests\n", weft_fiber_name(weft_self()),
           is_saved ? "saved its state" : "failed to save state", request_count);
    return nullptr;
}

int main(void)
{
    static const char *const names[] = {"orders", "billing"};
    int status = weft_sched_new(&sched, nullptr);
    for (size_t i = 0; status == 0 && i < sizeof names / sizeof names[0]; i++)
        status = weft_spawn_with(nullptr, &(weft_attr){.name = names[i], .sched = sched},
                                 serve_requests, nullptr);
    if (status == 0) {
        set_signal_handler(on_signal);
        alarm(1);
        status = weft_sched_run(sched);
        set_signal_handler(SIG_IGN); /* on_signal must not use a freed scheduler */
    }
    weft_sched_free(sched);
    return report_status(status);
}

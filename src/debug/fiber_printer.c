#include "debug/fiber_printer.h"

#include "base/log_line.h"
#include "debug/safe_read.h"
#include "debug/symbolizer.h"
#include "debug/wait_reason_table.h"
#include "sync/mutex_state.h"

void weft_print_task_label(FILE *out, const weft_fiber *task)
{
    weft_fiber copy;
    if (!weft_safe_read_object(&copy, task) || !copy.execution.is_fiber) {
        fputs("a non-worker thread", out);
        return;
    }
    weft_fiber_state state = weft_word_to_state(copy.state_word);
    if (state == WEFT_FIBER_FREE) {
        fputs("a fiber that has ended", out);
        return;
    }
    char name[WEFT_NAME_MAX + 1] = {};
    if (copy.execution.name)
        weft_safe_read(name, (uintptr_t)copy.execution.name, WEFT_NAME_MAX);
    weft_log_line quoted_name = {};
    if (*name) {
        weft_log_append(&quoted_name, " ");
        weft_log_append_quoted(&quoted_name, name);
    }
    fprintf(out, "fiber %zu%s%s", (size_t)copy.execution.id, quoted_name.text,
            state == WEFT_FIBER_FINISHED ? ", which has ended" : "");
}

static void print_mutex_owner(FILE *out, uintptr_t mutex_address)
{
    uintptr_t state;
    if (weft_safe_read_object(&state, mutex_address) && state) {
        fputs(", held by ", out);
        weft_print_task_label(out, (const weft_fiber *)(state & ~WEFT_MUTEX_CONTENDED));
    }
}

static void print_wait(FILE *out, weft_wait_reason reason, uintptr_t subject)
{
    const weft_wait_description *description = &weft_debug_wait_reasons[reason];
    WEFT_ASSERT(description->text);
    fputs(description->text, out);
    switch (description->subject_kind) {
    case WEFT_SUBJECT_NONE:
        break;
    case WEFT_SUBJECT_FIBER:
        fputc(' ', out);
        weft_print_task_label(out, (const weft_fiber *)subject);
        break;
    case WEFT_SUBJECT_ADDRESS:
        fprintf(out, " %#zx", (size_t)subject);
        break;
    case WEFT_SUBJECT_MUTEX:
        fprintf(out, " %#zx", (size_t)subject);
        print_mutex_owner(out, subject);
        break;
    case WEFT_SUBJECT_FD:
        fprintf(out, " %zu", (size_t)subject);
        break;
    }
}

static void print_pending_tasks(FILE *out, const weft_fiber_snapshot *snapshot)
{
    unsigned count = snapshot->pending_task_count;
    unsigned listed_count = WEFT_MIN(count, (unsigned)WEFT_ARRAY_LENGTH(snapshot->task_fns));
    for (unsigned i = 0; i < listed_count; i++)
        weft_print_frame(out, "  pending task ", snapshot->task_fns[i]);
    if (count > listed_count)
        fprintf(out, "  and %s%u older pending tasks\n",
                count == WEFT_MAX_COUNTED_TASKS ? "at least " : "", count - listed_count);
}

void weft_print_fiber_status(FILE *out, const weft_fiber_snapshot *snapshot,
                             const weft_backtrace_key *key)
{
    static const char *const status_texts[] = {
        [WEFT_STATUS_UNSTARTED] = "has not started",
        [WEFT_STATUS_RUNNING] = "is running",
        [WEFT_STATUS_READY] = "is ready",
    };
    weft_print_task_label(out, snapshot->fiber);
    fputc(' ', out);
    if (key->status == WEFT_STATUS_WAITING)
        print_wait(out, key->wait_reason, snapshot->wait_subject);
    else
        fputs(status_texts[key->status], out);
    fputc('\n', out);
    print_pending_tasks(out, snapshot);
}

void weft_print_backtrace(FILE *out, const weft_backtrace_key *key)
{
    const weft_backtrace *backtrace = &key->backtrace;
    for (unsigned i = 0; i < backtrace->depth;) {
        uintptr_t pc = backtrace->pcs[i];
        unsigned repeat_count = 0;
        for (; i < backtrace->depth && backtrace->pcs[i] == pc; i++)
            repeat_count++;
        weft_print_frame(out, "    ", pc);
        if (repeat_count > 1)
            fprintf(out, "    ... %u times\n", repeat_count);
    }
    if (weft_is_backtrace_full(backtrace))
        fputs("    ... and deeper\n", out);
    if (key->spawn_site)
        weft_print_frame(out, "    spawned in ", key->spawn_site - 1);
}

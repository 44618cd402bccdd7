/* Implements context/fatal.h. Nothing here allocates, so a signal handler may call it. */
#include "context/fatal.h"

#include "os/os.h"

void weft_log_append_execution_context(weft_log_line *line, const weft_execution_context *execution)
{
    if (!execution->is_fiber) {
        bool is_worker = weft_arch_get_thread_state()->is_worker;
        weft_log_append(line, is_worker ? "a worker, outside any fiber" : "a non-worker thread");
        return;
    }
    weft_log_append(line, "fiber ");
    weft_log_append_number(line, execution->id);
    if (execution->name && *execution->name) {
        weft_log_append(line, " ");
        weft_log_append_quoted(line, execution->name);
    }
}

static void append_signed_number(weft_log_line *line, int64_t number)
{
    if (number < 0)
        weft_log_append(line, "-");
    weft_log_append_number(line, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

static void begin_report(weft_log_line *line, const char *call)
{
    weft_log_append(line, "weft: ");
    weft_log_append(line, call);
    weft_log_append(line, ": ");
}

WEFT_NORETURN static void write_report_and_abort(weft_log_line *line,
                                                 const weft_execution_context *execution)
{
    weft_log_append(line, ", in ");
    weft_log_append_execution_context(line, execution);
    weft_log_end_line(line);
    weft_os_write_log(line);
    weft_os_abort();
}

WEFT_NORETURN static void end_report(weft_log_line *line, const char *separator, const char *text)
{
    weft_log_append(line, separator);
    weft_log_append(line, text);
    write_report_and_abort(line, weft_arch_get_thread_state()->running);
}

void weft_fatal(const char *call, const char *problem)
{
    weft_log_line line = {};
    begin_report(&line, call);
    end_report(&line, "", problem);
}

void weft_fatal_value(const char *call, const char *name, int64_t value, const char *expected)
{
    weft_log_line line = {};
    begin_report(&line, call);
    weft_log_append(&line, name);
    weft_log_append(&line, " is ");
    append_signed_number(&line, value);
    end_report(&line, ", expected ", expected);
}

void weft_fatal_object(const char *call, const char *type, const void *address, const char *problem)
{
    weft_log_line line = {};
    begin_report(&line, call);
    weft_log_append(&line, type);
    weft_log_append(&line, " ");
    weft_log_append_address(&line, address);
    end_report(&line, " ", problem);
}

void weft_fatal_fiber(const char *call, const weft_execution_context *execution,
                      const char *problem)
{
    weft_log_line line = {};
    begin_report(&line, call);
    weft_log_append_execution_context(&line, execution);
    end_report(&line, " ", problem);
}

void weft_fatal_uncaught(int error, const char *suffix, const weft_execution_context *thrower)
{
    weft_log_line line = {};
    begin_report(&line, "weft_throw");
    weft_log_append(&line, "error ");
    append_signed_number(&line, error);
    weft_log_append(&line, " was not caught");
    weft_log_append(&line, suffix);
    write_report_and_abort(&line, thrower);
}

#include "clang_jobs.h"

#include "arguments.h"
#include "compile_job.h"
#include "link_job.h"
#include "process.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

job_plan plan_clang_jobs(string_list command, const cpu *cpu)
{
    const char *terminal = getenv("TERM");
    bool uses_color = isatty(STDERR_FILENO) && terminal && strcmp(terminal, "dumb") != 0 &&
                      !getenv("NO_COLOR") && !find_argument(command, "-f*color*");
    if (uses_color)
        command = append_flags(command, "-fcolor-diagnostics");
    command = append_flags(add_clang_flags(command, cpu), "-Qunused-arguments");
    job_plan plan = plan_jobs(command);
    if (plan.status)
        die("the compiler rejected the options that growable stacks need:%s", plan.text);
    return plan;
}

static int run_clang_job(string_list job, const char *library_directory)
{
    if (is_clang_compile_job(job) && find_argument(job, "-S -emit-obj"))
        return run_clang_compilation(job, require_cpu(get_option_value(job, "-triple")));
    return is_link_job(job) ? run_link_job(job, library_directory)
                            : run_command(job, (run_options){});
}

static bool has_any_argument(string_list job, string_list arguments)
{
    for (size_t i = 0; i < arguments.count; i++) {
        for (size_t k = 1; k < job.count; k++) {
            if (strcmp(job.items[k], arguments.items[i]) == 0)
                return true;
        }
    }
    return false;
}

/* clang derives the path of -ftime-trace's file from the job's output, which is a temporary file in
 * `job`. This takes the next such option from `original_plan`, searching from job `*next_index`. */
static void restore_trace_path(string_list job, const job_plan *original_plan, size_t *next_index)
{
    size_t option_index = find_argument(job, "-ftime-trace=*");
    while (option_index && *next_index < original_plan->job_count) {
        string_list original_job = original_plan->jobs[(*next_index)++];
        size_t original_index = find_argument(original_job, "-ftime-trace=*");
        if (original_index) {
            job.items[option_index] = original_job.items[original_index];
            return;
        }
    }
}

static void remove_regular_file(const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode))
        unlink(path);
}

int run_clang_jobs(const job_plan *plan, const job_plan *original_plan,
                   const char *library_directory)
{
    int first_failure = 0;
    string_list missing_outputs = {};
    const char *generated_assembly = "";
    size_t next_trace_index = 0;
    for (size_t i = 0; i < plan->job_count; i++) {
        string_list job = copy_list(plan->jobs[i]);
        const char *output = get_option_value(job, "-o");
        restore_trace_path(job, original_plan, &next_trace_index);
        /* clang writes checksums in only some .file directives, and its assembler warns of that. */
        if (find_argument(job, "-cc1as") &&
            strcmp(job.items[job.count - 1], generated_assembly) == 0)
            append_string(&job, "-massembler-no-warn");
        generated_assembly = find_argument(job, "-S") ? output : "";

        bool is_skipped = has_any_argument(job, missing_outputs);
        int status = is_skipped ? first_failure : run_clang_job(job, library_directory);
        if (!status)
            continue;
        if (*output)
            append_string(&missing_outputs, output);
        if (!(is_skipped && is_link_job(job)))
            remove_regular_file(output);
        first_failure = first_failure ? first_failure : status;
    }
    return first_failure;
}

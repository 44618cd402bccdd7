#include "driver.h"

#include "arguments.h"
#include "clang_jobs.h"
#include "gcc_jobs.h"
#include "job_plan.h"
#include "option_checks.h"
#include "process.h"

static const char informational_options[] =
    "-### -v --version --help* -help --target-help -print-* --print-* -dump* --autocomplete=*";

int run_driver(string_list command, const char *header_directory, const char *library_directory)
{
    expanded_command expanded = expand_response_files(command);
    string_list arguments = expanded.arguments;
    if (expanded.has_consumed_pipe)
        command = arguments;
    refuse_overwriting_source(arguments);
    job_plan plan = plan_jobs(command);
    if (!plan.triple && !plan.status && !find_argument(arguments, informational_options))
        die("%s is neither gcc nor clang", command.items[0]);
    /* With no job to run, the driver only prints information or an error. */
    if (!plan.job_count || (plan.is_clang && plan.status) || find_argument(arguments, "-###"))
        return run_command(command, (run_options){});

    if (!is_front_end_only(&plan))
        refuse_unsupported_options(arguments);
    const cpu *cpu = require_cpu(plan.triple);
    string_list growable_command = append_flags(command, "-DWEFT_GROWABLE");
    append_string(&growable_command, format_string("-idirafter%s", header_directory));
    append_string(&growable_command, format_string("-L%s", library_directory));
    if (!plan.is_clang)
        return run_gcc_driver(growable_command, plan.triple);

    /* clang's driver runs too if it has output of its own. It must run after planning, which
     * removes the file that -MJ names. */
    job_plan growable_plan = plan_clang_jobs(growable_command, cpu);
    int status = 0;
    if (strstr(plan.text, ": warning: ") || find_argument(arguments, "-v --verbose -MJ*"))
        status = run_command(append_flags(command, "-fdriver-only"), (run_options){});
    return status ? status : run_clang_jobs(&growable_plan, &plan, library_directory);
}

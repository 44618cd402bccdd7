#include "gcc_jobs.h"

#include "arguments.h"
#include "compile_job.h"
#include "job_plan.h"
#include "link_job.h"
#include "process.h"

int run_gcc_driver(string_list command, const char *triple)
{
    /* gcc splits the wrapper's command at commas, which weft-cc's own path may contain. */
    command = append_flags(command, format_string("-wrapper %s/exe," JOB_OPTION ",%s",
                                                  resolve_path("/proc/self"), triple));
    return run_command(command, (run_options){});
}

int run_gcc_job(string_list job, const char *triple, const char *library_directory)
{
    const char *program = get_base_name(job.items[0]);
    string_list expanded = expand_response_files(job).arguments;
    if (is_gcc_compile_job(job) && !find_argument(expanded, "--help* --target-help --version"))
        return run_gcc_compilation(expanded, require_cpu(triple));
    if (is_link_job(expanded))
        return run_link_job(expanded, library_directory);
    if (!matches_any(program, "cc1* as *-as *objcopy lto1"))
        die("%s would generate code with no stack checks; use gcc for this language", program);
    return run_command(job, (run_options){});
}

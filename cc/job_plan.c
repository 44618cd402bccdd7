#include "job_plan.h"

#include "arguments.h"
#include "process.h"

/* A job's line is indented. clang also indents other lines, but quotes every job's program. */
static void parse_jobs(job_plan *plan, char *text)
{
    while (*text) {
        if (!starts_with(text, plan->is_clang ? " \"" : " ")) {
            text += strcspn(text, "\n");
            text += *text != '\0';
            continue;
        }
        string_list job = parse_command_line(&text);
        if (!job.count)
            continue;
        plan->jobs = resize_array(plan->jobs, plan->job_count + 1, sizeof job);
        plan->jobs[plan->job_count++] = job;
    }
}

job_plan plan_jobs(string_list command)
{
    const char *path = make_temporary_path("plan");
    string_list environment = {};
    append_string(&environment, "LC_ALL=C");
    append_string(&environment, format_string("TMPDIR=%s", get_temporary_directory()));
    job_plan plan = {};
    plan.status = run_command(append_flags(command, "-###"),
                              (run_options){.output = path, .environment = environment});
    plan.text = format_string("\n%s", read_required_file(path));
    plan.is_clang = strstr(plan.text, "\nInstalledDir: ");
    const char *triple = strstr(plan.text, "\nTarget: ");
    if (triple) {
        triple += strlen("\nTarget: ");
        plan.triple = copy_prefix(triple, strcspn(triple, "\n"));
        parse_jobs(&plan, copy_prefix(triple, strlen(triple)));
    }
    return plan;
}

bool is_front_end_only(const job_plan *plan)
{
    for (size_t i = 0; i < plan->job_count; i++) {
        string_list job = plan->jobs[i];
        if (!(is_gcc_compile_job(job) || is_clang_compile_job(job)) ||
            !find_argument(job, "-E -Eonly -fsyntax-only"))
            return false;
    }
    return true;
}

bool is_link_job(string_list job)
{
    return matches_any(get_base_name(job.items[0]), "collect2 ld *-ld") ||
           find_argument(job, "--eh-frame-hdr");
}

bool is_gcc_compile_job(string_list job)
{
    return starts_with(get_base_name(job.items[0]), "cc1");
}

bool is_clang_compile_job(string_list job)
{
    return job.count > 1 && strcmp(job.items[1], "-cc1") == 0;
}

/* The jobs that a compiler's driver would run for a command, as -### lists them. */
#ifndef WEFT_CC_JOB_PLAN_H
#define WEFT_CC_JOB_PLAN_H

#include "text.h"

typedef struct {
    int status;         /* the driver's exit status */
    const char *text;   /* its whole output: version, diagnostics and a line for each job */
    const char *triple; /* null if it printed no target */
    bool is_clang;
    string_list *jobs;
    size_t job_count;
} job_plan;

/* The plan's intermediate files are in weft-cc's temporary directory. */
job_plan plan_jobs(string_list command);

/* Whether every job only preprocesses or checks syntax, as with -E, -M or -fsyntax-only. The
 * command line cannot tell: there, -E may be the value of an option such as -Xlinker. */
bool is_front_end_only(const job_plan *plan);

bool is_link_job(string_list job);
bool is_gcc_compile_job(string_list job);
bool is_clang_compile_job(string_list job);

#endif

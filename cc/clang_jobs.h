/* Runs clang's jobs in place of its driver, which has no option that wraps them. */
#ifndef WEFT_CC_CLANG_JOBS_H
#define WEFT_CC_CLANG_JOBS_H

#include "cpu.h"
#include "job_plan.h"

/* Plans `command` with the options that make clang compile through assembly. Exits on failure. */
job_plan plan_clang_jobs(string_list command, const cpu *cpu);

/* `original_plan` is for the user's unmodified command. Like clang, continues after a failure with
 * the jobs that do not depend on the failed one. Returns the first nonzero exit status, or 0. */
int run_clang_jobs(const job_plan *plan, const job_plan *original_plan,
                   const char *library_directory);

#endif

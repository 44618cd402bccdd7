/* Intercepts gcc's jobs through its -wrapper option. */
#ifndef WEFT_CC_GCC_JOBS_H
#define WEFT_CC_GCC_JOBS_H

#include "text.h"

/* gcc runs each job as `weft-cc --job TRIPLE PROGRAM ARGUMENTS…`. */
#define JOB_OPTION "--job"

/* Each returns an exit status. */
int run_gcc_driver(string_list command, const char *triple);
int run_gcc_job(string_list job, const char *triple, const char *library_directory);

#endif

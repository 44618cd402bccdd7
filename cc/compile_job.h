/* Runs a job that compiles one source file to assembly, and rewrites its output. */
#ifndef WEFT_CC_COMPILE_JOB_H
#define WEFT_CC_COMPILE_JOB_H

#include "cpu.h"

/* Returns clang's driver command with the options that the jobs below depend on. */
string_list add_clang_flags(string_list command, const cpu *cpu);

/* `job` runs cc1, cc1plus or `clang -cc1`. Each returns its exit status. */
int run_gcc_compilation(string_list job, const cpu *cpu);
int run_clang_compilation(string_list job, const cpu *cpu);

#endif

/* Child processes, and the temporary files that they read and write. */
#ifndef WEFT_CC_PROCESS_H
#define WEFT_CC_PROCESS_H

#include "text.h"

/* If a path is null, the child inherits that stream. */
typedef struct {
    const char *input;
    const char *output;      /* receives standard output and standard error */
    string_list environment; /* NAME=VALUE overrides */
} run_options;

/* Returns the command's exit status. */
int run_command(string_list command, run_options options);

/* The directory is created on first use and removed on exit. Each path in it is unique. */
const char *get_temporary_directory(void);
char *make_temporary_path(const char *name);

/* These exit on failure. */
char *read_required_file(const char *path);
const char *resolve_path(const char *path);

#endif

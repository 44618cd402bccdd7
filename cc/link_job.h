/* Runs the linker, with libweft-growable in place of libweft. */
#ifndef WEFT_CC_LINK_JOB_H
#define WEFT_CC_LINK_JOB_H

#include "text.h"

/* `job` is the linker's command, as the driver made it. Returns its exit status. */
int run_link_job(string_list job, const char *library_directory);

#endif

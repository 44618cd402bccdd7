/* The text of a fiber in a report. */
#ifndef WEFT_DEBUG_FIBER_PRINTER_H
#define WEFT_DEBUG_FIBER_PRINTER_H

#include "debug/fiber_snapshot.h"

/* Prints, for example, `fiber 7 "name"`, with no newline. `task` may be a stale pointer. */
void weft_print_task_label(FILE *out, const weft_fiber *task);

/* Prints one line: the fiber's label, and its status or what it waits for. */
void weft_print_fiber_status(FILE *out, const weft_fiber_snapshot *snapshot,
                             const weft_backtrace_key *key);

/* Prints the frames and the spawn site. Call it before weft_end_snapshots. */
void weft_print_backtrace(FILE *out, const weft_backtrace_key *key);

#endif

/* Captures a fiber's status and backtrace for a report. tools/weft-gdb.py reads the same fields.
 *
 * Fibers and workers keep running, and are read without synchronisation. So each pointer that leads
 * out of a fiber struct is followed with weft_safe_read, and the snapshot of a fiber that changes
 * state meanwhile may be wrong. Every call here needs the registry lock. */
#ifndef WEFT_DEBUG_FIBER_SNAPSHOT_H
#define WEFT_DEBUG_FIBER_SNAPSHOT_H

#include "debug/backtrace.h"
#include "fiber/fiber.h"
#include "fiber/wait_reason.h"

#include <stdio.h>

typedef enum : unsigned char {
    WEFT_STATUS_UNSTARTED,
    WEFT_STATUS_RUNNING,
    WEFT_STATUS_READY,
    WEFT_STATUS_WAITING,
} weft_fiber_status;

/* A dump groups the fibers whose keys are equal. */
typedef struct {
    weft_fiber_status status;
    weft_wait_reason wait_reason; /* 0 unless it is waiting */
    uintptr_t spawn_site;         /* a return address, or 0 */
    weft_backtrace backtrace;
} weft_backtrace_key;

constexpr unsigned WEFT_MAX_COUNTED_TASKS = 10000;

/* What distinguishes the fibers of a group. */
typedef struct {
    const weft_fiber *fiber;
    uintptr_t id;
    uintptr_t wait_subject;      /* see weft_subject_kind */
    unsigned pending_task_count; /* at most WEFT_MAX_COUNTED_TASKS */
    uintptr_t task_fns[3];       /* of the newest pending tasks */
} weft_fiber_snapshot;

/* The code that requested a report, and is blocked until the report's thread exits. */
typedef struct {
    const weft_execution_context *execution;
    weft_context context;
} weft_report_caller;

/* These bracket one report's snapshots and their printing. The first writes a hint to `out` if
 * libdw is unavailable. */
void weft_begin_snapshots(FILE *out);
void weft_end_snapshots(void);

/* Returns false if `fiber` is not live. `caller` may be null. */
[[nodiscard]] bool weft_take_snapshot(const weft_fiber *fiber, const weft_report_caller *caller,
                                      weft_fiber_snapshot *snapshot, weft_backtrace_key *key);

#endif

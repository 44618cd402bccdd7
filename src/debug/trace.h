/* WEFT_TRACE, in the Trace Event Format that Perfetto and chrome://tracing read. A track is one
 * worker, a slice is an interval in which it runs one fiber, and a flow links a wake-up to the
 * fiber's resumption. */
#ifndef WEFT_DEBUG_TRACE_H
#define WEFT_DEBUG_TRACE_H

#include "fiber/fiber.h"

/* Opens the file, which is completed when the process exits. Call it once. */
[[nodiscard]] int weft_trace_start(const char *path);

/* Both need the registry lock, and no worker of `sched` may be running. */
void weft_trace_create_tracks(weft_sched *sched);
void weft_trace_destroy_tracks(weft_sched *sched);

/* These run on the thread of a `worker` that has WEFT_TRACING set. */
void weft_trace_record_switch(weft_worker *worker, weft_execution_context *next);
void weft_trace_record_wake(weft_worker *worker, weft_fiber *woken);
void weft_trace_flush(weft_worker *worker);

/* For a spare worker that no other thread can see yet. */
void weft_trace_create_spare_track(weft_worker *worker);

#endif

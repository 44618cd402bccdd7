/* Returns idle memory to the system after a burst. Each worker scavenges its own caches and parked
 * fibers, on its own thread and in short steps. A worker's thread that exits before `due_time` is
 * WEFT_NEVER leaves that memory resident. */
#ifndef WEFT_SCHED_MULTI_THREAD_SCAVENGER_H
#define WEFT_SCHED_MULTI_THREAD_SCAVENGER_H

#include "fiber/scheduler_interface.h"

/* Memory that stays unused for a whole period is returned. */
constexpr int64_t WEFT_SCAVENGE_PERIOD = 50 * WEFT_MS;

static inline void weft_init_scavenger(weft_scavenger *scavenger)
{
    scavenger->due_time = scavenger->release_time = scavenger->trimmer.due_time = WEFT_NEVER;
    scavenger->virtual_thread_time = WEFT_NEVER;
}

static inline void weft_update_scavenge_time(weft_scavenger *scavenger)
{
    scavenger->due_time = WEFT_MIN(scavenger->release_time, scavenger->trimmer.due_time);
    scavenger->due_time = WEFT_MIN(scavenger->due_time, scavenger->virtual_thread_time);
}

static inline void weft_schedule_scavenge(weft_scavenger *scavenger)
{
    if (scavenger->release_time == WEFT_NEVER) {
        scavenger->release_time = weft_os_get_time() + WEFT_SCAVENGE_PERIOD;
        weft_update_scavenge_time(scavenger);
    }
}

/* Schedules scavenging if there is anything to gain, and reads the clock only then. */
void weft_check_idle_memory(weft_worker *worker);

/* Releases idle memory. Call it once `now` has reached the scavenger's `due_time`. */
void weft_scavenge(weft_worker *worker, int64_t now);

#endif

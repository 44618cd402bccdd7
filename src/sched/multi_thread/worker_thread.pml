/* worker_thread.c: the driver ends a run while another worker's thread returns from idling. That
 * thread must not run a fiber once the run has returned. */
#define THREADS 2
#define LOCATIONS 3
#define STORES 8
#include "../../base/memory.pml"

#define RUN_STATE 0
#define IS_ACTIVE 1
#define PROGRAM_DATA 2
#define ENABLED 0
#define PAUSED 1

/* pause_worker_threads, and then the caller of weft_sched_run */
active proctype driver() {
    byte loaded;
    update(RUN_STATE, loaded, PAUSED, RELAXED);
    do
    ::  update(IS_ACTIVE, loaded, loaded, NEEDS(1, ACQUIRE) | NEEDS(2, RELEASE));
        if
        :: loaded -> LATEST(IS_ACTIVE) == 0
        :: else -> break
        fi
    od;
    write(PROGRAM_DATA, 1)
}

/* run_worker_thread */
active proctype worker() {
    byte loaded;
    update(IS_ACTIVE, loaded, 1, NEEDS(3, ACQUIRE));
    load(RUN_STATE, loaded, RELAXED);
    if
    :: loaded == ENABLED -> write(PROGRAM_DATA, 2)
    :: else
    fi;
    store(IS_ACTIVE, 0, NEEDS(4, RELEASE))
}

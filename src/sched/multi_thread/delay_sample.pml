/* activity.c: the monitor starts a delay sample. A worker that sees its time must see its target. */
#define THREADS 2
#define LOCATIONS 2
#define STORES 3
#include "../../base/memory.pml"

#define SAMPLE_TIME 0
#define SAMPLE_TARGET 1

/* weft_start_delay_sample */
active proctype monitor() {
    store(SAMPLE_TARGET, 1, RELAXED);
    store(SAMPLE_TIME, 1, NEEDS(1, RELEASE))
}

/* weft_update_delay_sample */
active proctype worker() {
    byte time, target;
    load(SAMPLE_TIME, time, NEEDS(2, ACQUIRE));
    load(SAMPLE_TARGET, target, RELAXED);
    assert(!time || target)
}

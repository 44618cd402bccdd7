/* activity.h: a worker becomes busy while the monitor goes to sleep. The monitor must see that, or
 * be woken. */
#define THREADS 2
#define LOCATIONS 2
#define STORES 4
#include "../../base/memory.pml"

#define BUSY_WORD 0
#define STATUS 1
#define AWAKE 0
#define ASLEEP 1

/* weft_mark_busy */
active proctype worker() {
    byte status; bool has_woken;
    store(BUSY_WORD, 1, RELAXED);
    fence(NEEDS(1, FULL));
    load(STATUS, status, RELAXED);
    if
    :: status == ASLEEP -> cas(STATUS, ASLEEP, AWAKE, RELAXED, has_woken)
    :: else
    fi
}

/* sleep_while_idle */
active proctype monitor() {
    byte busy_word; bool is_asleep;
    cas(STATUS, AWAKE, ASLEEP, RELAXED, is_asleep);
    fence(NEEDS(2, FULL));
    load(BUSY_WORD, busy_word, RELAXED);
    busy_word || LATEST(STATUS) == AWAKE
}

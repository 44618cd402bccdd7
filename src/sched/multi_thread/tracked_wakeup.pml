/* tracked_wakeup.h: a fiber resumes while the monitor passes on its wake-up. The monitor must not
 * touch the operation once the fiber has gone on, and the fiber must see what the monitor wrote. */
#define THREADS 2
#define LOCATIONS 4
#define STORES 6
#include "../../base/memory.pml"

#define LOCK 0
#define IS_UNLINKED 1
#define DATA 2
#define STATUS 3
#define TRACKED 0
#define RELAYING 1
#define NONE 2

/* weft_untrack_wakeup */
active proctype fiber() {
    byte data;
    load(DATA, data, RELAXED);
    if
    :: data == TRACKED ->
        lock(LOCK, NEEDS(1, ACQUIRE));
        load(DATA, data, RELAXED);
        if
        :: data == TRACKED -> write(IS_UNLINKED, 1); store(DATA, NONE, RELAXED)
        :: else
        fi;
        unlock(LOCK, NEEDS(2, RELEASE))
    :: else
    fi;
    do
    ::  load(DATA, data, NEEDS(3, ACQUIRE));
        if
        :: data == NONE -> break
        :: else -> LATEST(DATA) == NONE
        fi
    od;
    skip; /* Spin cannot jump into a d_step */
    write(STATUS, 2)
}

/* weft_relay_wakeups */
active proctype monitor() {
    byte is_unlinked;
    lock(LOCK, NEEDS(1, ACQUIRE));
    read(IS_UNLINKED, is_unlinked);
    if
    :: !is_unlinked -> write(IS_UNLINKED, 1); store(DATA, RELAYING, RELAXED)
    :: else
    fi;
    unlock(LOCK, NEEDS(2, RELEASE));
    if
    :: !is_unlinked -> write(STATUS, 1); store(DATA, NONE, NEEDS(4, RELEASE))
    :: else
    fi
}
